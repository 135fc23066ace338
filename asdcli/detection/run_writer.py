"""Writing the files of a run folder from a video's results."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path

import numpy as np

from asdcli.core import spans
from asdcli.core.clock import Offsets
from asdcli.core.errors import InputError
from asdcli.core.records import ScoredTrack
from asdcli.detection.results import Results
from asdcli.detection.tracking.given import entity_of
from asdcli.formats.ava import write_rows
from asdcli.formats.given import GivenBoxes
from asdcli.formats.series import write_series
from asdcli.formats.tracks import to_rows
from asdcli.people import load_people
from asdcli.people.heard import write_heard
from asdcli.people.roster import Entry, write_entries
from asdcli.people.voices import Speaker
from asdcli.runs.run import BODIES, OFFSETS, POSES, PREDICTIONS, SYNC, Manifest, Run
from asdcli.turns.speech import write_voice

_SYNC_STEP = 0.2  # seconds between the rows of sync.csv


def write_run(
    manifest: Manifest,
    results: Results,
    tracks: list[ScoredTrack],
    speakers: list[Speaker],
    offsets: Offsets,
    given: GivenBoxes | None,
    folder: Path,
) -> None:
    if given:
        faces, bodies = given.scored(tracks)
    else:
        size = manifest.width, manifest.height
        faces, bodies = (to_rows(tracks, manifest.video_id, *size, body) for body in (False, True))
    write_rows(folder / PREDICTIONS, faces)
    write_rows(folder / BODIES, bodies)
    write_voice(folder, spans.intersect(offsets.seen(results.voice), [manifest.span]))
    _write_people(folder, manifest, speakers)
    if len(set(offsets.extremes())) > 1:  # else run.json says it all
        offsets.write(folder / OFFSETS)

    to_labels = manifest.clock.to_labels

    def series(file: str, column: str, values: Iterable[tuple[str, float, float]]) -> None:
        rows = ((entity_of(id), to_labels(time), value) for id, time, value in values)
        write_series(folder / file, column, rows)

    series(POSES, "yaw", ((pose.track_id, pose.time, pose.yaw) for pose in results.poses))
    if own := list(_synchrony(results)):
        series(SYNC, "sync", own)
    try:
        load_people(Run(folder, manifest))  # as every later command will
    except InputError as error:
        raise InputError(
            f"{manifest.source} gave results that cannot be read back, so no run was written "
            f"({error}) Save the video again as MP4, and please report this."
        ) from error


def _write_people(folder: Path, manifest: Manifest, speakers: list[Speaker]) -> None:
    entries, heard = [], dict[str, np.ndarray]()
    for number, speaker in enumerate(speakers, 1):
        ids = [track.id for track in speaker.tracks]
        entry = Entry(f"P{number}", None, ids, picture=speaker.picture)
        own = speaker.heard.copy()
        own[:, :2] = own[:, :2].clip(*manifest.span)
        if len(own := own[spans.lengths(own) > 0]):
            entry.voices.append(f"{manifest.video_id}:voice:{len(heard)}")
            heard[entry.voices[0]] = own
        entries += [entry] if ids or entry.voices else []
    write_entries(folder, entries)
    write_heard(folder, heard)


def _synchrony(results: Results) -> Iterator[tuple[str, float, float]]:
    """Track ids, times, and the chance that the voice is that track's, if the model can tell."""
    for track in results.tracks:
        if "own" in results.outputs[track.id].values:
            times = np.arange(track.times[0], track.times[-1] + 1e-6, _SYNC_STEP)
            chances = results.logits(track.id, times)["own"].sigmoid()
            yield from zip(repeat(track.id), times.tolist(), chances.tolist())
