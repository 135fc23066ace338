"""Time the commands other than detection, from the command line and from Python.

python benchmarks/commands.py VIDEO
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from common import ASD, decoding, heading, looped, row, timed

LABELS = "labels.csv"
COMMANDS = {
    "--help": "",
    "models": "",
    f"evaluate --gt {LABELS}": f"evaluate('{LABELS}')",
    "export --format eaf -o turns.eaf --force": "export(format='eaf')",
    "import turns.eaf": "import_turns('turns.eaf')",
    "transcribe --from words.srt": "transcribe(source='words.srt')",
    "people": "",
    "explain": "explain()",
    "render": "render()",
    "render --heatmaps": "render(heatmaps=True)",
    "reframe": "reframe()",
    "clips": "clips()",
}


def measure(video: Path) -> list[tuple[str, str]]:
    """For each command, its times and its peak memory."""
    timed(*ASD, "detect", video, "--device", "cpu")
    Path(LABELS).write_bytes(Path("asd-out", video.stem, "predictions.csv").read_bytes())
    Path("words.srt").write_text("1\n00:00:01,000 --> 00:00:03,000\nHello\n")
    base, cells = decoding(video), []
    for command, call in COMMANDS.items():
        seconds, peak = timed(*ASD, *command.split())
        times = f"{seconds:.2f} s, {seconds / base:.1f} x"
        if call:
            times += f" / {timed(sys.executable, '-c', f'import asdcli; asdcli.{call}')[0]:.2f} s"
        cells.append((times, f"{peak:.0f}"))
    return cells


source = Path(sys.argv[1]).resolve()
with tempfile.TemporaryDirectory() as folder, chdir(folder):
    short, long = measure(source), measure(looped(source, 60, Path("long.mp4")))
heading("Command", "As given: CLI / Python", "Peak MB", "1 min: CLI / Python", "Peak MB")
for command, first, second in zip(COMMANDS, short, long, strict=True):
    row(f"`asd {command.partition(' -o ')[0]}`", *first, *second)
