"""What is to be learned from one video: an AVA file's labels, or a teacher's."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from asdcli.core import spans
from asdcli.core.records import NOT_SPEAKING, SPEAKING_AUDIBLE, Track, interpolate
from asdcli.detection.jobs import Job
from asdcli.detection.options import DetectorOptions
from asdcli.detection.pipeline import Pipeline
from asdcli.detection.results import Results
from asdcli.detection.tracking.given import entity_of, span_of, unbroken
from asdcli.formats.tracks import entity_rows
from asdcli.media.source import FileSource
from asdcli.models.voice_activity import listen

TEACHER_CODE = 128  # values kept of the teacher's face embedding
_PAUSE = 0.25  # seconds of silence that still belong to a turn, as annotators mark them


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    tracks: list[Track]
    series: dict[str, tuple[np.ndarray, np.ndarray]]  # by entity: times, and (label, lips, *code)
    voice: np.ndarray  # spans in which anyone is heard
    gated: bool  # whether the series still need the silences taken out

    def at(self, track_id: str, times: np.ndarray) -> dict[str, np.ndarray]:
        """The columns "label" (speaks audibly), "lips" (is seen to talk), "voice" (someone is
        heard) and "teacher" (its face embedding, or zeros)."""
        values = interpolate(times, *self.series[entity_of(track_id)])
        voice = np.searchsorted(self.voice.ravel(), times) % 2
        label, lips = values[:, :2].T * (voice if self.gated else 1)
        code = np.pad(values[:, 2:], ((0, 0), (0, TEACHER_CODE + 2 - values.shape[1])))
        return {"label": label, "lips": lips, "voice": np.maximum(voice, label), "teacher": code}


def label(job: Job) -> Labels:
    info, sound, given = job.check()
    assert sound, "training never runs with no_audio"
    if given:
        rows, series = given.rows, {}
        for entity, own in entity_rows(rows).items():
            labels = rows.labels[own]
            values = np.column_stack([labels == SPEAKING_AUDIBLE, labels != NOT_SPEAKING])
            series[entity] = given.clock.from_labels(rows.times[own]), values.astype(float)
        tracks = unbroken(given.tracks())
        return Labels(tracks, series, _bridged(listen(sound, span_of(tracks))), gated=False)

    # With offsets left alone, the teacher's scores match the sound that the student hears.
    teacher = _teacher(replace(job.detector, ignore_sync=True))
    events = teacher.events(FileSource(info, sound), extras=lambda c: {"embedding": c["face"]})
    found, series = Results(teacher.spec, events), {}
    for name, outputs in found.outputs.items():
        scores = found.alone(name, outputs.times)
        code = outputs.values["embedding"][:, :TEACHER_CODE]
        series[name] = outputs.times, np.column_stack([scores, scores, code])
    return Labels(found.tracks, series, _bridged(found.voice), gated=True)


@cache
def _teacher(options: DetectorOptions) -> Pipeline:
    return Pipeline(options)


def _bridged(voice: spans.Spans) -> np.ndarray:
    return spans.bridge(spans.union(voice), _PAUSE)
