"""Answering a live source frame by frame, and leaving a run of it if asked."""

import logging
import math
import secrets
from collections.abc import Generator, Iterator
from contextlib import closing
from datetime import datetime
from itertools import chain
from pathlib import Path

from asdcli.core.errors import InputError
from asdcli.core.files import AnyPath, fingerprint
from asdcli.detection.detector import Detector
from asdcli.detection.events import Event, Missing, Reached, Scores
from asdcli.detection.jobs import Job
from asdcli.detection.live.answers import Answer, Answers
from asdcli.detection.live.reading import inputs_of, start_reading
from asdcli.detection.live.recording import Recorder
from asdcli.detection.live.source import LiveSource
from asdcli.detection.options import VideoOptions
from asdcli.detection.pace import LATENCY, Pace, check_latency
from asdcli.detection.results import Results
from asdcli.models.catalog import entry
from asdcli.runs.publishing import check_writable
from asdcli.runs.run import Run
from asdcli.runtime.timing import StageTimer

_log = logging.getLogger(__name__)


def live(
    source: str | LiveSource,
    model: str | None = None,
    *,
    latency: float = LATENCY,
    out: AnyPath | None = None,
    microphone: str | None = None,
    weights: AnyPath | None = None,
    device: str = "auto",
    faces: str = "mtcnn",
    min_face: int | None = None,
    no_audio: bool = False,
    ignore_sync: bool = False,
    audio_offset: float | None = None,
) -> Generator[Answer | Missing | Run]:
    """Yield an `Answer` for each frame, and `Missing` for frames that there was no time for.

    source: "-", "camera", "camera:NAME", a stream's address, or a `LiveSource` that you fill.
    latency: the seconds within which a frame is answered. More is more accurate.
    out: a folder for a recording and its run, which is yielded last. Closing early writes it too.
    microphone: a camera's sound device. The other keywords are those of `detect`.
    """
    check_latency(latency)
    options = VideoOptions(audio_offset=audio_offset)
    inputs = inputs_of(source, microphone) if isinstance(source, str) else []
    feed = source if isinstance(source, LiveSource) else LiveSource()
    feed.has_sound, feed.patience = not no_audio, latency
    with closing(feed):
        if out is not None:
            check_writable(Path(out))
            feed.name = f"live-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
            feed.recorder = Recorder(Path(out, f"{feed.name}.mkv"), not no_audio)
        detector = Detector(
            model,
            weights=weights,
            device=device,
            faces=faces,
            min_face=min_face,
            no_audio=no_audio,
            ignore_sync=ignore_sync,
        )
        if inputs:
            start_reading(inputs[: 1 if no_audio else None], feed)
        if not feed.begin():
            raise feed.error or InputError("The source ended before its first frame. Check it.")
        history, timer = list[Event](), StageTimer()
        try:
            yield from _watch(detector, feed, latency, audio_offset, history, timer)
        finally:
            feed.close()
            run = feed.recorder and _write_run(detector, feed.recorder, options, history, timer)
    if run:
        yield run
    if feed.error:
        raise feed.error


def _watch(
    detector: Detector,
    feed: LiveSource,
    latency: float,
    offset: float | None,
    history: list[Event],
    timer: StageTimer,
) -> Iterator[Answer | Missing]:
    pipeline, options = detector.pipeline, detector.options
    together = feed.has_sound and entry(pipeline.model.name).together
    answers = Answers(pipeline.spec, feed.info, together, options.ignore_sync, offset or 0)
    pace = Pace.within(latency, pipeline.spec)
    with closing(pipeline.events(feed, None, offset, timer, pace=pace)) as events:
        for event in chain(events, [Reached(math.inf)]):
            lost = [Missing(feed.dropped.popleft()) for _ in range(len(feed.dropped))]
            if feed.recorder:
                history += lost
                if not (isinstance(event, Scores) and event.provisional):
                    history.append(event)
            yield from lost
            yield from answers.feed(event)


def _write_run(
    detector: Detector,
    recorder: Recorder,
    options: VideoOptions,
    history: list[Event],
    timer: StageTimer,
) -> Run | None:
    recorder.close()
    if not (results := Results(detector.pipeline.spec, history)).frames:
        return None
    job = Job(recorder.path, recorder.path.parent, detector.options, options)
    run = detector.write(job, fingerprint(recorder.path), results, timer)
    _log.info("Wrote %s and its run, %s.", recorder.path, run.folder)
    return run
