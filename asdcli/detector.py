"""From a video to its run folder."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from asdcli.analysis import Analysis
from asdcli.errors import InputError
from asdcli.events import Boxes, Event
from asdcli.files import fingerprint
from asdcli.jobs import Job
from asdcli.media.source import FileSource
from asdcli.meter import Meter
from asdcli.models.catalog import entry
from asdcli.offsets import Offsets
from asdcli.options import OUT, DetectorOptions, VideoOptions, split_options
from asdcli.pipeline import Pipeline
from asdcli.publishing import check_writable, publish
from asdcli.records import Progress, Rows
from asdcli.release import VERSION
from asdcli.run_writer import write_run
from asdcli.runs import Manifest, Run
from asdcli.tracking.given import entity_of, span_of, unbroken


class Detector:
    """Loads a model once, for any number of videos. Keywords are `DetectorOptions`' fields."""

    def __init__(self, model: str | None = None, **options: Any) -> None:
        self.options = DetectorOptions(model, **options)
        self._pipeline = Pipeline(self.options)
        self._captioner = None
        if self.options.captions:
            from asdcli import captions

            name = self.options.caption_model or captions.DEFAULT
            self._captioner = captions.Captioner(name, self.options.device)

    def detect(
        self,
        video: str | os.PathLike[str],
        *,
        out: str | os.PathLike[str] = OUT,
        progress: Progress | None = None,
        rows: Rows | None = None,
        body_rows: Rows | None = None,
        **options: Any,
    ) -> Run:
        """Write a video's run folder. Other keywords are `VideoOptions`' fields.

        `rows` and `body_rows` are this video's part of `boxes` and `body_boxes`, already read.
        """
        job = Job(Path(video), Path(out), self.options, VideoOptions(**options), rows, body_rows)
        return self.run(job, progress)

    def run(self, job: Job, progress: Progress | None = None) -> Run:
        info, sound, given = job.check()
        check_writable(job.out)
        mark, meter, pipeline = fingerprint(job.video), Meter(), self._pipeline
        parts, start, end = None, job.options.start, job.options.end
        if given:
            start, end = span_of(parts := unbroken(given.tracks()))
            start = min(start, max(info.duration - 1, 0))
        gpu = pipeline.device.index if pipeline.device.type == "cuda" else None
        source = FileSource(info, sound, start, end, gpu)
        total = (min(end or info.duration, info.duration) - start) * info.fps
        with closing(pipeline.events(source, parts, job.options.audio_offset, meter)) as events:
            analysis = Analysis(pipeline.spec, _counted(events, total, progress))
        if not analysis.frames:
            raise InputError(
                f"{info.path} has no frames from {start:g} s on: "
                f"it lasts {info.duration:.2f} s. Choose an earlier --start."
            )
        options, by_hand = self.options, job.options.audio_offset
        together = bool(sound) and not options.raw_scores and entry(pipeline.model.name).together
        tracks = analysis.scored(together, options.ignore_sync, by_hand or 0)
        offsets, typical = analysis.offsets(tracks)
        if by_hand is not None:
            offsets, typical = Offsets.constant(by_hand), by_hand
        # Given boxes are read with some context, which may lie outside the part asked for.
        stop = max([analysis.last_time + 1 / info.fps, *(last for _, last in analysis.missing)])
        stop = min(stop, end or stop, job.options.end or stop)
        remaining, settings = analysis.remaining_offset(), job.settings()
        manifest = Manifest(
            release=VERSION,
            created=datetime.now(UTC).isoformat(timespec="microseconds"),
            video_id=given.rows.video_ids[0] if given else info.id,
            source=str(job.video.resolve()),
            fingerprint=mark,
            width=info.width,
            height=info.height,
            fps=info.fps,
            span=(max(analysis.shots[0], job.options.start), stop),
            frames=analysis.frames,
            tracks=len({entity_of(track.id) for track in tracks}),
            missing=analysis.missing,
            shots=analysis.shots,
            model=pipeline.model.name,
            weights=settings["weights"],
            weights_sha256=pipeline.model.sha256,
            threshold=pipeline.spec.threshold,
            options=settings,
            inputs=job.input_marks(),
            clock_offset=given.clock_offset if given else 0.0,
            audio_offset=None if remaining is None else round(typical + remaining, 6),
            audio_offset_applied=round(typical, 6),
            looks_dubbed=analysis.looks_dubbed(),
            sound_tracks=list(sound.tracks) if sound else [],
            device=str(pipeline.device),
            timings={name: round(seconds, 3) for name, seconds in meter.timings().items()},
        )
        write = partial(write_run, manifest, analysis, tracks, offsets, given)
        run = publish(job.out, job.video, manifest, write)
        if self._captioner:
            self._captioner.caption(run)
        return run


def detect(
    video: str | os.PathLike[str],
    model: str | None = None,
    *,
    out: str | os.PathLike[str] = OUT,
    progress: Progress | None = None,
    **keywords: Any,
) -> Run:
    """Track people, score their speech and write a run folder, as `asd detect` does.

    Other keywords are the fields of `DetectorOptions` and `VideoOptions`.
    """
    job = Job(Path(video), Path(out), *split_options(keywords | {"model": model}))
    job.check()
    return Detector(**asdict(job.detector)).run(job, progress)


def _counted(events: Iterable[Event], total: float, progress: Progress | None) -> Iterator[Event]:
    frames = 0
    for event in events:
        if progress and isinstance(event, Boxes):
            progress(frames := frames + len(event.times), total)
        yield event
