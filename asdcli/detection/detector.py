"""From a video to its run folder."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from asdcli.captions import DEFAULT, Captioner
from asdcli.core.clock import Offsets
from asdcli.core.errors import InputError
from asdcli.core.files import AnyPath, as_path, fingerprint
from asdcli.core.records import Progress
from asdcli.core.release import VERSION
from asdcli.detection.events import Boxes, Event
from asdcli.detection.jobs import Job
from asdcli.detection.options import BodyMethod, DetectorOptions, VideoOptions
from asdcli.detection.pipeline import Pipeline
from asdcli.detection.results import Results
from asdcli.detection.run_writer import write_run
from asdcli.detection.tracking.given import rejoined, span_of, unbroken
from asdcli.media.source import FileSource
from asdcli.models.catalog import entry
from asdcli.people.voices import settled
from asdcli.runs.publishing import check_writable, publish
from asdcli.runs.run import OUT, Manifest, Run
from asdcli.runtime.timing import StageTimer
from asdcli.turns.carrying import carry_over

_log = logging.getLogger(__name__)


class Detector:
    """Loads a model once, for any number of videos. `detect` describes the keywords."""

    def __init__(
        self,
        model: str | None = None,
        *,
        weights: AnyPath | None = None,
        device: str = "auto",
        faces: str = "mtcnn",
        bodies: BodyMethod = "regressor",
        min_face: int | None = None,
        no_audio: bool = False,
        ignore_sync: bool = False,
        captions: bool = False,
        caption_model: str | None = None,
        raw_scores: bool = False,
        recognize_faces: bool = False,
    ) -> None:
        self.options = DetectorOptions(
            model,
            as_path(weights),
            device,
            faces,
            bodies,
            min_face,
            no_audio,
            ignore_sync,
            captions,
            caption_model,
            raw_scores,
            recognize_faces,
        )
        self.pipeline = Pipeline(self.options)
        self._captioner = None
        if self.options.captions:
            self._captioner = Captioner(caption_model or DEFAULT, device)

    def detect(
        self,
        video: AnyPath,
        *,
        out: AnyPath = OUT,
        start: float = 0.0,
        end: float | None = None,
        boxes: AnyPath | None = None,
        body_boxes: AnyPath | None = None,
        audio: AnyPath | None = None,
        audio_stream: int | None = None,
        people: int | None = None,
        audio_offset: float | None = None,
        progress: Progress | None = None,
    ) -> Run:
        """Write a video's run folder."""
        options = VideoOptions(
            start,
            end,
            as_path(boxes),
            as_path(body_boxes),
            as_path(audio),
            audio_stream,
            people,
            audio_offset,
        )
        return self.run(Job(Path(video), Path(out), self.options, options), progress)

    def run(self, job: Job, progress: Progress | None = None) -> Run:
        info, sound, given = job.check()
        check_writable(job.out)
        mark, timer, pipeline = fingerprint(job.video), StageTimer(), self.pipeline
        parts, start, end = None, job.options.start, job.options.end
        if given:
            start, end = span_of(parts := unbroken(given.tracks()))
            start = min(start, max(info.duration - 1, 0))
        source = FileSource(info, sound, start, end)
        total = (min(end or info.duration, info.duration) - start) * info.fps
        with closing(pipeline.events(source, parts, job.options.audio_offset, timer)) as events:
            results = Results(pipeline.spec, _counted(events, total, progress))
        if not results.frames:
            raise InputError(
                f"{info.path} has no frames from {start:g} s on: "
                f"it lasts {info.duration:.2f} s. Choose an earlier --start."
            )
        return self.write(job, mark, results, timer, end)

    def write(
        self, job: Job, mark: str, results: Results, timer: StageTimer, end: float | None = None
    ) -> Run:
        """Finish a video's results and publish them. `mark` is its fingerprint."""
        (info, sound, given), pipeline = job.check(), self.pipeline
        options, by_hand = self.options, job.options.audio_offset
        together = bool(sound) and not options.raw_scores and entry(pipeline.model.name).together
        tracks = results.scored(together, options.ignore_sync, by_hand or 0)
        offsets, typical = results.offsets(tracks)
        if by_hand is not None:
            offsets, typical = Offsets.constant(by_hand), by_hand
        tracks = rejoined(tracks) if given else tracks
        speakers = results.speakers(tracks, offsets, job.options.people)
        if together:
            moved = {track.id: track for track in settled(speakers, pipeline.spec.threshold)}
            tracks = [moved[track.id] for track in tracks]
        # Given boxes are read with some context, which may lie outside the part asked for.
        stop = max([results.last_time + 1 / info.fps, *(last for _, last in results.missing)])
        stop = min(stop, end or stop, job.options.end or stop)
        remaining, settings = results.remaining_offset(), job.settings()
        _log.info(
            "Heard audio streams: %s.", ", ".join(map(str, sound.tracks)) if sound else "none"
        )
        _log.info(offsets.describe() or "The sound was not shifted.")
        _log.info("Found %d shots and %d tracks.", len(results.shots), len(tracks))
        manifest = Manifest(
            release=VERSION,
            created=datetime.now(UTC).isoformat(timespec="microseconds"),
            video_id=given.rows.video_ids[0] if given else info.id,
            source=str(job.video.resolve()),
            fingerprint=mark,
            width=info.width,
            height=info.height,
            fps=info.fps,
            span=(max(results.shots[0], job.options.start), stop),
            frames=results.frames,
            tracks=len(tracks),
            missing=results.missing,
            shots=results.shots,
            model=pipeline.model.name,
            weights=settings["weights"],
            weights_sha256=pipeline.model.sha256,
            threshold=pipeline.spec.threshold,
            options=settings,
            inputs=job.input_marks(),
            clock_offset=given.clock.labels if given else 0.0,
            audio_offset=None if remaining is None else round(typical + remaining, 6),
            audio_offset_applied=round(typical, 6),
            looks_dubbed=results.looks_dubbed(),
            sound_tracks=list(sound.tracks) if sound else [],
            device=str(pipeline.device),
            timings={name: round(seconds, 3) for name, seconds in timer.timings().items()},
        )
        write = partial(write_run, manifest, results, tracks, speakers, offsets, given)
        run = publish(job.out, job.video, manifest, write, carry_over)
        if self._captioner:
            self._captioner.caption(run)
        return run


def detect(
    video: AnyPath,
    model: str | None = None,
    *,
    out: AnyPath = OUT,
    weights: AnyPath | None = None,
    device: str = "auto",
    faces: str = "mtcnn",
    bodies: BodyMethod = "regressor",
    min_face: int | None = None,
    no_audio: bool = False,
    ignore_sync: bool = False,
    captions: bool = False,
    caption_model: str | None = None,
    raw_scores: bool = False,
    recognize_faces: bool = False,
    start: float = 0.0,
    end: float | None = None,
    boxes: AnyPath | None = None,
    body_boxes: AnyPath | None = None,
    audio: AnyPath | None = None,
    audio_stream: int | None = None,
    people: int | None = None,
    audio_offset: float | None = None,
    progress: Progress | None = None,
) -> Run:
    """Track people, score their speech and write a run folder in `out`, as `asd detect` does.

    model, weights: a model's name, and a checkpoint in place of its own.
    device: auto, cpu, cuda, cuda:N or mps.
    faces, bodies, min_face: how people are found, and the narrowest face in pixels.
    no_audio, ignore_sync: score movement alone; or talking, whoever's voice is heard.
    captions, caption_model: describe each turn, with a hub model or one in a folder.
    recognize_faces: link people by a face recogniser, which is downloaded.
    raw_scores: judge each face alone, with no regard to the others.
    start, end: the part to read, in seconds.
    boxes, body_boxes: AVA CSVs whose rows are scored in place of detecting.
    audio, audio_stream, audio_offset: a sound file, one of its streams, and how late it is.
    people: how many different people there are.
    progress: called with the frames done and their total.
    """
    loading = DetectorOptions(
        model,
        as_path(weights),
        device,
        faces,
        bodies,
        min_face,
        no_audio,
        ignore_sync,
        captions,
        caption_model,
        raw_scores,
        recognize_faces,
    )
    options = VideoOptions(
        start,
        end,
        as_path(boxes),
        as_path(body_boxes),
        as_path(audio),
        audio_stream,
        people,
        audio_offset,
    )
    job = Job(Path(video), Path(out), loading, options)
    job.check()
    return Detector(**asdict(loading)).run(job, progress)


def _counted(events: Iterable[Event], total: float, progress: Progress | None) -> Iterator[Event]:
    frames = 0
    for event in events:
        if progress and isinstance(event, Boxes):
            progress(frames := frames + len(event.times), total)
        yield event
