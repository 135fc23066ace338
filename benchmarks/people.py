"""Who spoke when: diarization, linking and clips on labelled video, and grouping at scale.

python benchmarks/people.py ../shared
"""

import csv
import sys
import tempfile
import time
import tracemalloc
from itertools import combinations
from pathlib import Path

import numpy as np
from common import heading, row

import asdcli
from asdcli.core import spans
from asdcli.core.geometry import iou
from asdcli.core.records import ScoredTrack
from asdcli.formats.ava import read_rows
from asdcli.formats.rttm import read_rttm
from asdcli.formats.tracks import to_tracks
from asdcli.people import load_people
from asdcli.people.linking import link, unit
from asdcli.people.voices import Voices


def linking(run: asdcli.Run, labels: Path) -> float:
    """F1 over pairs of labelled faces. A face that was not found is linked to none."""
    size, people, truth, found = (
        [run.manifest.width, run.manifest.height] * 2,
        load_people(run),
        [],
        [],
    )
    for number, face in enumerate(csv.DictReader(labels.read_text().splitlines())):
        at, box = float(face["time"]), np.array([float(face[k]) for k in ("x1", "y1", "x2", "y2")])
        overlaps = [
            (iou(track.at(np.array([at])).faces[0] / size, box), person.id)
            for person in people
            for track in person.tracks
            if track.times[0] <= at <= track.times[-1]
        ]
        truth.append(face["person"])
        found.append(max([(0.2, str(number)), *overlaps])[1])
    same, linked = (np.array([a == b for a, b in combinations(s, 2)]) for s in (truth, found))
    return 2 * (same & linked).sum() / (same.sum() + linked.sum())


def diarization(sets: Path, out: Path) -> None:
    heading("Video", "Flag", "Diarization error", "Linking F1", "People")
    for name, turns, recognize in (
        ("conversation", "turns.rttm", False),
        ("multicam", "multicam.rttm", False),
        ("multicam", "multicam.rttm", True),
    ):
        run = asdcli.detect(sets / name / f"{name}.mp4", out=out, recognize_faces=recognize)
        error, faces = (
            asdcli.evaluate(sets / name / turns, run).figures["der"],
            sets / name / "multicam-faces.csv",
        )
        linked = f"{linking(run, faces):.2f}" if faces.exists() else ""
        row(name, "`--recognize-faces`" * recognize, f"{error:.1%}", linked, len(load_people(run)))


def speakers(video: Path) -> list[np.ndarray]:
    """Each labelled speaker's turns."""
    if video.with_suffix(".rttm").exists():
        return list(map(spans.union, read_rttm(video.with_suffix(".rttm"))[video.stem].values()))
    own = video.with_suffix(".csv")
    rows = read_rows(own if own.exists() else video.with_name("labels.csv"))
    tracks = to_tracks(rows.select(rows.video_ids == video.stem), 1, 1)
    return [spans.union(spans.row_spans(track.times)[track.speaking]) for track in tracks]


def clips(sets: Path, out: Path) -> None:
    heading("Set", "Seconds of clips", "With another labelled speaker", "Offset that remains, s")
    detector = asdcli.Detector()
    for name in ("groups", "multicam", "two-up"):
        seconds, others, remaining = 0.0, 0.0, []
        for video in sorted((sets / name).glob("*.mp4")):
            made, turns = asdcli.clips(detector.detect(video, out=out)), speakers(video)
            rows = csv.DictReader(made.manifest.read_text("utf-8-sig").splitlines())
            for clip, file in zip(rows, made.files, strict=True):
                span = np.array([[float(clip["start"]), float(clip["end"])]])
                spoken = sorted(spans.covered(span, own)[0] for own in turns)
                seconds, others = seconds + spans.total(span), others + sum(spoken[:-1])
                again = detector.detect(file, out=out / "clips", audio_offset=0).manifest
                remaining += [] if again.audio_offset is None else [abs(again.audio_offset)]
        within = f"{(np.array(remaining) < 0.041).sum()} of {len(remaining)} within a frame"
        row(name, f"{seconds:.0f}", f"{others / seconds:.1%}", within)


def grouping(count: int) -> None:
    """Made-up vectors of 50 people, in shots of 4.3 s. Every third is a reaction shot."""
    random, length = np.random.default_rng(0), 4.32
    looks, voices = unit(random.normal(size=(2, 50, 128)))
    shown, times = random.integers(50, size=count), np.arange(0.3, count * length, 0.6)
    heard = np.where(np.arange(count) % 3, shown, random.integers(50, size=count))
    tracks, rows, boxes = [], np.arange(108) / 25, np.zeros((108, 4))
    for n, speaks in enumerate(shown == heard):
        scores = np.full(108, 0.95 if speaks else 0.02)
        tracks.append(ScoredTrack(str(n), n * length + rows, boxes, boxes, scores, scores > 0.5))
    seen = unit(looks[shown] + random.normal(0, 0.04, (count, 128)))
    sounds = voices[heard[(times // length).astype(int)]]
    sounds = unit(sounds + random.normal(0, 0.08, sounds.shape)).astype(np.float16)

    def work() -> int:
        grouped = Voices(times, sounds, np.array([[0, count * length]]), tracks, 0.5)
        groups = link(tracks, {str(n): v for n, v in enumerate(seen)}, None, grouped.of_tracks())
        return len(grouped.speakers([[tracks[int(id)] for id in own] for own in groups]))

    began, people = time.perf_counter(), work()
    seconds = time.perf_counter() - began
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    row(f"{count:,}", f"{count * length / 3600:.1f}", f"{seconds:.1f}", f"{peak:.0f}", people)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        diarization(Path(sys.argv[1], "eval"), Path(scratch))
        clips(Path(sys.argv[1], "eval"), Path(scratch))
    heading("Tracks", "Hours", "Seconds", "Peak MB", "People found, of 50")
    grouping(2000)
    grouping(20_000)
