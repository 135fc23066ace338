"""Finding and reading run folders. Users may edit their files, so nothing is cached."""

import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from asdcli.errors import InputError
from asdcli.files import fingerprint, sha256, whole_file
from asdcli.options import OUT
from asdcli.records import Rows, ScoredTrack, SoundSource, Span, VideoInfo

FORMAT = 1
MANIFEST, PREDICTIONS, BODIES = "run.json", "predictions.csv", "bodies.csv"
POSES, SYNC = "poses.csv", "sync.csv"
PEOPLE, VOICE, CAPTIONS = "people.json", "voice.json", "captions.json"


@dataclass(frozen=True, slots=True, kw_only=True)
class Manifest:
    """The contents of run.json."""

    format: int = FORMAT
    created: str  # ISO 8601, UTC
    video_id: str
    source: str  # absolute path
    fingerprint: str
    width: int
    height: int
    fps: float
    span: Span  # the part of the video that was read
    frames: int
    tracks: int
    missing: list[Span]  # parts of `span` that could not be decoded
    shots: list[float]  # when each begins
    model: str
    weights: str | None  # the file given with --weights
    weights_sha256: str
    threshold: float
    options: dict[str, Any]  # DetectorOptions and VideoOptions
    inputs: dict[str, str]  # fingerprints of the files given with --boxes, --body-boxes, --audio
    clock_offset: float  # the CSVs' times less the video's: 900 for a cut AVA video, else 0
    audio_offset: float | None  # seconds by which the sound is late; None without clear evidence
    audio_offset_applied: float
    looks_dubbed: bool
    device: str
    timings: dict[str, float]  # seconds
    files: dict[str, str] = field(default_factory=dict)  # SHA-256 of each file as we wrote it

    def given_files(self) -> list[Path]:
        paths = [self.source, self.weights, *(self.options[name] for name in self.inputs)]
        return [Path(path) for path in paths if path]

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"


@dataclass(frozen=True, slots=True)
class Run:
    """One video's results."""

    folder: Path
    manifest: Manifest
    set_aside: Path | None = None  # where detection moved an earlier run that held the user's work

    @classmethod
    def open(cls, folder: Path) -> "Run":
        path = folder / MANIFEST
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise InputError(f"{path} was written by a newer asdcli. Upgrade to open it.")
            stored["span"] = tuple(stored["span"])
            stored["missing"] = [tuple(span) for span in stored["missing"]]
            return cls(folder, Manifest(**stored))
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise InputError(
                f"{path} cannot be read as a run ({error}). Restore it, or run asd detect again."
            ) from error

    def rows(self) -> Rows:
        """predictions.csv as it stands now."""
        from asdcli.formats.ava import read_rows

        return read_rows(self.folder / PREDICTIONS, need_scores=True)

    def tracks(self) -> list[ScoredTrack]:
        """The tracks as the files stand now, on the video's clock, by first appearance."""
        from asdcli.formats.ava import read_rows
        from asdcli.formats.tracks import to_tracks

        bodies = read_rows(self.folder / BODIES) if (self.folder / BODIES).exists() else None
        tracks = to_tracks(self.rows(), self.manifest.width, self.manifest.height, bodies)
        return [replace(t, times=t.times - self.manifest.clock_offset) for t in tracks]

    def video(self) -> VideoInfo:
        """The source video, checked to be the one that was scored."""
        from asdcli.media.video import probe

        path = Path(self.manifest.source)
        if not path.is_file():
            raise InputError(
                f"{path}, the source of {self.folder}, has moved. "
                "Give the video's new path in place of the run folder."
            )
        if fingerprint(path) != self.manifest.fingerprint:
            raise InputError(f"{path} has changed since {self.folder} was made. Detect again.")
        return probe(path)

    def sound(self) -> SoundSource | None:
        """The sound that belongs with the source, if there is any."""
        from asdcli.media.sound import find_sound

        info, options = self.video(), self.manifest.options
        file = Path(options["audio"]) if options["audio"] else None
        if file and not file.is_file():
            raise InputError(
                f"{file}, the sound of {self.folder}, has moved. Put it back, or detect again."
            )
        try:
            return find_sound(info, file, options["audio_stream"])
        except InputError:
            if file or (info.audio_streams and not options["no_audio"]):
                raise
            return None  # it has none, or --no-audio was the way round one that is undecodable

    def inputs(self) -> list[Path]:
        """The files that no output may replace."""
        own = [self.folder / name for name in (MANIFEST, PREDICTIONS, BODIES, POSES, SYNC)]
        own += [self.folder / name for name in (PEOPLE, VOICE, CAPTIONS)]
        return own + self.manifest.given_files()

    def record(self, path: Path) -> None:
        """Note a file that can be made again, so that detecting again may drop it if unchanged."""
        path, folder = path.resolve(), self.folder.resolve()
        if not path.is_relative_to(folder):
            return
        digest = sha256(path)
        with lock(folder.parent):
            manifest = Run.open(folder).manifest
            manifest.files[path.relative_to(folder).as_posix()] = digest
            with whole_file(folder / MANIFEST) as scratch:
                scratch.write_text(manifest.to_json(), encoding="utf-8")


def lock(out: Path) -> FileLock:
    """Held briefly by whoever changes the runs in `out`."""
    return FileLock(out / ".lock")


def list_runs(out: Path) -> list[Run]:
    """The runs directly inside a folder, oldest first."""
    folders = (path.parent for path in out.glob(f"*/{MANIFEST}"))
    runs = [Run.open(folder) for folder in folders if not folder.name.startswith(".partial-")]
    return sorted(runs, key=lambda run: run.manifest.created)


def find_run(run: "Run | str | os.PathLike[str] | None" = None, out: Path = OUT) -> Run:
    """A run from its folder or its video's path; the latest one in a folder of runs or in `out`."""
    if isinstance(run, Run):
        return run
    path = out if run is None else Path(run)
    if (path / MANIFEST).is_file():
        return Run.open(path)
    if path.is_file():
        return _run_of_video(path, out)
    if runs := list_runs(path):
        return runs[-1]
    raise InputError(f"There is no run in {path}. Run asd detect first, or give a run folder.")


def _run_of_video(video: Path, out: Path) -> Run:
    source, mark = str(video.resolve()), fingerprint(video)
    runs = list_runs(out)
    same = [run for run in runs if run.manifest.fingerprint == mark]
    if same:
        run = next((run for run in same if run.manifest.source == source), same[-1])
        return replace(run, manifest=replace(run.manifest, source=source))
    if any(run.manifest.source == source for run in runs):
        raise InputError(f"{video} has changed since it was detected. Run asd detect on it again.")
    raise InputError(f"{out} has no run of {video}. Run asd detect on it, or give its run folder.")
