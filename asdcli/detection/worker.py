"""The one function that every process and cluster actor runs on a video."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Literal

from asdcli.core.errors import AsdError, InputError
from asdcli.core.spans import Span
from asdcli.detection.jobs import Job
from asdcli.detection.options import DetectorOptions
from asdcli.runs.run import Run

if TYPE_CHECKING:
    from asdcli.detection.detector import Detector


@dataclass(frozen=True, slots=True)
class Outcome:
    video: str
    status: Literal["done", "skipped", "failed"]
    run: str | None = None
    error: str | None = None
    missing: list[Span] = field(default_factory=list)  # what could not be decoded
    looks_dubbed: bool = False
    set_aside: str | None = None  # where an earlier run went, if this one does not supersede it
    sound_tracks: list[int] | None = None  # the audio streams heard, where there was a choice

    @classmethod
    def of(cls, job: Job, run: Run, status: Literal["done", "skipped"]) -> "Outcome":
        return cls(
            str(job.video),
            status,
            run=str(run.folder),
            missing=run.manifest.missing,
            looks_dubbed=run.manifest.looks_dubbed,
            set_aside=str(run.set_aside) if run.set_aside else None,
            sound_tracks=run.manifest.sound_tracks if job.has_choice_of_sound() else None,
        )

    @classmethod
    def failure(cls, job: Job, error: object) -> "Outcome":
        return cls(str(job.video), "failed", error=str(error))

    @classmethod
    def crash(cls, job: Job) -> "Outcome":
        return cls.failure(
            job,
            f"{job.video} crashed the process that was reading it, or that process was killed. "
            "Check that it plays and that memory suffices.",
        )


class Worker:
    """Loads the model once, when the first usable video arrives."""

    def __init__(self, options: DetectorOptions) -> None:
        self._options = options
        self._detector: Detector | None = None

    def work(self, job: Job) -> Outcome | AsdError:
        """An error is returned only if it would stop every other video too."""
        try:
            job.check()
            if self._detector is None:
                from asdcli.detection.detector import Detector

                self._detector = Detector(**asdict(self._options))
            return Outcome.of(job, self._detector.run(job), "done")
        except InputError as error:
            return Outcome.failure(job, error)
        except AsdError as error:
            return Outcome.failure(job, error) if self._detector else error
        except Exception as error:
            return Outcome.failure(job, f"{job.video} failed: {type(error).__name__}: {error}")
