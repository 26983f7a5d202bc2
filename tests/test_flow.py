import numpy as np
import pytest
from scipy import ndimage

from lipbeam.vision import cdwt
from lipbeam.vision.flow import MouthMotion, optical_flow, phase_of


@pytest.fixture
def texture():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((48, 64)), 1.5)
    return (0.5 + noise).astype(np.float32)


def test_each_level_is_a_scaled_copy_of_the_last():
    frequencies = np.linspace(0, np.pi, 100)

    def response(level):
        taps = cdwt.cascade(level, high=1)
        size = np.abs(np.exp(-1j * np.outer(frequencies / 2**level, np.arange(len(taps)))) @ taps)
        return size / size.max()

    for level in (1, 2, 3):
        assert np.abs(response(level) - response(level - 1)).max() < 0.12


@pytest.mark.parametrize("subband", range(cdwt.N_SUBBANDS))
def test_a_grating_lands_in_the_subband_of_its_frequency(subband):
    down, across = cdwt.centre_frequencies(1)[subband] / 4
    rows, columns = np.mgrid[:64, :64]
    levels = cdwt.transform(np.cos(down * rows + across * columns).astype(np.float32), 2)
    assert np.abs(levels[1]).mean((1, 2)).argmax() == subband


@pytest.mark.parametrize("shift", [(0, 0), (0.2, 0), (0, -0.4), (1.3, 0.7), (-3, 2)])
def test_flow_finds_a_known_shift(texture, shift):
    moved = ndimage.shift(texture, shift, mode="nearest")
    flow = optical_flow(cdwt.transform(texture, 4), cdwt.transform(moved, 4))[:, 5:-5, 5:-5]
    assert np.hypot(flow[0] - shift[0], flow[1] - shift[1]).mean() < 0.03 + 0.1 * np.hypot(*shift)


def test_mouth_motion_sees_the_jaw_and_not_the_head(texture):
    rows, columns = np.mgrid[:48, :64]
    moved = ndimage.map_coordinates(texture, [rows - 1 - 2 * (rows > 24), columns - 0.5], mode="nearest")
    motion = MouthMotion()
    motion(texture, 0.04)
    down, right = motion(moved, 0.08)  # twice the usual period, so half the speed
    assert down[8:11, 3:-3].mean() == pytest.approx(1, abs=0.2)
    assert abs(down[:3].mean()) < 0.05
    assert abs(right.mean()) < 0.1


def test_a_blank_patch_has_no_flow():
    blank = cdwt.transform(np.zeros((48, 64), np.float32), 4)
    assert not optical_flow(blank, blank).any()


def test_the_polynomial_phase_matches_numpy():
    angles = np.linspace(-3.14, 3.14, 101)
    assert [phase_of(np.complex64(3 * np.exp(1j * angle))) for angle in angles] == pytest.approx(angles, abs=1e-3)
