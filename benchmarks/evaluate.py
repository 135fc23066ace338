"""Time `asd evaluate` on made-up files the size of AVA's validation set, start-up included.

python benchmarks/evaluate.py [ROWS...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from asdcli.core.records import Rows
from asdcli.formats.ava import write_rows

TRACK, VIDEOS, FACES = 100, 33, 2


def write_files(folder: Path, count: int) -> None:
    """Labels, shuffled predictions on their boxes, and detections that are a little off."""
    random = np.random.default_rng(0)
    track, step = np.divmod(np.arange(count), TRACK)
    video, place = track % VIDEOS, track // VIDEOS
    tracks = range(track[-1] + 1)
    video_ids = np.array([f"-video{number:05}" for number in range(VIDEOS)], dtype=object)
    entity_ids = np.array([f"{video_ids[n % VIDEOS]}_0900_0960:{n}" for n in tracks], dtype=object)
    corners = random.uniform(0, 0.2, (count, 2)) + (place % FACES / FACES)[:, None]
    speaking = random.random(count) < 0.25
    labels = Rows(
        video_ids=video_ids[video],
        times=(900 + (place // FACES * TRACK + step) / 25).round(2),
        boxes=np.c_[corners, corners + 0.2].round(6),
        labels=speaking.astype(np.int8),
        entity_ids=entity_ids[track],
        scores=np.full(count, np.nan),
    )
    scored = replace(labels, scores=random.normal(2 * speaking - 1.0), labels=np.ones(count, int))
    write_rows(folder / "labels.csv", labels)
    write_rows(folder / "given.csv", scored.select(random.permutation(count)))
    write_rows(folder / "detected.csv", replace(scored, boxes=(scored.boxes + 0.01).round(6)))


def measure(labels: Path, predictions: Path) -> str:
    command = ["-m", "asdcli", "evaluate", "--gt", labels, "--pred", predictions, "--json"]
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        result = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    return (
        f"{result['rows']:>9,} rows  {result['protocol']:<10}  AP {result['ap']:.4f}  "
        f"{time.perf_counter() - start:5.2f} s  {usage.ru_utime + usage.ru_stime:5.2f} s of CPU  "
        f"{usage.ru_maxrss / 1024:4.0f} MB"
    )


def main() -> None:
    for count in map(int, sys.argv[1:] or (80_000, 800_000)):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            # Elsewhere, because a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_files, folder, count).result()
            for predictions in ("given.csv", "detected.csv"):
                print(measure(folder / "labels.csv", folder / predictions))


if __name__ == "__main__":
    main()
