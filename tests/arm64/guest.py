"""Runs inside the booted guest. It plugs the gadget into the guest's own USB host, and prints what it sees."""

import json
import socket
import subprocess
import time
from pathlib import Path

SETTINGS = Path("/boot/firmware/lipbeam")


def shell(command):
    return subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


def report(name, value):
    print(f"\nFACT {json.dumps([name, value])}")


def status():
    with socket.socket(socket.AF_UNIX) as service:
        service.connect("/run/lipbeam/status")
        return json.load(service.makefile())


def soon(condition):
    for _ in range(100):
        if condition():
            return True
        time.sleep(0.2)
    return False


def plug_in():
    device, host = socket.socketpair()
    Path("/sys/devices/platform/usbip-vudc.0/usbip_sockfd").write_text(str(device.fileno()))
    Path("/sys/devices/platform/vhci_hcd.0/attach").write_text(f"0 {host.fileno()} 0 3")
    soon(lambda: Path("/dev/hidraw0").exists() and Path("/proc/asound/speakerphone").exists())


def first_boot():
    n_blocks = status()["blocks"]
    report("audio runs while no host is there", soon(lambda: status()["blocks"] > n_blocks + 200))
    plug_in()
    report("descriptors", Path("/sys/bus/usb/devices/1-1/descriptors").read_bytes().hex())
    report("host cards", shell("aplay -l; arecord -l; cat /proc/bus/input/devices"))
    report("host mixer", shell("amixer -c speakerphone contents"))
    gains = "/opt/lipbeam/current/venv/bin/python -Bc 'from lipbeam.io.gadget import *; print(*HostControls(\"hw:UAC2Gadget\").gains())'"  # noqa: E501
    switch = shell("amixer -c speakerphone controls | grep 'Capture Switch' | cut -d, -f1").strip()
    volume = shell("amixer -c speakerphone controls | grep 'Playback Volume' | cut -d, -f1").strip()
    shell(f"amixer -c speakerphone cset {volume} 40; amixer -c speakerphone cset {switch} off")
    report("gains", shell(gains))
    report("the host's switch mutes", soon(lambda: status()["muted"]))
    shell(f"amixer -c speakerphone cset {switch} on")
    report("the host's switch unmutes", soon(lambda: not status()["muted"]))
    Path("/dev/hidraw0").write_bytes(b"\1\3")
    report("the host's light mutes", soon(lambda: status()["muted"]))
    report("status", status())
    report("user", shell(f"stat -c %U /proc/{status()['pid']}").strip())
    report("policy", shell(f"chrt -p {status()['parts']['audio']['pid']}"))
    report("mixer", shell("amixer -c Dummy cget name='Master Volume'"))


def second_boot():
    report("status", status())
    report("wifi", shell("ls /var/lib/iwd"))
    login = "ssh -i /run/key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error pi@127.0.0.1"
    report("login", shell(f"install -m 600 {SETTINGS}/../key /run/key; {login} sudo lipbeam status"))


try:
    second_boot() if (SETTINGS / "authorized_keys").exists() else first_boot()
finally:
    rows = [row.split() for table in Path("/proc/net").glob("[tu][cd]p*") for row in table.read_text().splitlines()]
    report("ports", sorted({int(row[1].split(":")[1], 16) for row in rows if row[3] in ("0A", "07")}))
    report("failed units", shell("systemctl --failed --plain --no-legend"))
    report("journal", shell("journalctl --no-pager -u 'lipbeam*' -u ssh -u iwd"))
