"""Which of a file's metadata goes into the file that is made from it."""

import re
from collections.abc import Mapping

from av.container import InputContainer, OutputContainer

# These describe how the old file was coded, or how loud its old sound was.
STALE = re.compile(
    r"major_brand|minor_version|compatible_brands|encoder|vendor_id|handler_name|itunsmpb|itunnorm"
    r"|(replaygain|r128|_statistics|number_of)_.*|(duration|bps)(-\w+)?",
    re.IGNORECASE,
)
# What both MP4 and QuickTime have a field for.
MP4_FIELDS = {"title", "artist", "album", "date", "comment", "description", "genre", "copyright", "keywords"}
MP4_FIELDS |= {"location", "creation_time", "timecode", "language"}


def kept(tags: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in tags.items() if not STALE.fullmatch(name)}


def needs_named_keys(tags: Mapping[str, str]) -> bool:
    """Whether an MP4 must store its tags by name, as phones do. Fewer players show those than the fixed fields."""
    return any(name.lower().split("-")[0] not in MP4_FIELDS for name in tags)


def copy_chapters(source: InputContainer, output: OutputContainer, origin_s: float) -> None:
    chapters = source.chapters()
    for chapter in chapters:
        shift = round(origin_s / (chapter["time_base"] or 1))
        chapter["start"], chapter["end"] = max(chapter["start"] - shift, 0), max(chapter["end"] - shift, 0)
    output.set_chapters(chapters)
