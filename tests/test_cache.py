import os
import subprocess
import sys
from functools import partial


def test_a_cut_off_kernel_cache_heals(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "from lipbeam.kernel import kernel\nfrom lipbeam.service.warm import healing\n"
        "@kernel\ndef double(x):\n    return 2 * x\nhealing(lambda: print(double(21)))"
    )
    run = partial(subprocess.run, capture_output=True, text=True, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
    run([sys.executable, script], check=True)
    next(tmp_path.rglob("*.nbc")).write_bytes(b"")
    again = run([sys.executable, script])
    assert (again.stdout, "damaged" in again.stderr) == ("42\n", True)
