"""Time detection on the CPU with every model, as multiples of decoding alone in the same run.

python benchmarks/speed.py EVAL_FOLDER
"""

import json
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest import mock

import torch
from common import ASD, decoding, ffmpeg, heading, looped, row, timed

MODELS = ("bias", "lr-asd", "flow")
STAGES = ("other", "tracking", "cropping", "scoring")
ENCODE = ("-c:v", "libx264", "-preset", "veryfast", "-c:a", "copy")
# Filters for the conversation clip, whose three people sit left, centre and right.
_TEN = (
    "split=4[a][b][c][d];[d]crop=440:720:140:0,pad=1280:720[e];"
    "[a][b][c][e]xstack=4:layout=0_0|w0_0|0_h0|w0_h0,scale=1280:720"
)
VARIANTS = {
    "360p": ("-vf", "scale=640:360"),
    "4K": ("-vf", "scale=3840:2160"),
    "50 frames a second": ("-vf", "fps=50"),
    "10 faces": ("-filter_complex", _TEN),
}

API = """
import sys, time, asdcli
detector = asdcli.Detector(sys.argv[2], device="cpu")
began = time.perf_counter()
detector.detect(sys.argv[1], out="python")
open("seconds", "w").write(str(time.perf_counter() - began))
"""
# As on a CPU with neither AVX-512 nor bfloat16. The decoder, like the baseline, is left as it is.
OLDER = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
FLOAT32 = "import torch; torch.cpu.get_capabilities = dict\n"
CLI = "from asdcli.cli.app import main; main()"


def detection(name: str, video: Path, models: tuple[str, ...], first: str = "") -> None:
    """`first` is code to run before each detection."""
    base = decoding(video)
    asd = (sys.executable, "-c", first + CLI) if first else ASD
    for model in models:
        python = stages = ""
        if model == "plain":
            seconds, peak = timed(sys.executable, Path(__file__).with_name("plain.py"), video)
        else:
            seconds, peak = timed(*asd, "detect", video, "--model", model, "--device", "cpu")
            spent = json.loads(Path("asd-out", video.stem, "run.json").read_text())["timings"]
            stages = " / ".join(f"{spent[f'{stage}_cpu']:.1f}" for stage in STAGES)
        if model == MODELS[0]:  # the others add nothing to what this says about Python
            cold, _ = timed(sys.executable, "-c", first + API, video, model)
            python = f"{cold / base:.1f} / {float(Path('seconds').read_text()) / base:.1f}"
        times = f"{base:.2f}", f"{seconds:.1f}", f"{seconds / base:.1f}"
        row(name, model, *times, python, stages, f"{peak:.0f}")


def main(sets: Path) -> None:
    source = sets / "conversation" / "conversation.mp4"
    heading(
        *("Input", "Model", "Decoding, s", "CLI, s", "CLI, x", "Python cold / loaded, x"),
        *("CPU s: decode / track / crop / score", "Peak MB"),
    )
    detection("24 s", source, (*MODELS, "plain"))
    detection("4 min", long := looped(source, 240, Path("4-minutes.mp4")), MODELS)
    if torch.backends.cpu.get_cpu_capability() != "AVX2":
        with mock.patch.dict(os.environ, OLDER):
            detection("4 min, AVX2 and float32", long, MODELS, FLOAT32)
    edited = looped(sets / "multicam" / "multicam.mp4", 240, Path("edited.mp4"))
    detection("edited, 4 min", edited, MODELS[:1])
    for number, (label, filters) in enumerate(VARIANTS.items()):
        ffmpeg("-i", source, *filters, *ENCODE, video := Path(f"{number}.mp4"))
        detection(f"{label}, 24 s", video, MODELS[:1])
    for video in sorted((sets / "wild").glob("*.*")):
        detection(video.stem, video, MODELS[:1])


sets = Path(sys.argv[1]).resolve()
with tempfile.TemporaryDirectory() as folder, chdir(folder):
    main(sets)
