"""Finding and reading run folders. Users may edit their files, so nothing is cached."""

import json
import logging
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, get_args, get_origin

from filelock import FileLock

from asdcli.core.clock import Clock, Offsets
from asdcli.core.errors import InputError
from asdcli.core.files import AnyPath, fingerprint, is_run, sha256, whole_file
from asdcli.core.records import Rows, ScoredTrack, SoundSource, VideoInfo
from asdcli.core.spans import Span
from asdcli.formats.ava import read_rows
from asdcli.formats.tracks import to_tracks

FORMAT = 1
OUT = Path("asd-out")  # where runs go by default
MANIFEST, PREDICTIONS, BODIES = "run.json", "predictions.csv", "bodies.csv"
POSES, SYNC, OFFSETS = "poses.csv", "sync.csv", "offsets.json"
PEOPLE, VOICE, CAPTIONS = "people.json", "voice.json", "captions.json"
HEARD, CORRECTIONS, WORDS = "heard.json", "corrections.json", "words.json"

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class Manifest:
    """The contents of run.json."""

    format: int = FORMAT
    release: str = ""  # of asdcli; empty for 0.2.0 and earlier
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
    sound_tracks: list[int] | None = None  # the audio streams that were heard, if recorded
    device: str
    timings: dict[str, float]  # seconds
    files: dict[str, str] = field(default_factory=dict)  # SHA-256 of each file as we wrote it
    outputs: dict[str, str] = field(default_factory=dict)  # the same, for files written elsewhere
    notes: dict[str, Any] = field(default_factory=dict)  # keys that the user added

    @classmethod
    def from_json(cls, text: bytes) -> "Manifest":
        stored = json.loads(text)
        stored["span"] = tuple(stored["span"])
        stored["missing"] = [tuple(span) for span in stored["missing"]]
        ours: dict[str, Any] = {f.name: f.type for f in fields(cls) if f.name in stored}
        ours.pop("notes", None)
        for name, declared in ours.items():
            if not _is_a(stored[name], declared):
                raise TypeError(f"{name} cannot be {stored[name]!r}")
        return cls(**{name: stored.pop(name) for name in ours}, notes=stored)

    @property
    def clock(self) -> Clock:
        return Clock(labels=self.clock_offset, sound=Offsets.constant(self.audio_offset_applied))

    def given_files(self) -> list[Path]:
        paths = [self.source, self.weights, *(self.options[name] for name in self.inputs)]
        return [Path(path) for path in paths if path]

    def to_json(self) -> str:
        stored = asdict(self)
        notes = stored.pop("notes")
        return json.dumps(stored | notes, indent=2) + "\n"


def _is_a(value: object, declared: Any) -> bool:
    """Of a list or dict, only that it is one."""
    if get_origin(declared) in (list, dict, tuple):
        return isinstance(value, get_origin(declared))
    if options := get_args(declared):
        return any(_is_a(value, option) for option in options)
    return isinstance(value, int | float if declared is float else declared)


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
            text = path.read_bytes()
            if json.loads(text)["format"] > FORMAT:
                raise InputError(f"{path} was written by a newer asdcli. Upgrade to open it.")
            return cls(folder, Manifest.from_json(text))
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise InputError(
                f"{path} cannot be read as a run ({error}). Restore it, or run asd detect again."
            ) from error

    def rows(self) -> Rows:
        """predictions.csv as it stands now."""

        return read_rows(self.folder / PREDICTIONS, need_scores=True)

    def tracks(self) -> list[ScoredTrack]:
        """The tracks as the files stand now, on the video's clock, by first appearance."""

        bodies = read_rows(self.folder / BODIES) if (self.folder / BODIES).exists() else None
        tracks = to_tracks(self.rows(), self.manifest.width, self.manifest.height, bodies)
        return [replace(t, times=self.manifest.clock.from_labels(t.times)) for t in tracks]

    def offsets(self) -> Offsets:
        """How late the sound is, for each track and time."""
        if (self.folder / OFFSETS).exists():
            return Offsets.read(self.folder / OFFSETS)
        return self.manifest.clock.sound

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
        """The sound that belongs with the source, if there is any, with its offsets."""
        from asdcli.media.sound_choice import default_track, open_sound

        info, options = self.video(), self.manifest.options
        file = Path(options["audio"]) if options["audio"] else None
        if file and not file.is_file():
            raise InputError(
                f"{file}, the sound of {self.folder}, has moved. Put it back, or detect again."
            )
        tracks = self.manifest.sound_tracks
        if not tracks:  # made without sound, or by a release that heard only one track
            asked = options["audio_stream"]
            tracks = default_track(file or info.path) if asked is None else [asked]
        return open_sound(info, file, tracks).late_by(self.offsets()) if tracks else None

    def inputs(self) -> list[Path]:
        """The files that no output may replace."""
        own = [self.folder / name for name in (MANIFEST, PREDICTIONS, BODIES, POSES, SYNC)]
        own += [self.folder / name for name in (PEOPLE, VOICE, CAPTIONS, OFFSETS)]
        own += [self.folder / name for name in (HEARD, CORRECTIONS, WORDS)]
        return own + self.manifest.given_files()

    def wrote(self, path: Path) -> bool:
        """Whether a file was made from this run, and is still as it was written."""
        manifest = Run.open(self.folder).manifest  # ours may be older than the last output
        recorded = (manifest.files | manifest.outputs).get(self._key(path))
        return recorded is not None and path.is_file() and recorded == sha256(path)

    def record(self, *paths: Path) -> None:
        """Note files that can be made again, so that they may be replaced while unchanged."""
        digests = {self._key(path): sha256(path) for path in paths}
        # A run that cannot be written to still gives outputs, which are then never replaced.
        with suppress(OSError, InputError), lock(self.folder.resolve().parent):
            manifest = Run.open(self.folder).manifest
            for key, digest in digests.items():
                (manifest.outputs if Path(key).is_absolute() else manifest.files)[key] = digest
            with whole_file(self.folder / MANIFEST) as scratch:
                scratch.write_text(manifest.to_json(), encoding="utf-8")

    def _key(self, path: Path) -> str:
        path, folder = path.resolve(), self.folder.resolve()
        return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def lock(out: Path) -> FileLock:
    """Held briefly by whoever changes the runs in `out`. A thread may take it again."""
    return FileLock(out.resolve() / ".lock", is_singleton=True)


def list_runs(out: Path) -> list[Run]:
    """The runs directly inside a folder, oldest first. One that is damaged blocks no other."""
    runs = []
    for folder in (path.parent for path in out.glob(f"*/{MANIFEST}")):
        if is_run(folder) and not folder.name.startswith(".partial-"):
            try:
                runs.append(Run.open(folder))
            except InputError as error:
                _log.warning("Passed over a run: %s", error)
    return sorted(runs, key=lambda run: run.manifest.created)


def find_run(run: "Run | AnyPath | None" = None, out: Path = OUT) -> Run:
    """A run from its folder or its video's path; the latest one in a folder of runs or in `out`."""
    if isinstance(run, Run):
        return run
    path = out if run is None else Path(run)
    if is_run(path):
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
