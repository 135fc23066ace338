"""Time `asd render` against a plain re-encode with the same settings, start-up included.

python benchmarks/render.py VIDEO [ROUNDS]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

ASD = ("-m", "asdcli")
REENCODE = """
import sys
from pathlib import Path
from asdcli.media.encoder import QUICK, VideoWriter
from asdcli.media.sound_choice import find_sound
from asdcli.media.video import probe, read_frames

info = probe(Path(sys.argv[1]))
size = info.width, info.height
with VideoWriter(Path("copy.mp4"), info, size, find_sound(info), 0, QUICK) as writer:
    for frame in read_frames(info):
        writer.write(frame.time, frame.y, frame.u, frame.v)
"""


def measure(arguments: tuple[str, ...], folder: str) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak megabytes."""
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, **quiet) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(messages)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, megabytes


def main(video: Path, rounds: int) -> None:
    commands = {
        "re-encode": ("-c", REENCODE, str(video)),
        "`asd render`": (*ASD, "render"),
        "`asd render --heatmaps`": (*ASD, "render", "--heatmaps"),
    }
    with tempfile.TemporaryDirectory() as folder:
        measure((*ASD, "detect", str(video)), folder)
        # In turns, so that a busy moment does not fall on one command alone.
        runs = [[measure(command, folder) for command in commands.values()] for _ in range(rounds)]
    medians = [list(map(median, zip(*own, strict=True))) for own in zip(*runs, strict=True)]
    print("| Command | Seconds | Multiple | CPU multiple | Peak MB |\n|---|---|---|---|---|")
    for name, (seconds, cpu, megabytes) in zip(commands, medians, strict=True):
        multiples = f"{seconds / medians[0][0]:.2f} | {cpu / medians[0][1]:.2f}"
        print(f"| {name} | {seconds:.1f} | {multiples} | {megabytes:.0f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 3)
