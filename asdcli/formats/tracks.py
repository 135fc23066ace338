"""Between AVA rows, in fractions of the frame, and tracks, in displayed pixels."""

from collections.abc import Sequence

import numpy as np

from asdcli.core.records import SPEAKING_AUDIBLE, Rows, ScoredTrack, interpolate
from asdcli.formats.keys import rows_by

_DECIMALS = 6  # a microsecond, and a hundredth of a pixel at 8K


def entity_rows(rows: Rows) -> dict[str, np.ndarray]:
    """Each entity's row numbers in time order, by first appearance. For one video's rows."""
    order = np.argsort(rows.times, kind="stable")
    groups = sorted(rows_by(rows.entity_ids[order]).items(), key=lambda group: group[1][0])
    return {entity: order[numbers] for entity, numbers in groups}


def to_tracks(rows: Rows, width: int, height: int, bodies: Rows | None = None) -> list[ScoredTrack]:
    """One track per entity. It may have gaps; its bodies are NaN if `bodies` lacks the entity."""
    scale = np.array([width, height, width, height])
    body_rows = {} if bodies is None else entity_rows(bodies)
    tracks = []
    for entity, numbers in entity_rows(rows).items():
        times, faces = rows.times[numbers], rows.boxes[numbers] * scale
        body = np.full(faces.shape, np.nan)
        if bodies is not None and (known := body_rows.get(entity)) is not None:
            body = interpolate(times, bodies.times[known], bodies.boxes[known] * scale)
        speaking = rows.labels[numbers] == SPEAKING_AUDIBLE
        tracks.append(ScoredTrack(entity, times, faces, body, rows.scores[numbers], speaking))
    return tracks


def to_rows(
    tracks: Sequence[ScoredTrack], video_id: str, width: int, height: int, bodies: bool = False
) -> Rows:
    """The tracks' face boxes, or their body boxes, one track after another."""

    def column(name: str, *shape: int) -> np.ndarray:
        parts = [getattr(track, name) for track in tracks]
        return np.concatenate(parts) if parts else np.empty((0, *shape))

    counts = [len(track.times) for track in tracks]
    boxes = column("bodies" if bodies else "faces", 4) / [width, height, width, height]
    return Rows(
        video_ids=np.full(sum(counts), video_id, dtype=object),
        times=column("times").round(_DECIMALS),
        boxes=boxes.clip(0, 1).round(_DECIMALS),
        labels=column("speaking").astype(np.int8),
        entity_ids=np.repeat(np.array([track.id for track in tracks], dtype=object), counts),
        scores=column("scores").astype(np.float32),
    )
