"""Change a profile and leave the rest of it as it was typed."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from lipbeam.audio.postfilter import open_network
from lipbeam.errors import LipbeamError
from lipbeam.io.output import whole_or_nothing
from lipbeam.model import load_model
from lipbeam.service.profile import NAMES, load_profile, profile_text

KINDS = {".npz": ("model", load_model), ".onnx": ("post_filter", open_network)}


def save_settings(path: Path, settings: Mapping[str, Any]) -> None:
    """`settings` are named as the fields of a Profile."""
    document = tomlkit.parse(profile_text(path) if path.exists() else "")
    for key, name in NAMES.items():
        if name in settings:
            section, entry = key.split(".")
            document.setdefault(section, {})[entry] = settings[name]
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_or_nothing(path) as partial:
        partial.write_text(tomlkit.dumps(document), "utf-8")
    os.sync()  # people pull the plug


def use_model(source: Path, profile: Path) -> Path:
    """Copy a model or post-filter beside the profile, and name it there, only if it loads. Returns the copy."""
    if source.suffix not in KINDS:
        raise LipbeamError(f"{source} is neither a model (.npz) nor a post-filter (.onnx).")
    name, load = KINDS[source.suffix]
    load(source)
    if profile.exists():
        load_profile(profile)
    profile.parent.mkdir(parents=True, exist_ok=True)
    with whole_or_nothing(copy := profile.with_name(name + source.suffix)) as partial:
        shutil.copyfile(source, partial)
        os.sync()
    save_settings(profile, {name: copy.name})
    return copy
