"""Telling from their names which videos are clips of one recording."""

import re

_AFTER_YOUTUBE_ID = re.compile(r"((?=.{0,10}[a-z])(?=.{1,10}[A-Z])[\w-]{11})_+\d")
_NUMBER_OR_SPAN = re.compile(r"_[\d.]+(-[\d.]+)?$")


def recording_of(video_id: str) -> str:
    """The id without its clip's number or span, as in talk_003 and WASD's <id>_30.5-60.5."""
    match = _AFTER_YOUTUBE_ID.match(video_id)
    return match[1] if match else _NUMBER_OR_SPAN.sub("", video_id)
