"""Whether a run's voices are its faces' own, for a model that could not tell."""

from contextlib import closing
from dataclasses import replace

from asdcli.core.clock import Offsets
from asdcli.core.records import SoundSource, Track
from asdcli.detection.options import DetectorOptions
from asdcli.detection.pipeline import Pipeline
from asdcli.detection.results import Results
from asdcli.detection.tracking.given import rejoined, span_of, unbroken
from asdcli.formats.series import Series
from asdcli.media.source import FileSource
from asdcli.runs.run import Run


def measure_synchrony(run: Run, sound: SoundSource, tracks: list[Track]) -> tuple[Series, Offsets]:
    """By the default model: the chance that the voice is each track's, and how late it is."""
    pipeline, parts = Pipeline(DetectorOptions()), unbroken(tracks)
    source, by_hand = (
        FileSource(run.video(), sound, *span_of(parts)),
        run.manifest.options.get("audio_offset"),
    )
    with closing(pipeline.events(source, parts, by_hand)) as events:
        results = Results(pipeline.spec, events)
    scored = results.scored(True, False, by_hand or 0)
    offsets = results.offsets(scored)[0] if by_hand is None else Offsets.constant(by_hand)
    own = [
        replace(t, scores=results.logits(t.id, t.times)["own"].sigmoid().numpy()) for t in scored
    ]
    return {t.id: (run.manifest.clock.to_labels(t.times), t.scores) for t in rejoined(own)}, offsets
