"""Live input: delay and accuracy at each latency, the load on the CPU, and memory over an hour.

python benchmarks/live.py EVAL_FOLDER [delay] [load] [memory]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
from common import ASD, ffmpeg, heading, row

import asdcli

_START = 6.0  # seconds for which the command may load its networks before the stream begins


def feed(video: Path, process: subprocess.Popen) -> list[float]:
    """Pipe the video at its own pace, and return when each frame was sent."""
    time.sleep(_START)
    sent, options = [], {"flush_packets": "1", "max_interleave_delta": "1"}
    with (
        av.open(video) as source,
        process.stdin,
        av.open(process.stdin, "w", "nut", options) as pipe,
    ):
        copies = {stream: pipe.add_stream_from_template(stream) for stream in source.streams}
        began = time.monotonic()
        for packet in (packet for packet in source.demux() if packet.size):
            time.sleep(max(began + packet.pts * packet.time_base - time.monotonic(), 0))
            sent += [time.monotonic()] * (packet.stream.type == "video")
            packet.stream = copies[packet.stream]
            pipe.mux(packet)
    return sent


def played(video: Path, latency: float) -> tuple[list[dict], np.ndarray, float]:
    """The answers, each frame's delay, and the cores in use while it played."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:
        # As a camera would send it: in order, with no frame waiting for a later one.
        ffmpeg(
            "-i",
            video,
            "-tune",
            "zerolatency",
            "-preset",
            "veryfast",
            "-crf",
            18,
            "-c:a",
            "pcm_s16le",
            copy := Path(folder, "a.nut"),
        )
        command = [*ASD, "live", "-", "--latency", str(latency), "--device", "cpu"]
        with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            feeding, answers, used = thread.submit(feed, copy, process), [], []
            for line in os.fdopen(process.stdout.fileno(), closefd=False):
                answers.append(json.loads(line) | {"came": time.monotonic()})
                ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
                used.append(sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"))
    sent = np.array(feeding.result())
    delays, fps = np.full(len(sent), np.inf), (len(sent) - 1) / answers[-1]["time"]
    for answer in answers:
        frame = round(answer["time"] * fps)
        delays[frame] = answer["came"] - sent[frame]
    return answers, delays, (used[-1] - used[0]) / (answers[-1]["came"] - answers[0]["came"])


def rows(name: str, answers: list[dict]) -> Iterator[str]:
    for answer in answers:
        for face in answer["people"]:
            label = "SPEAKING_AUDIBLE" if face["speaking"] else "NOT_SPEAKING"
            cells = name, answer["time"], *face["box"], label, f"{name}:{face['id']}", face["score"]
            yield ",".join(map(str, cells)) + "\n"


def delay(sets: Path, out: Path) -> None:
    heading("`--latency`", "Answered within it", "Median delay, s", "AP", "F1")
    videos, detector = sorted((sets / "groups").glob("*.mp4")), asdcli.Detector()
    for latency in (0.6, 1.0, 2.0):
        found = {video.stem: played(video, latency) for video in videos}
        (out / "live.csv").write_text("".join(r for n in found for r in rows(n, found[n][0])))
        delays = np.concatenate([own[1] for own in found.values()])
        figures = asdcli.evaluate(sets / "groups", out / "live.csv").figures
        timing = f"{(delays <= latency).mean():.1%}", f"{np.median(delays):.2f}"
        row(latency, *timing, f"{figures['ap']:.3f}", f"{figures['f1']:.3f}")
    for video in videos:
        detector.detect(video, out=out / "runs")
    figures = asdcli.evaluate(sets / "groups", out / "runs").figures
    row("`asd detect`", "", "", f"{figures['ap']:.3f}", f"{figures['f1']:.3f}")


def load(sets: Path, _: Path) -> None:
    cores = played(sets / "conversation" / "conversation.mp4", 1.0)[2]
    print(f"\n720p with three faces uses {cores:.2f} cores.")


def memory(sets: Path, out: Path) -> None:
    """On a small picture of one person, since it is the time that passes which matters."""
    picture = "-vf", "crop=560:420:60:60,scale=320:240", "-c:a", "aac", "-ar", 16000
    ffmpeg("-i", sets / "conversation" / "conversation.mp4", *picture, unit := out / "unit.mp4")
    loop = ["ffmpeg", "-v", "error", "-stream_loop", "-1", "-i", unit, "-t", "3610", "-c", "copy"]
    marks = [300, 3600]
    with (
        subprocess.Popen([*loop, "-f", "mpegts", "-"], stdout=subprocess.PIPE) as source,
        subprocess.Popen(
            [*ASD, "live", "-"], stdin=source.stdout, stdout=subprocess.PIPE
        ) as process,
    ):
        for line in process.stdout:
            if marks and json.loads(line)["time"] >= marks[0]:
                pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
                print(f"{pages * os.sysconf('SC_PAGE_SIZE') >> 20} MB after {marks.pop(0)} s")


with tempfile.TemporaryDirectory() as scratch:
    for part in (delay, load, memory):
        if part.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            part(Path(sys.argv[1]), Path(scratch))
