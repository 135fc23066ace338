"""Long videos and many videos: memory, time, drift, and the same results however they are run.

python benchmarks/scale.py CONVERSATION.mp4
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import ASD, ffmpeg, heading, row, timed

from asdcli import find_run


def long_videos(source: Path, folder: Path) -> None:
    # 600 frames at 29.97 fps, with uncompressed sound of exactly that length, loop without a seam.
    unit = folder / "unit.mov"
    picture = ("-vf", "scale=640:360,fps=30000/1001", "-bf", 0, "-preset", "veryfast")
    ffmpeg("-i", source, *picture, "-t", 20.02, "-ar", 48000, "-ac", 1, "-c:a", "pcm_s16le", unit)
    heading(
        "Length", "Seconds", "Peak MB", "Last loop's decisions equal to the second's", "Lag, frames"
    )
    for loops in (18, 180):
        video = folder / f"{loops}.mov"
        ffmpeg("-stream_loop", loops - 1, "-i", unit, "-c", "copy", video)
        seconds, peak = timed(*ASD, "detect", video, "--device", "cpu", cwd=folder)
        rows = find_run(folder / "asd-out").rows()
        talk = np.zeros((loops * 600, 3))
        seat = np.digitize(rows.boxes[:, 0], (0.45, 0.67))
        talk[np.round(rows.times * 30000 / 1001).astype(int), seat] = rows.scores
        early, late = talk[600:1200], talk[-600:]
        lag = min(range(-10, 11), key=lambda n: np.abs(np.roll(late, n, 0) - early).mean())
        same = ((early > 0.5) == (late > 0.5)).mean()
        row(f"{loops / 3:.0f} min", f"{seconds:.0f}", f"{peak:.0f}", f"{same:.1%}", lag)


def many_videos(source: Path, folder: Path) -> None:
    (videos := folder / "videos").mkdir()
    small = folder / "small.mp4"
    ffmpeg("-i", source, "-vf", "scale=640:360", "-preset", "veryfast", small)
    for number in range(95):
        clip = videos / f"{number}.mp4"
        ffmpeg("-ss", number / 5, "-i", small, "-t", 1.5, "-preset", "ultrafast", clip)
    (videos / "empty.mp4").touch()
    (videos / "text.mp4").write_text("not a video")
    (videos / "headless.mp4").write_bytes(small.read_bytes()[:100_000])
    ffmpeg("-i", small, "-t", 1, "-an", videos / "mute.mp4")
    ffmpeg("-i", small, "-t", 1, "-vn", videos / "blind.mp4")
    heading("100 clips", "Seconds", "Done / skipped / failed", "Same as serially")
    results = []
    for out, flags in (
        ("serially", []),
        ("serially", []),
        ("jobs", ["--jobs", 2]),
        ("ray", ["--ray", "local"]),
    ):
        command = (*ASD, "detect", videos, "--device", "cpu", "--out", out, *flags)
        seconds, _ = timed(*command, cwd=folder, status=1)
        summary = json.loads((folder / out / "asd-summary.json").read_text())
        results.append(
            [path.read_text() for path in sorted((folder / out).glob("*/predictions.csv"))]
        )
        counts = " / ".join(str(summary[key]) for key in ("done", "skipped", "failed"))
        name = "again" if len(results) == 2 else " ".join(map(str, flags)) or out
        row(name, f"{seconds:.1f}", counts, results[-1] == results[0])


with tempfile.TemporaryDirectory() as name:
    long_videos(Path(sys.argv[1]), Path(name))
    many_videos(Path(sys.argv[1]), Path(name))
