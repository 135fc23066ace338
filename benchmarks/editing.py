"""Measure reframing and the exports, start-up included. Needs ffmpeg for the comparison.

python benchmarks/editing.py ../shared [MODEL]
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from asdcli import detect
from asdcli.core.records import SPEAKING_AUDIBLE
from asdcli.formats.ava import read_rows, write_rows
from asdcli.formats.tracks import to_rows
from asdcli.outputs.editing.reframing import reframe
from asdcli.outputs.review.session import Session
from asdcli.people import load_people
from asdcli.people.roster import Entry, write_entries
from asdcli.runs.run import BODIES, MANIFEST, PREDICTIONS, Run
from asdcli.turns.speech import load_voice, write_voice

ASD = (sys.executable, "-m", "asdcli")


def seconds(*command: object) -> float:
    """The better of two."""
    times = []
    for _ in range(2):
        began = time.perf_counter()
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return min(times)


def framing(run: Run, labels: Path) -> str:
    views, rows = reframe(run, plan_only=True).plan.views, read_rows(labels)
    rows = rows.select(rows.labels == SPEAKING_AUDIBLE)
    times, counts = np.unique(rows.times, return_counts=True)
    rows = rows.select(np.isin(rows.times, times[counts == 1]))
    faces = rows.boxes * ([run.manifest.width, run.manifest.height] * 2)
    shown = []
    for moment, face in zip(rows.times, faces, strict=True):
        view = next(view for view in reversed(views) if view.start <= moment + 1e-4)
        boxes = [pane.box(moment) for pane in view.panes]
        shown.append(any((b[:2] <= face[:2]).all() and (b[2:] >= face[2:]).all() for b in boxes))
    return (
        f"the lone speaker's face is wholly in frame for {np.mean(shown):.1%} of their time; "
        f"{len(views)} views, the shortest {min(view.end - view.start for view in views):.2f} s"
    )


def repeated(run: Run, folder: Path, length: float = 3600, casts: int = 1) -> Run:
    """The run again and again, as if its video were that long and had so many sets of people."""
    manifest, people = run.manifest, load_people(run)
    starts = np.arange(0, length, manifest.span[1])
    groups = [
        [
            replace(track, id=f"{track.id}.{number}", times=track.times + start)
            for number, start in enumerate(starts)
            for track in person.tracks
        ]
        for person in people
        if person.tracks
    ]
    groups = [group[number::casts] for group in groups for number in range(casts)]
    tracks = [track for group in groups for track in group]
    for name in (PREDICTIONS, BODIES):
        size = manifest.width, manifest.height
        write_rows(folder / name, to_rows(tracks, manifest.video_id, *size, name == BODIES))
    ids = ([track.id for track in group] for group in groups)
    write_entries(folder, [Entry(f"P{n}", None, own) for n, own in enumerate(ids, 1)])
    write_voice(folder, starts[:, None, None] + load_voice(run))
    shots = (starts[:, None] + manifest.shots).ravel().tolist()
    longer = replace(manifest, span=(0, starts[-1] + manifest.span[1]), shots=shots, files={})
    (folder / MANIFEST).write_text(longer.to_json())
    return Run.open(folder)


def reviewing(run: Run) -> str:
    began, session = time.perf_counter(), Session(run)
    state, opened = session.state(), time.perf_counter()
    marks = [{"person": "P1", "speaking": [[100, 101]]}]
    session.change({"action": "mark", "marks": marks, "version": state["version"]})
    return (
        f"reviewing two hours with {len(state['lanes']) - 1} people: "
        f"{opened - began:.1f} s to open, "
        f"{time.perf_counter() - opened:.2f} s to save a change"
    )


def main(shared: Path, model: str | None) -> None:
    video = shared / "eval" / "conversation" / "conversation.mp4"
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        run = detect(video, model, out=out)
        print(framing(run, video.with_name("labels.csv")))
        ours = seconds(*ASD, "reframe", run.folder)
        settings = "-c:v", "libx264", "-preset", "veryfast", "-crf", "20"  # as asd encodes
        plain = seconds("ffmpeg", "-y", "-i", video, *settings, out / "plain.mp4")
        print(f"reframe {ours:.2f} s, plain re-encode {plain:.2f} s: {ours / plain:.2f} times")
        hour = repeated(run, out / "hour")
        print(f"an hour-long run of {len(hour.rows()):,} rows:")
        for format in ("turns", "rttm", "eaf", "textgrid", "vtt", "json", "otio", "ava"):
            print(f"  {format}: {seconds(*ASD, 'export', hour.folder, '--format', format):.2f} s")
        print(reviewing(repeated(run, out / "two-hours", 7200, 7)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else None)
