"""Compare where the voice comes from with where the face is, and fit the geometry to that."""

import numpy as np
from scipy import fft, optimize

from lipbeam.audio.stft import RATE, Stft, hann
from lipbeam.check.session import Session
from lipbeam.errors import LipbeamError
from lipbeam.geometry import MAX_SPACING_M, SPEED_OF_SOUND, Geometry
from lipbeam.kernel import Float64

STFT = Stft(hann(512), 128)
SPAN_S = 0.512  # behind each bearing
BAND = slice(10, 200)  # 300 Hz to 6 kHz
FINER = 32  # steps of the correlation for each sample
MAX_LAG = round(MAX_SPACING_M / SPEED_OF_SOUND * RATE * FINER)
MIN_MATCH = 0.2  # of the phases with a single direction
MIN_SPANS = 5
MIN_TRAVEL = 0.4  # of the picture's half width: less shows only the yaw
LEAD_ERROR_S = 1.5e-5
USUAL = Geometry(0.058, 66)


def sightings(session: Session) -> Float64:
    """(n_spans, 2): while the face speaks, its position, and how much sooner the second microphone hears it."""
    spectra, faces = STFT.analyse(session.sound), np.array(session.faces).reshape(-1, 3)
    numbers = np.floor((faces[:, 0] - session.origin_s) / SPAN_S)
    powers = np.abs(spectra[0]) ** 2
    # Where a sound begins, the walls have not answered yet.
    onsets = (powers > 2 * np.roll(powers, 2, axis=0)) & (powers > 10 * np.percentile(powers, 10, axis=0))
    phases = onsets * np.exp(1j * np.angle(spectra[0] * spectra[1].conj()))
    rows, n_frames = [], round(SPAN_S * RATE / STFT.hop)
    for start in range(0, len(phases) - n_frames, n_frames):
        span, seen = slice(start, start + n_frames), faces[numbers == start // n_frames]
        cross = np.zeros(STFT.n_bins, complex)
        cross[BAND] = phases[span, BAND].sum(0) / max(onsets[span, BAND].sum(), 300)
        match = np.roll(fft.irfft(cross, 512 * FINER) * 256 * FINER, MAX_LAG)[: 2 * MAX_LAG]
        if len(seen) and seen[:, 2].mean() > 0.5 and match.max() > MIN_MATCH:
            rows.append((np.median(seen[:, 1]), (match.argmax() - MAX_LAG) / FINER / RATE))
    return np.array(rows).reshape(-1, 2)


def leads_s(geometry: Geometry, positions: Float64) -> Float64:
    return np.array([geometry.lead_s(geometry.bearing_deg(position)) for position in positions])


def has_travelled(seen: Float64) -> bool:
    return bool(np.ptp(np.percentile(seen[:, 0], [10, 90])) > MIN_TRAVEL)


def is_swapped(seen: Float64, geometry: Geometry | None) -> bool | None:
    """None if the face was not far enough to one side to tell."""
    if len(seen) < MIN_SPANS:
        return None
    if has_travelled(seen):
        right = seen[:, 0] > seen[:, 0].mean()
        return bool(np.median(seen[right, 1]) < np.median(seen[~right, 1]))
    if geometry is None:
        return None
    expected_s = leads_s(geometry, seen[:, 0])
    if np.median(np.abs(expected_s)) < 2 * LEAD_ERROR_S:
        return None
    return bool(np.median(expected_s * seen[:, 1]) < 0)


def fit_geometry(seen: Float64, known: Geometry | None) -> tuple[Geometry, bool]:
    """The geometry, and whether the channels must change places for it.

    Spacing and field of view trade against each other, so each is held near its known value.
    """
    if len(seen) < MIN_SPANS:
        raise LipbeamError("too little speech came from a face in view; talk alone, toward the camera, and try again.")
    if not has_travelled(seen):
        raise LipbeamError("the face hardly moved; keep talking while you go from one side of the view to the other.")
    swapped, start = bool(is_swapped(seen, known)), known or USUAL
    found_s, first = seen[:, 1] * (-1 if swapped else 1), np.array([start.mic_spacing_m, start.camera_fov_deg, 0])

    def errors(values: Float64) -> Float64:
        strays = np.log(values[:2] / first[:2]) / (0.05 if known else 0.5, 0.3)
        return np.append((leads_s(Geometry(*values), seen[:, 0]) - found_s) / LEAD_ERROR_S, strays)

    bounds = (1e-9, 10, -80), (MAX_SPACING_M, 179.99, 80)
    fit = optimize.least_squares(errors, first, bounds=bounds, loss="soft_l1", x_scale=(0.01, 10, 10))
    if np.median(np.abs(fit.fun[:-2])) > 2:
        raise LipbeamError("the sound did not follow the face; try again in a quiet room, closer to the device.")
    spacing_m, fov_deg, yaw_deg = fit.x.tolist()
    return Geometry(round(spacing_m, 4), round(fov_deg), round(yaw_deg)), swapped
