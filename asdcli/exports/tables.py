"""Turns for spreadsheets and for programs."""

import json
from collections.abc import Iterator
from typing import Any

from asdcli import spans
from asdcli.formats.spreadsheets import as_text
from asdcli.turns.timeline import NOT_VISIBLE, SILENT, Timeline

TURN_COLUMNS = ("person", "name", "start", "end", "duration", "overlap")


def turn_rows(timeline: Timeline) -> Iterator[tuple]:
    for start, end, tier in timeline.turns():
        overlap = spans.total(timeline.overlaps.clip(start, end))
        seconds = (round(value, 3) for value in (start, end, end - start, overlap))
        yield as_text(tier.id), as_text(tier.name), *seconds


def json_text(timeline: Timeline) -> str:
    manifest = timeline.run.manifest
    people: list[dict[str, Any]] = []
    for tier in timeline.people:
        states = timeline.states(tier)
        people.append(
            {
                "id": tier.id,
                "name": tier.name,
                "tracks": [track.id for track in tier.person.tracks] if tier.person else [],
                "talk_time": round(spans.total(tier.turns), 3),
                "overlap": round(timeline.overlap(tier), 3),
                "turns": tier.turns.tolist(),
                "silent": [state[:2] for state in states if state[2] == SILENT],
                "not_visible": [state[:2] for state in states if state[2] == NOT_VISIBLE],
            }
        )
    document = {
        "video_id": manifest.video_id,
        "source": manifest.source,
        "span": manifest.span,
        "missing": manifest.missing,
        "people": people,
        "off_screen": [turn[:2] for turn in timeline.turns() if not turn[2].person],
        "overlaps": timeline.overlaps.tolist(),
    }
    return json.dumps(document, ensure_ascii=False) + "\n"
