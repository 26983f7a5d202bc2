"""What the USB host says besides sound: its volume and mute controls, and its telephony reports."""

import os
from contextlib import suppress
from pathlib import Path

from lipbeam.errors import LipbeamError

# The bits of the reports that firmware_config's HID descriptor declares, each after its report number.
REPORT = b"\x01"
HOOK_SWITCH, PHONE_MUTE = 1, 2  # to the host
OFF_HOOK_LED, MUTE_LED = 1, 2  # from it


class HostControls:
    """The host only moves the gadget's mixer; applying it is up to us. The gadget's playback is the host's input."""

    def __init__(self, device: str) -> None:
        import alsaaudio

        self._alsa = alsaaudio
        try:
            self._mixer = alsaaudio.Mixer("PCM", device=device)
        except alsaaudio.ALSAAudioError as error:
            raise LipbeamError(f"the mixer {device!r} does not open ({error}); is the USB gadget set up?") from error

    def gains(self) -> tuple[float, float]:
        """On what goes to the host, and on what comes from it. Muted is exactly 0."""
        mixer, alsa = self._mixer, self._alsa
        mixer.handleevents()
        to_host, from_host = (
            10 ** (mixer.getvolume(pcmtype=side, units=alsa.VOLUME_UNITS_DB)[0] / 2000)  # in hundredths of a dB
            for side in (alsa.PCM_PLAYBACK, alsa.PCM_CAPTURE)
        )
        return to_host * (not mixer.getmute()[0]), from_host * bool(mixer.getrec()[0])


class Telephony:
    """The mute handshake with a call application. It never waits, and a host that is away is no fault.

    The host tells its lights only when they change, and each key that we send repeats the hook's state. So they are
    kept in the file `memory`: a process that started again with none would hang up at the next press of mute.
    """

    def __init__(self, descriptor: int, memory: Path | None = None) -> None:
        self._descriptor, self._memory, self._leds = descriptor, memory, 0
        with suppress(OSError, IndexError):
            self._leds = memory.read_bytes()[0] if memory else 0
        os.set_blocking(descriptor, False)

    @property
    def host_shows_muted(self) -> bool:
        return bool(self._leds & MUTE_LED)

    def wish(self) -> bool | None:
        """True or False if the application has just muted or unmuted the call."""
        wish = None
        with suppress(OSError):
            while report := os.read(self._descriptor, 2):
                before, self._leds = self._leds, report[-1]
                self._remember()
                # An application that quits clears every light, and that must not open the microphone.
                if (before ^ self._leds) & MUTE_LED and (self.host_shows_muted or before & self._leds & OFF_HOOK_LED):
                    wish = self.host_shows_muted
                if (before ^ self._leds) & OFF_HOOK_LED:
                    self.send(mute_key=False)
        return wish

    def _remember(self) -> None:
        if self._memory:
            # Written in place, so that a process killed here leaves no empty file.
            with suppress(OSError), os.fdopen(os.open(self._memory, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
                file.write(bytes([self._leds]))

    def send(self, mute_key: bool) -> None:
        with suppress(OSError):
            os.write(
                self._descriptor, REPORT + bytes([HOOK_SWITCH * (self._leds & OFF_HOOK_LED) + PHONE_MUTE * mute_key])
            )
