"""The process for the mute button, the lights and the host's mute key."""

import os
import time
from collections.abc import Iterator

import gpiozero

from lipbeam.devices.gadget import Telephony
from lipbeam.devices.lights import ColourLeds, Light, PlainLeds
from lipbeam.engine.audio_path import State
from lipbeam.errors import LipbeamError
from lipbeam.service.wiring import STATES, Wiring

PERIOD_S = 0.02  # longer than a contact bounces, and shorter than any press
TALKER_GLOW_S = 0.3


def light_for(wiring: Wiring) -> Light:
    meters = wiring.meters
    if wiring.mute.muted or meters.host_muted:
        return Light.MUTED
    if STATES[meters.state] is not State.FOLLOWING:
        return Light.NO_FACE if STATES[meters.state] is State.HOLDING else Light.WHOLE_ROOM
    return Light.TALKER if time.monotonic() - meters.talker_s < TALKER_GLOW_S else Light.READY


class Panel:
    def __init__(self, wiring: Wiring, host: Telephony | None) -> None:
        self._wiring, self._host, profile = wiring, host, wiring.profile
        try:
            self._button = None if profile.button_pin is None else gpiozero.Button(profile.button_pin)
            self._leds = ColourLeds() if profile.colour_leds else PlainLeds(profile.led_pins)
        except gpiozero.GPIOZeroError as error:
            raise LipbeamError(f"the button or LEDs cannot be used ({error}); check [panel].") from error
        self._was_pressed = True  # a finger that is still down from before a restart is no new press
        self._key_is_down = False
        self._light: Light | None = None

    def tend(self) -> None:
        mute, host = self._wiring.mute, self._host
        if host and self._key_is_down:
            self._key_is_down = False
            host.send(mute_key=False)
        if host and (wish := host.wish()) is not None:
            mute.set(wish)
        is_pressed = bool(self._button and self._button.is_pressed)
        if is_pressed and not self._was_pressed:
            self._toggle()
        self._was_pressed = is_pressed
        if (light := light_for(self._wiring)) is not self._light:
            self._leds.show(light)
            self._light = light

    def _toggle(self) -> None:
        """The device mutes itself whatever the host does. The key toggles, so it is sent only if the host differs."""
        mute, host_muted = self._wiring.mute, self._wiring.meters.host_muted
        mute.set(not (mute.muted or host_muted))
        if self._host and mute.muted != (host_muted or self._host.host_shows_muted):
            self._key_is_down = True
            self._host.send(mute_key=True)


def run_panel(wiring: Wiring) -> Iterator[None]:
    hid = wiring.profile.hid
    panel = Panel(wiring, Telephony(os.open(hid, os.O_RDWR)) if hid else None)
    while True:
        panel.tend()
        yield
        time.sleep(PERIOD_S)
