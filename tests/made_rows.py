"""Rows and run folders made up for tests of evaluation."""

from dataclasses import replace

import numpy as np

from asdcli.core.records import Rows
from asdcli.formats.ava import concatenate, write_rows
from asdcli.runs.run import MANIFEST, PREDICTIONS, Manifest, Run

LEFT, RIGHT, CORNER = (0.1, 0.2, 0.3, 0.6), (0.6, 0.2, 0.8, 0.6), (0.9, 0.9, 1.0, 1.0)


def person(id, times, box=LEFT, speaking=0, score=np.nan, video="v"):
    count = len(times)
    return Rows(
        video_ids=np.full(count, video, dtype=object),
        times=np.array(times, float),
        boxes=np.broadcast_to(np.array(box, float), (count, 4)),
        labels=np.broadcast_to(np.array(speaking, np.int8), count),
        entity_ids=np.full(count, id, dtype=object),
        scores=np.broadcast_to(np.array(score, float), count),
    )


def nudged(rows):
    """As a detector would find the same faces."""
    return replace(rows, boxes=rows.boxes + 0.004)


def save(path, *parts):
    write_rows(path, concatenate(parts))
    return path


def save_run(folder, *parts, given=False, start=0.0, end=None, **changes):
    rows = concatenate(parts)
    write_rows(folder / PREDICTIONS, rows)
    fields = {
        "video_id": rows.video_ids[0] if len(rows) else "v",
        "span": (start, end or 10.0),
        "options": {"start": start, "end": end, "boxes": None},
        "inputs": {"boxes": ""} if given else {},
    }
    return save_manifest(folder, **fields | changes)


def save_manifest(folder, **changes):
    """Make a run of the folder. Needs video_id, span and options."""
    fields = {
        "created": "2020-01-01T00:00:00+00:00",
        "source": str(folder.parent / "v.mp4"),
        "fingerprint": "",
        "width": 1000,
        "height": 500,
        "fps": 25.0,
        "frames": 250,
        "tracks": 0,
        "missing": [],
        "shots": [0.0],
        "model": "given",
        "weights": None,
        "weights_sha256": "",
        "threshold": 0.5,
        "inputs": {},
        "clock_offset": 0.0,
        "audio_offset": None,
        "audio_offset_applied": 0.0,
        "looks_dubbed": False,
        "device": "cpu",
        "timings": {},
    }
    (folder / MANIFEST).write_text(Manifest(**fields | changes).to_json())
    return Run.open(folder)
