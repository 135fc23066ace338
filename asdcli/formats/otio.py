"""OpenTimelineIO's JSON. Its library is compiled, so only the tests depend on it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from asdcli.core.spans import Span


class Cut(NamedTuple):
    start: float
    end: float
    name: str
    details: dict[str, Any]


class Media(NamedTuple):
    path: Path
    timecode: float  # seconds; editors count a file's frames from here


def otio_text(
    name: str, cuts: Sequence[Cut], fps: float, duration: float, video: Media, sound: Media | None
) -> str:
    """One video track of the cuts, on whole frames, over one unbroken sound clip."""

    def frames(span: Span, media: Media) -> dict[str, Any]:
        first, last = (float(round(time * fps) + round(media.timecode * fps)) for time in span)
        start, length = (_item("RationalTime.1", rate=fps, value=v) for v in (first, last - first))
        return _item("TimeRange.1", start_time=start, duration=length)

    def clip(cut: Cut, media: Media) -> dict[str, Any]:
        reference = _item(
            "ExternalReference.1",
            name=media.path.name,
            target_url=media.path.absolute().as_uri(),
            available_range=frames((0, duration), media),
        )
        return _item(
            "Clip.1",
            name=cut.name,
            source_range=frames((cut.start, cut.end), media),
            media_reference=reference,
            metadata={"asdcli": cut.details},
        )

    clips = {"Video": [clip(cut, video) for cut in cuts]}
    if sound:
        clips["Audio"] = [clip(Cut(cuts[0].start, cuts[-1].end, sound.path.name, {}), sound)]
    tracks = [_item("Track.1", name=kind, kind=kind, children=own) for kind, own in clips.items()]
    stack = _item("Stack.1", name="tracks", children=tracks)
    return json.dumps(_item("Timeline.1", name=name, tracks=stack), ensure_ascii=False) + "\n"


def _item(schema: str, **fields: object) -> dict[str, Any]:
    return {"OTIO_SCHEMA": schema, **fields}
