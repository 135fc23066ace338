"""One video's worth of work: what is asked, checked, and whether it is done already. No torch."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from asdcli.core.errors import InputError, ModelError, UsageError
from asdcli.core.files import fingerprint, sha256
from asdcli.core.records import Rows, SoundSource, VideoInfo
from asdcli.core.release import VERSION
from asdcli.detection.options import DetectorOptions, VideoOptions
from asdcli.formats.ava import read_rows
from asdcli.formats.given import GivenBoxes, rows_of
from asdcli.media.sound_choice import find_sound
from asdcli.media.video import probe
from asdcli.models.catalog import MODEL, entry
from asdcli.runs.publishing import decisive, run_folder
from asdcli.runs.run import CAPTIONS, MANIFEST, PREDICTIONS, Manifest, Run


@dataclass(slots=True, eq=False)
class Job:
    video: Path
    out: Path
    detector: DetectorOptions
    options: VideoOptions
    rows: Rows | None = None  # this video's boxes, if they have been read already
    body_rows: Rows | None = None
    _info: VideoInfo | None = field(default=None, init=False)
    _sound: SoundSource | None = field(default=None, init=False)

    def check(self) -> tuple[VideoInfo, SoundSource | None, GivenBoxes | None]:
        """Open every input, so that a bad one is refused before any long work."""
        self._info = info = self._info or probe(self.video)
        options = self.options
        about_sound = options.audio, options.audio_stream, options.audio_offset
        if self.detector.no_audio and any(option is not None for option in about_sound):
            raise UsageError(
                "--no-audio cannot be combined with --audio, --audio-stream or --audio-offset."
            )
        if info.duration and options.start >= info.duration:
            raise InputError(
                f"{self.video} lasts {info.duration:.2f} s, so --start {options.start:g} is past "
                "its end. Choose an earlier start."
            )
        if not (self.detector.no_audio or self._sound):  # kept, as choosing may mean listening
            span = options.start, options.end
            self._sound = find_sound(info, options.audio, options.audio_stream, *span)
        sound, (rows, bodies) = self._sound, self._rows()
        if rows is None:
            return info, sound, None
        return info, sound, GivenBoxes.within(info, rows, bodies, options.start, options.end)

    def has_choice_of_sound(self) -> bool:
        """Once checked."""
        return bool(self._sound and self._sound.offered > 1)

    def settings(self) -> dict[str, Any]:
        """The options as run.json holds them."""
        merged = asdict(self.detector) | asdict(self.options)
        return {k: str(v.resolve()) if isinstance(v, Path) else v for k, v in merged.items()}

    def input_marks(self) -> dict[str, str]:
        pairs = zip(("boxes", "body_boxes"), self._rows(), strict=True)
        marks = {name: _mark(rows) for name, rows in pairs if rows is not None}
        return marks | ({"audio": fingerprint(self.options.audio)} if self.options.audio else {})

    def finished(self, weights_sha256: str) -> Run | None:
        """The video's run, if it was made by this release in the same way."""
        try:
            if not self.video.is_file():  # opening a pipe would wait for ever
                return None
            source, mark = self.video.resolve(), fingerprint(self.video)
            folder = run_folder(self.out, self.video, mark)
            needed = [MANIFEST, PREDICTIONS] + ([CAPTIONS] if self.detector.captions else [])
            if not all((folder / name).is_file() for name in needed):
                return None
            run = Run.open(folder)
            made = run.manifest
            same = (
                (made.source, made.fingerprint) == (str(source), mark)
                and (made.release, made.weights_sha256) == (VERSION, weights_sha256)
                and self._same_model(made)
                and decisive(made.options) == decisive(self.settings())
                and made.inputs == self.input_marks()
            )
            return run if same else None
        except (OSError, InputError):
            return None  # detecting will say what is wrong

    def _same_model(self, made: Manifest) -> bool:
        """A published file has no spec of its own, so the model's name decides how it is read."""
        if self.detector.model:
            return made.model == self.detector.model
        return made.options.get("model") in (None, MODEL)

    def _rows(self) -> tuple[Rows | None, Rows | None]:
        def own(rows: Rows | None, path: Path | None) -> Rows | None:
            return rows_of(read_rows(path), self.video, path) if rows is None and path else rows

        # Kept, since a label file can hold a million rows.
        self.rows = own(self.rows, self.options.boxes)
        self.body_rows = own(self.body_rows, self.options.body_boxes)
        return self.rows, self.body_rows


def weights_sha256(options: DetectorOptions) -> str:
    chosen = entry(options.model or MODEL)
    if options.weights and not options.weights.is_file():
        raise ModelError(f"{options.weights} is not a file. Give a checkpoint with --weights.")
    return sha256(options.weights or chosen.path())


def _mark(rows: Rows) -> str:
    digest = hashlib.sha256(
        json.dumps([rows.video_ids[:1].tolist(), rows.entity_ids.tolist()]).encode()
    )
    digest.update(rows.times.tobytes() + rows.boxes.tobytes())
    return digest.hexdigest()
