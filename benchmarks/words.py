"""Transcription: word error, whose the words are, and speed beside the same model called plainly.

python benchmarks/words.py ../shared
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import ASD, ffmpeg, heading, row, timed
from scipy.optimize import linear_sum_assignment

import asdcli
from asdcli.core import spans
from asdcli.formats.rttm import read_rttm
from asdcli.turns.timeline import load_timeline
from asdcli.turns.words import find_cues, read_words

SAMPLE = Path(__file__).parent.parent / "tests" / "sample" / "sample.mp4"
SAID = (
    "Maybe we both look calm, but I am speaking now. Probably. Now my mouth moves, and you must be "
    "patient. Who will mark both of our boxes by name? A simple program, from my old laptop."
)
# GRID's file names spell their sentences.
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
GRID = ("bin lay place set", "blue green red white", "at by in with", "again now please soon")
PLAIN = """
import sys, transformers
from pathlib import Path
from asdcli.media.sound import Soundtrack
from asdcli.media.sound_choice import find_sound
from asdcli.media.video import probe

with Soundtrack(find_sound(info := probe(Path(sys.argv[1])))) as sound:
    samples = sound.read(0, int(16000 * info.duration))[0]
transformers.pipeline("automatic-speech-recognition", "openai/whisper-base")(
    samples, return_timestamps="word", generate_kwargs={"num_beams": 1}
)
"""


def grid_text(name: str) -> str:
    first, colour, place, last = (
        next(word for word in words.split() if word[0] == letter)
        for words, letter in zip(GRID, name[:3] + name[5], strict=True)
    )
    return f"{first} {colour} {place} {name[3]} {name[4].replace('z', '0')} {last}"


def word_error(run: asdcli.Run, known: str) -> float:
    heard = "".join(word.text for word in read_words(run))
    said, found = (
        [
            DIGITS[int(word)] if word.isdigit() else word
            for word in re.findall(r"[a-z]+|\d", text.lower())
        ]
        for text in (known, heard)
    )
    costs = list(range(len(found) + 1))
    for count, word in enumerate(said, 1):
        before, costs = costs, [count]
        for n, other in enumerate(found):
            costs.append(min(before[n] + (word != other), before[n + 1] + 1, costs[n] + 1))
    return costs[-1] / len(said)


def rightly_given(run: asdcli.Run, labels: Path) -> float:
    """Of the words whose middle lies in just one labelled speaker's turn."""
    turns = list(map(spans.union, read_rttm(labels)[run.manifest.video_id].values()))
    cues = find_cues(load_timeline(run))
    ids = sorted({cue.id for cue in cues})
    counts = np.zeros((len(ids), len(turns)))
    for cue in cues:
        middles = np.mean([word[:2] for word in cue.words], 1)
        inside = np.array([spans.depth(own, middles) > 0 for own in turns])
        counts[ids.index(cue.id)] += inside[:, inside.sum(0) == 1].sum(1)
    named = counts[[id != "unknown" for id in ids]]
    return named[linear_sum_assignment(named, maximize=True)].sum() / counts.sum()


def main(shared: Path, out: Path) -> None:
    clips = [v for v in sorted((shared / "corpus/grid").glob("*.mp4")) if len(v.stem) == 6][:16]
    (out / "list").write_text("".join(f"file '{clip.resolve()}'\n" for clip in clips))
    ffmpeg("-f", "concat", "-safe", 0, "-i", out / "list", "-c:v", "copy", out / "grid.mp4")
    tune = "aevalsrc='sin(2*PI*t*220*pow(2,mod(7*floor(4*t),12)/12))*exp(-3*mod(4*t,1))*lt(t,8)'"
    ffmpeg(
        "-i",
        SAMPLE,
        "-f",
        "lavfi",
        "-i",
        tune,
        "-map",
        "0:v",
        "-map",
        1,
        "-t",
        13,
        "-c:v",
        "copy",
        out / "music.mp4",
    )
    edited, detector = shared / "eval/multicam/multicam.mp4", asdcli.Detector()
    videos = SAMPLE, out / "grid.mp4", out / "music.mp4", edited
    sample, grid, music, multicam = runs = [detector.detect(video, out=out) for video in videos]
    heading(
        "Whisper",
        "Word error: sample",
        "GRID",
        "Words in music and silence",
        "multicam: to the right speaker",
        "Times real time",
    )
    for size in ("base", "small"):
        for run in runs[:-1]:
            asdcli.transcribe(run, whisper=size)
        seconds, _ = timed(*ASD, "transcribe", multicam.folder, "--whisper", size)
        errors = (
            word_error(sample, SAID),
            word_error(grid, " ".join(grid_text(c.stem) for c in clips)),
        )
        right = rightly_given(multicam, edited.with_suffix(".rttm"))
        speed = multicam.manifest.span[1] / seconds
        row(
            size,
            *(f"{e:.1%}" for e in errors),
            len(read_words(music)),
            f"{right:.1%}",
            f"{speed:.1f}",
        )
    seconds, _ = timed(sys.executable, "-c", PLAIN, edited)
    row("base, in transformers", "", "", "", "", f"{multicam.manifest.span[1] / seconds:.1f}")


with tempfile.TemporaryDirectory() as scratch:
    main(Path(sys.argv[1]), Path(scratch))
