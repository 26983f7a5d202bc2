"""Start and stop the virtual device, and the virtual room around it."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from lipbeam.kernel import Picture
from lipbeam_tools.hil.desk import SHAPE, Desk
from lipbeam_tools.hil.device import Device
from lipbeam_tools.hil.pulse import Pulse, wait_for
from lipbeam_tools.simulation.room import Room, heard

HERE = Path(__file__).parent
STAND_INS = HERE / "python"
LOUDSPEAKERS_DEG = (-25, 25)
PROFILE = """
[sound]
microphones = "mic"
loudspeaker = "speaker"
[call]
output = "uplink"
far_end = "downlink"
[camera]
source = "pi"
"""


def through_room(fault: str | None, sound: np.ndarray) -> np.ndarray:
    room, rng = Room(), np.random.default_rng(0)
    responses = [room.response(bearing_deg, 0.8, rng) for bearing_deg in LOUDSPEAKERS_DEG]
    microphones = sum(heard(s, r / np.linalg.norm(r[:, 0])) for s, r in zip(sound.T, responses, strict=True))
    microphones = 0.5 * microphones + 3e-4 * rng.standard_normal(sound.shape)
    return microphones[:, ::-1] if fault == "swapped" else microphones * [1, fault != "dead"]


def start_sshd(folder: Path, settings: dict[str, str], stack: ExitStack) -> Device:
    """It admits this user alone, with a key that lasts for this run."""
    for name in ("host_key", "key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\nAuthorizedKeysFile {folder}/key.pub\n"
        f"AuthenticationMethods publickey\nStrictModes no\nPidFile {folder}/sshd.pid\nLogLevel error\n"
        + "SetEnv "
        + " ".join(f'"{name}={value}"' for name, value in settings.items())
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    server = subprocess.Popen([shutil.which("sshd") or "/usr/sbin/sshd", "-De", "-f", folder / "sshd_config"])
    stack.callback(server.wait)
    stack.callback(server.terminate)
    wait_for((folder / "sshd.pid").exists, 10, "sshd")
    options = ["-F/dev/null", f"-p{port}", f"-i{folder}/key", f"-oUserKnownHostsFile={folder}/known_hosts"]
    return Device(f"{getpass.getuser()}@127.0.0.1", options, folder)


@contextmanager
def virtual_rig(folder: Path, fault: str | None) -> Iterator[tuple[Device, Desk]]:
    with ExitStack() as stack:
        pulse = Pulse(folder)
        stack.callback(pulse.stop)
        pulse.connect("speaker", "mic")
        (folder / "profile.toml").write_text(PROFILE)
        view = np.lib.format.open_memmap(folder / "view.npy", "w+", np.uint8, SHAPE)

        def screen(picture: Picture) -> None:
            view[:] = picture

        settings = pulse.settings | {
            "PATH": f"{HERE / 'bin'}:{Path(sys.executable).parent}:/usr/bin:/bin",
            "PYTHONPATH": str(STAND_INS),
            "LIPBEAM_STATE": str(folder),
            "LIPBEAM_PROFILE": str(folder / "profile.toml"),
            "VIRTUAL_FAULT": fault or "",
        }
        device = start_sshd(folder, settings, stack)
        stack.callback(device.run, "sudo systemctl stop lipbeam")
        yield device, Desk(screen, "mic", "uplink.monitor", "downlink", pulse.environment, partial(through_room, fault))
