"""From a video to its run folder."""

import os
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from asdcli.errors import InputError
from asdcli.files import fingerprint
from asdcli.formats.ava import write_rows
from asdcli.formats.given import GivenBoxes
from asdcli.formats.series import write_series
from asdcli.formats.tracks import to_rows
from asdcli.jobs import Job
from asdcli.options import OUT, DetectorOptions, VideoOptions, split_options
from asdcli.people import link, load_people, write_people
from asdcli.pipeline import Analysis, Pipeline
from asdcli.publishing import check_writable, publish
from asdcli.records import Progress, Rows
from asdcli.release import VERSION
from asdcli.runs import BODIES, POSES, PREDICTIONS, SYNC, Manifest, Run
from asdcli.streaming import Reading
from asdcli.tracking.given import entity_of, rejoined, span_of, unbroken
from asdcli.turns.heard import write_voice

_SYNC_STEP = 0.2  # seconds between the rows of sync.csv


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
        mark = fingerprint(job.video)
        if given:
            parts = unbroken(given.tracks())
            start, end = span_of(parts)
            reading = Reading(info, sound, min(start, max(info.duration - 1, 0)), end)
        else:
            parts, reading = None, Reading(info, sound, job.options.start, job.options.end)
        analysis = self._pipeline.analyse(reading, parts, progress)
        manifest = self._manifest(job, mark, analysis, given)
        write = partial(_write, manifest=manifest, analysis=analysis, given=given)
        run = publish(job.out, job.video, manifest, write)
        if self._captioner:
            self._captioner.caption(run)
        return run

    def _manifest(
        self,
        job: Job,
        mark: str,
        analysis: Analysis,
        given: GivenBoxes | None,
    ) -> Manifest:
        reading, log, offset = analysis.reading, analysis.log, analysis.offset
        info, model, spec = reading.info, self._pipeline.model, self._pipeline.spec
        settings = job.settings()
        # Given boxes are read with some context, which may lie outside the part asked for.
        start = max(log.span[0], job.options.start)
        end = max([log.span[1] + 1 / info.fps, *(stop for _, stop in reading.missing)])
        end = min(end, reading.end or end, job.options.end or end)
        return Manifest(
            release=VERSION,
            created=datetime.now(UTC).isoformat(timespec="microseconds"),
            video_id=given.rows.video_ids[0] if given else info.id,
            source=str(job.video.resolve()),
            fingerprint=mark,
            width=info.width,
            height=info.height,
            fps=info.fps,
            span=(start, end),
            frames=log.frames,
            tracks=len({entity_of(track.id) for track in analysis.tracks}),
            missing=reading.missing,
            shots=log.shots,
            model=model.name,
            weights=settings["weights"],
            weights_sha256=model.sha256,
            threshold=spec.threshold,
            options=settings,
            inputs=job.input_marks(),
            clock_offset=given.clock_offset if given else 0.0,
            audio_offset=None
            if offset.frames is None
            else round(reading.delay + offset.frames / spec.rate, 6),
            audio_offset_applied=reading.delay,
            looks_dubbed=offset.looks_dubbed,
            sound_tracks=list(reading.sound.tracks) if reading.sound else [],
            device=str(self._pipeline.device),
            timings={name: round(seconds, 3) for name, seconds in analysis.timings.items()},
        )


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


def _write(folder: Path, manifest: Manifest, analysis: Analysis, given: GivenBoxes | None) -> None:
    tracks = analysis.tracks
    if given:
        faces, bodies = given.scored(tracks := rejoined(analysis.tracks))
    else:
        size = manifest.width, manifest.height
        faces, bodies = (to_rows(tracks, manifest.video_id, *size, body) for body in (False, True))
    write_rows(folder / PREDICTIONS, faces)
    write_rows(folder / BODIES, bodies)
    write_voice(folder, analysis.voice)
    write_people(folder, link(analysis.looks, tracks, manifest.options["people"]))

    def series(file: str, column: str, values: list[tuple[str, float, float]]) -> None:
        rows = ((entity_of(id), time + manifest.clock_offset, value) for id, time, value in values)
        write_series(folder / file, column, rows)

    series(POSES, "yaw", analysis.log.poses)
    if own := list(_synchrony(analysis)):
        series(SYNC, "sync", own)
    try:
        load_people(Run(folder, manifest))  # as every later command will
    except InputError as error:
        raise InputError(
            f"{manifest.source} gave results that cannot be read back, so no run was written "
            f"({error}) Save the video again as MP4, and please report this."
        ) from error


def _synchrony(analysis: Analysis) -> Iterator[tuple[str, float, float]]:
    """Track ids, times, and the chance that the voice is that track's, if the model can tell."""
    for track in analysis.tracks:
        if analysis.curves.has(track.id, "own"):
            times = np.arange(track.times[0], track.times[-1] + 1e-6, _SYNC_STEP)
            chances = analysis.curves.probability(track.id, "own", times)
            yield from zip(repeat(track.id), times.tolist(), chances.tolist())
