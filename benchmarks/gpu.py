"""Check a GPU's scores, voices and words against the CPU's, train on it, and time it.

It needs no ffmpeg, and exits with 1 if they disagree. With --rehearse, the CPU takes a GPU's
precision and batches.
"""

import argparse
import sys
import tempfile
import time
from contextlib import AbstractContextManager, nullcontext
from difflib import SequenceMatcher
from pathlib import Path
from unittest import mock

import av
import numpy as np
from common import ASD, heading, row, timed

import asdcli
from asdcli.media.sound import Soundtrack
from asdcli.media.sound_choice import find_sound
from asdcli.media.source import FileSource
from asdcli.media.video import probe
from asdcli.models.catalog import MODELS
from asdcli.models.voice import WINDOW, VoiceNetwork
from asdcli.runtime import devices
from asdcli.turns.words import read_words

TOLERANCE = 0.02


def repeated(video: Path, times: int, output: Path) -> Path:
    duration = probe(video).duration
    with av.open(video) as source, av.open(output, "w") as file:
        streams = (source.streams.video[0], source.streams.audio[0])
        copies = {stream: file.add_stream_from_template(stream) for stream in streams}
        for loop in range(times):
            source.seek(0)
            for packet in source.demux(streams):
                if packet.dts is not None and 0 <= packet.pts * packet.time_base < duration:
                    shift = round(loop * duration / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = copies[packet.stream]
                    file.mux(packet)
    return output


def as_gpu(rehearse: bool) -> AbstractContextManager:
    return mock.patch.object(devices, "is_gpu", lambda _: True) if rehearse else nullcontext()


def scores_agree(video: Path, device: str, rehearse: bool, folder: Path) -> bool:
    heading("Model", "Largest score difference, same boxes", "AP, own tracks, on CPU's decisions")
    worst = 0.0
    for model in MODELS:
        on_cpu = asdcli.Detector(model, device="cpu")
        first = on_cpu.detect(video, out=folder / "first").folder
        given = {"boxes": first / "predictions.csv", "body_boxes": first / "bodies.csv"}
        theirs = on_cpu.detect(video, out=folder / "cpu", **given).rows().scores
        with as_gpu(rehearse):
            detector = asdcli.Detector(model, device=device)
            ours = detector.detect(video, out=folder / "gpu", **given).rows().scores
            tracked = detector.detect(video, out=folder / "tracked")
        worst = max(worst, difference := np.abs(ours - theirs).max())
        row(model, f"{difference:.4f}", f"{asdcli.evaluate(given['boxes'], tracked).ap:.3f}")
    return worst <= TOLERANCE


def time_detection(long: Path, device: str, folder: Path) -> None:
    began, count = time.perf_counter(), sum(1 for _ in FileSource(probe(long), None).frames())
    print(f"\nDecoding alone gives {count / (time.perf_counter() - began):,.0f} frames/s")
    heading("Model", "Frames/s, loaded", "Frames/s, CLI with start-up", "CPU seconds")
    for model in MODELS:
        detector = asdcli.Detector(model, device=device)
        detector.detect(long, out=folder, end=10)
        began = time.perf_counter()
        made = detector.detect(long, out=folder).manifest
        loaded = made.frames / (time.perf_counter() - began)
        seconds, _ = timed(*ASD, "detect", long, "--model", model, "--device", device, cwd=folder)
        row(model, f"{loaded:,.0f}", f"{made.frames / seconds:,.0f}", made.timings)


def voices_agree(video: Path, device: str, rehearse: bool) -> bool:
    with Soundtrack(find_sound(probe(video))) as sound:
        windows = sound.read(0, 8 * WINDOW).reshape(8, WINDOW)
    on_cpu = VoiceNetwork()(windows)
    with as_gpu(rehearse):
        least = (VoiceNetwork(device=device)(windows) * on_cpu).sum(1).min()
    print(f"\nVoice vectors: the least similarity to the CPU's is {least:.4f}")
    return least > 1 - TOLERANCE


def train(video: Path, device: str, folder: Path) -> None:
    """Brief fine-tuning on two copies of different lengths. It raises an error if it diverges."""
    videos = [repeated(video, n, folder / f"{name}.mkv") for n, name in enumerate("ab", 1)]
    for model in ("bias", "flow"):
        began = time.perf_counter()
        asdcli.train(videos, weights=model, epochs=2, device=device, out=folder / f"train-{model}")
        print(f"Fine-tuning {model} for two epochs took {time.perf_counter() - began:.0f} s")


def words_agree(video: Path, device: str, folder: Path) -> bool:
    run, found = asdcli.detect(video, out=folder / "words", device=device), []
    try:
        for own in ("cpu", device):
            began = time.perf_counter()
            asdcli.transcribe(run, whisper="base", device=own)
            found.append([word.text for word in read_words(run)])
    except asdcli.AsdError as error:
        print(f"Transcription could not be checked: {error}")
        return False
    alike = SequenceMatcher(None, *found).ratio()
    print(
        f"Transcribing took {time.perf_counter() - began:.1f} s, and {alike:.0%} is as on the CPU"
    )
    return alike > 0.85  # the CPU computes in 8 bits


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("video", type=Path)
parser.add_argument("--device", default="cuda")
parser.add_argument("--minutes", type=float, default=2, help="of the looped video that is timed")
parser.add_argument("--rehearse", action="store_true")
asked = parser.parse_args()
try:
    device = devices.find_device("cpu" if asked.rehearse else asked.device)
except asdcli.AsdError as error:
    sys.exit(f"{error} Without a GPU, pass --rehearse.")
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    right = scores_agree(asked.video, str(device), asked.rehearse, folder)
    right &= voices_agree(asked.video, str(device), asked.rehearse)
    train(asked.video, str(device), folder)
    right &= words_agree(asked.video, str(device), folder)
    if not asked.rehearse:
        times = max(round(60 * asked.minutes / probe(asked.video).duration), 1)
        long = repeated(asked.video, times, folder / "long.mkv")
        time_detection(long, str(device), folder)
sys.exit(0 if right else "A check above failed, or could not be run.")
