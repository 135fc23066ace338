"""Time training from a teacher on the CPU: two epochs, with and without preparing the videos.

python benchmarks/train.py VIDEO_FOLDER
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from common import ASD, heading, row, timed

from asdcli.media.listing import list_videos
from asdcli.media.video import probe

videos = Path(sys.argv[1]).resolve()
seconds = sum(probe(video).duration for video in list_videos([videos]))
heading(f"Two epochs on {seconds:.0f} s", "CLI, preparing too, s", "Python, cached, s", "Peak MB")
for model in ("bias", "flow"):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        whole, peak = timed(
            *ASD, "train", videos, "--model", model, "--epochs", 2, "--device", "cpu"
        )
        options = {"model": model, "epochs": 2, "device": "cpu", "out": "again"}
        call = f"asdcli.train([{str(videos)!r}], cache='asd-train/cache', **{options})"
        cached, _ = timed(sys.executable, "-c", f"import asdcli; {call}")
    row(f"`asd train --model {model}`", f"{whole:.0f}", f"{cached:.0f}", f"{peak:.0f}")
