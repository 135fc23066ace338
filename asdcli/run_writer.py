"""Writing the files of a run folder from a video's results."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path

import numpy as np

from asdcli import spans
from asdcli.analysis import Analysis
from asdcli.errors import InputError
from asdcli.formats.ava import write_rows
from asdcli.formats.given import GivenBoxes
from asdcli.formats.series import write_series
from asdcli.formats.tracks import to_rows
from asdcli.offsets import Offsets
from asdcli.people import link, load_people, write_people
from asdcli.people.looks import summed
from asdcli.records import ScoredTrack
from asdcli.runs import BODIES, OFFSETS, POSES, PREDICTIONS, SYNC, Manifest, Run
from asdcli.tracking.given import entity_of, rejoined
from asdcli.turns.heard import write_voice

_SYNC_STEP = 0.2  # seconds between the rows of sync.csv


def write_run(
    manifest: Manifest,
    analysis: Analysis,
    tracks: list[ScoredTrack],
    offsets: Offsets,
    given: GivenBoxes | None,
    folder: Path,
) -> None:
    if given:
        faces, bodies = given.scored(tracks := rejoined(tracks))
    else:
        size = manifest.width, manifest.height
        faces, bodies = (to_rows(tracks, manifest.video_id, *size, body) for body in (False, True))
    write_rows(folder / PREDICTIONS, faces)
    write_rows(folder / BODIES, bodies)
    write_voice(folder, spans.intersect(offsets.seen(analysis.voice), [manifest.span]))
    write_people(folder, link(summed(analysis.looks), tracks, manifest.options["people"]))
    if len(set(offsets.extremes())) > 1:  # else run.json says it all
        offsets.write(folder / OFFSETS)

    def series(file: str, column: str, values: Iterable[tuple[str, float, float]]) -> None:
        rows = ((entity_of(id), time + manifest.clock_offset, value) for id, time, value in values)
        write_series(folder / file, column, rows)

    series(POSES, "yaw", ((pose.track_id, pose.time, pose.yaw) for pose in analysis.poses))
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
        if "own" in analysis.outputs[track.id].values:
            times = np.arange(track.times[0], track.times[-1] + 1e-6, _SYNC_STEP)
            chances = analysis.probability(track.id, "own", times)
            yield from zip(repeat(track.id), times.tolist(), chances.tolist())
