"""Loading predictions from CSVs and runs, with what the runs know about their videos."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from asdcli.core.clock import Clock
from asdcli.core.errors import InputError, some
from asdcli.core.files import is_run
from asdcli.core.records import SPEAKING_AUDIBLE, Rows
from asdcli.formats.ava import concatenate, csv_files, read_rows
from asdcli.formats.keys import rows_by
from asdcli.people.person import labelled_rows
from asdcli.runs.run import MANIFEST, PREDICTIONS, Run, list_runs

Source = Path | Run | Sequence[Run]
"""A CSV, a folder of CSVs, a run, a folder of runs, or runs already opened."""


@dataclass(frozen=True, slots=True, eq=False)
class Predictions:
    name: str
    rows: Rows
    runs: dict[str, Run]  # by video id; empty for CSVs
    inputs: list[Path]

    def decisions(self, threshold: float | None, notes: list[str]) -> np.ndarray:
        """Which rows are called speaking."""
        if threshold is None:
            speaking = self.rows.labels == SPEAKING_AUDIBLE
            if self.runs or not speaking.all():
                return speaking
            # A submission file labels every row as speaking, so its labels decide nothing.
            logits = bool(((self.rows.scores < 0) | (self.rows.scores > 1)).any())
            threshold = 0.0 if logits else 0.5
            notes.append(
                f"The scores look like {'logits' if logits else 'probabilities'}: "
                f"{threshold} or more counts as speaking. --threshold changes that."
            )
        return self.rows.scores >= threshold


def runs_of(source: Source) -> list[Run]:
    """Oldest first; none if the source is plain CSV."""
    if not isinstance(source, Path):
        return [source] if isinstance(source, Run) else list(source)
    folder = source.parent if source.name == PREDICTIONS else source
    return [Run.open(folder)] if is_run(folder) else list_runs(source)


def name_of(source: Source) -> str:
    """The source's path as valid text, whatever bytes it holds."""
    if not isinstance(source, Path):
        runs = runs_of(source)
        source = runs[0].folder if len(runs) == 1 else runs[0].folder.parent
    return bytes(source).decode(errors="replace")


def files_of(path: Path) -> list[Path]:
    return csv_files(path) if path.is_dir() else [path]


def load(source: Source, videos: Collection[str] | None, notes: list[str]) -> Predictions:
    """A CSV is read whole; of runs, only the `latest_runs`."""
    name, runs = name_of(source), runs_of(source)
    if isinstance(source, Path) and not runs:
        if not source.exists() or not files_of(source):
            raise InputError(
                f"There are no predictions at {source}. "
                "Run asd detect first, or give --pred a CSV, a run or a folder of either."
            )
        if not len(rows := read_rows(source, need_scores=True)):
            raise InputError(f"{source} has no rows. Give a file of predictions.")
        return Predictions(name, rows, {}, files_of(source))
    latest = latest_runs(name, runs, videos, notes)
    rows = concatenate([_rows_of(run) for run in latest.values()])
    return Predictions(name, rows, latest, [path for run in runs for path in run.inputs()])


def latest_runs(
    name: str, runs: list[Run], videos: Collection[str] | None, notes: list[str]
) -> dict[str, Run]:
    """The latest run of each of `videos` that has one; without `videos`, the latest of all."""
    wanted = runs if videos is None else [run for run in runs if run.manifest.video_id in videos]
    if not wanted:
        raise no_common_video(name, {run.manifest.video_id for run in runs}, videos or ())
    latest = {run.manifest.video_id: run for run in (wanted[-1:] if videos is None else wanted)}
    if len(latest) < len(wanted):
        older = some(run.folder for run in wanted if latest.get(run.manifest.video_id) is not run)
        notes.append(f"Took the latest of several runs, and not {older}. --pred picks one.")
    if len(models := {run.manifest.weights_sha256 for run in latest.values()}) > 1:
        notes.append(f"These runs were made with {len(models)} different sets of weights.")
    return latest


def note_absent(videos: Collection[str], runs: dict[str, Run], notes: list[str]) -> None:
    if absent := [video for video in videos if video not in runs]:
        notes.append(
            f"Only {len(runs):,} of {len(videos):,} labelled videos are scored: "
            f"there is no run of {some(absent)}."
        )


def _rows_of(run: Run) -> Rows:
    rows = labelled_rows(run)
    if others := set(rows.video_ids.tolist()) - {run.manifest.video_id}:
        raise InputError(
            f"{run.folder / PREDICTIONS} has rows of {some(sorted(others))}, but {MANIFEST} says "
            f"that the video is {run.manifest.video_id}. Make the two agree."
        )
    return rows


def no_common_video(name: str, predicted: Collection[str], labelled: Collection[str]) -> InputError:
    return InputError(
        f"{name} has none of the labelled videos: it has {some(sorted(predicted))}, and the labels "
        f"name {some(sorted(labelled))}. A run's video id is its video's file name without the "
        "extension. Run asd detect on a labelled video, or give --videos."
    )


def covered(labels: Rows, runs: dict[str, Run], notes: list[str]) -> Rows:
    """The labels that the runs were asked to look at."""
    keep, videos, cut = np.zeros(len(labels), bool), rows_by(labels.video_ids), 0
    for video, run in runs.items():
        rows, options = videos[video], run.manifest.options
        times = _clock(run, labels.times[rows]).from_labels(labels.times[rows])
        inside = (times >= (options["start"] or -math.inf)) & (times < (options["end"] or math.inf))
        keep[rows], cut = inside, cut + int((~inside).sum())
    note_absent(videos, runs, notes)
    if not keep.any():
        folders = some(run.folder for run in runs.values())
        raise InputError(
            f"No label lies within the --start and --end of {folders}. "
            "Detect the labelled part, or the whole video."
        )
    if cut:
        notes.append(f"Left out {cut:,} labelled rows beyond the runs' --start and --end.")
    return labels.select(keep)


def on_runs_clock(labels: Rows, runs: dict[str, Run], notes: list[str]) -> Rows:
    """The labels, moved to meet detections in AVA films that were cut to their labelled part."""
    times, moved = labels.times.copy(), []
    for video, rows in rows_by(labels.video_ids).items() if runs else ():
        found, known = _clock(runs[video], times[rows]), runs[video].manifest.clock
        if found.labels != known.labels:
            times[rows] = found.from_labels(times[rows])
            moved.append(video)
    if moved:
        notes.append(f"Took {some(moved)} to be cut to AVA's labelled part, from second 900.")
    return replace(labels, times=times)


def _clock(run: Run, times: np.ndarray) -> Clock:
    # Detection without labels cannot know of a cut; with --end, the video's length is unknown.
    if "boxes" in run.manifest.inputs or run.manifest.options["end"]:
        return run.manifest.clock
    return Clock.of_labels(times, run.manifest.span[1])
