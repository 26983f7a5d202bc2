"""What one block of a call asks of Python, once the echo's delay is known. New beams come meanwhile."""

import multiprocessing

import numpy as np

from counted import allocations, allocations_in_a_call, n_calls, steps
from lipbeam.audio.stft import BLOCK


def test_the_count_sees_a_temporary_array():
    block = np.zeros(BLOCK, np.float32)
    assert allocations(lambda: np.add(block, block, out=block)) == []
    assert len(allocations(lambda: (block + block)[0])) == 1


def test_a_block_makes_no_array(scene):
    """Memory is counted for a whole process, and this one holds the threads and the garbage of other tests."""
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        assert fresh.apply(allocations_in_a_call, [scene.microphones]) == []


def test_a_block_makes_few_calls(scene):
    """Kernels count, and so do built-ins such as `min`."""
    assert np.median([n_calls(step) for step in steps(scene.microphones)]) < 225
