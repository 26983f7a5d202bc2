import os
import subprocess
import sys

import pytest

USER = "from lipbeam.kernel import kernel\nfrom other import *\n@kernel\ndef work(x):\n    return {}\n"
HELPER = "from lipbeam.kernel import kernel\n@kernel\ndef helper(x):\n    return {} * x\n"


@pytest.fixture
def run(tmp_path):
    """Gives the kernel's answer for 21, how often it came from the cache, and stderr."""

    def run():
        script = "from user import work; print(work(21), work.stats.cache_hits.total())"
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-Bc", script], capture_output=True, text=True, env=settings, cwd=tmp_path
        )
        return *done.stdout.split(), done.stderr

    return run


@pytest.mark.parametrize(("suffix", "share"), [("nbc", 0), ("nbc", 0.5), ("nbi", 0.5)])
def test_a_cut_off_kernel_cache_heals(run, tmp_path, suffix, share):
    (tmp_path / "other.py").touch()
    (tmp_path / "user.py").write_text(USER.format("2 * x"))
    run()
    path = next(tmp_path.rglob(f"*.{suffix}"))
    os.truncate(path, int(share * path.stat().st_size))
    assert run() == ("42", "0", "lipbeam: the compiled kernel work is damaged.\n")
    assert run() == ("42", "1", "")


@pytest.mark.parametrize(
    ("use", "other"),
    [("SIZE * x", "SIZE = {}"), ("TABLE[0] * x", "import numpy\nTABLE = numpy.array([{}])"), ("helper(x)", HELPER)],
    ids=["number", "array", "kernel"],
)
def test_a_change_in_another_file_compiles_the_kernel_again(run, tmp_path, use, other):
    (tmp_path / "user.py").write_text(USER.format(use))
    for factor in (2, 3):
        (tmp_path / "other.py").write_text(other.format(factor))
        assert run() == (str(21 * factor), "0", "")
