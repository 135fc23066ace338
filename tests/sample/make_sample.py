"""Make sample.mp4 and labels.csv: two portraits that take turns to mouth synthetic speech.

pip install 'piper-tts[alignment]' scikit-image matplotlib huggingface_hub
python tests/sample/make_sample.py
"""

# ruff: noqa: RUF001 (the odd letters are phonemes)

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
import onnxruntime
import skimage.data
from huggingface_hub import hf_hub_download
from matplotlib.cbook import get_sample_data
from piper import PiperVoice, SynthesisConfig
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from asdcli.core.geometry import around, centres, sizes
from asdcli.core.records import LABELS

HERE = Path(__file__).parent
WIDTH, HEIGHT, FPS, RATE = 480, 540, 25, 22_050  # one person's half of the picture; Piper's rate
TICKS = 200  # mouth poses per second, before they are sampled at the frame rate
LEAD = 0.03  # seconds by which lips move before their sound
PAUSE = 0.4  # seconds around each turn
TURNS = (
    (0, "Maybe we both look calm, but I am speaking now."),
    (1, "Probably. Now my mouth moves, and you must be patient."),
    (0, "Who will mark both of our boxes by name?"),
    (1, "A simple program, from my old laptop."),
)

# Poses: jaw drop, gap between the lips, spreading (+) or rounding (-), and how strongly the sound
# insists on its pose against its neighbours'. A closure insists; a "k" takes what is around it.
REST = (0.0, 0.0, 0.0, 0.5)
POSES = {
    "mbp": (0.1, -0.2, -0.1, 3.0),
    "fv": (0.1, 0.08, 0.1, 2.5),
    "wuʊ": (0.25, 0.28, -1.0, 2.0),
    "oɔɒ": (0.65, 0.7, -0.7, 1.2),
    "aɑæ": (1.0, 1.0, 0.15, 1.5),
    "ʌɐɛe": (0.7, 0.78, 0.35, 1.2),
    "əɚɜ": (0.45, 0.52, -0.05, 0.8),
    "iɪᵻj": (0.35, 0.52, 0.7, 1.0),
    "sz": (0.05, 0.3, 0.45, 1.5),
    "ʃʒ": (0.1, 0.42, -0.5, 1.5),
    "ɹr": (0.25, 0.35, -0.55, 1.0),
    "tdnlɾθð": (0.25, 0.38, 0.15, 0.6),
    "kɡŋhʔ": (0.45, 0.5, 0.1, 0.3),
}
POSE_OF = {sound: pose for sounds, pose in POSES.items() for sound in sounds}


@dataclass(frozen=True)
class Person:
    """A portrait and its landmarks, in the portrait's pixels."""

    image: np.ndarray
    voice: str
    view: tuple[float, float, float]  # left, top and zoom of the part that is shown
    face: tuple[float, float, float, float]
    corners: tuple[complex, complex]  # of the mouth, as x + yj
    # Distances below the line between the corners, in half mouth widths:
    upper: float  # the upper lip's inner edge
    lower: float  # the lower lip's inner edge
    chin: float


def cast() -> list[Person]:
    hopper = cv2.imread(str(get_sample_data("grace_hopper.jpg", asfileobj=False)))
    assert hopper is not None
    return [
        Person(
            image=skimage.data.astronaut(),
            voice="en/en_US/ljspeech/medium/en_US-ljspeech-medium",
            view=(62, 4, 1.5),
            face=(180, 64, 269, 178),
            corners=(202.8 + 139.7j, 243.8 + 140.6j),
            upper=0.15,
            lower=0.46,
            chin=1.85,
        ),
        Person(
            image=cv2.GaussianBlur(hopper[..., ::-1], (0, 0), 0.6),
            voice="en/en_GB/cori/high/en_GB-cori-high",
            view=(4, 8, 0.95),
            face=(168, 108, 350, 334),
            corners=(227.8 + 281j, 307.1 + 278.6j),
            upper=-0.03,
            lower=-0.03,
            chin=1.35,
        ),
    ]


def load_voice(name: str) -> PiperVoice:
    files = [hf_hub_download("rhasspy/piper-voices", name + end) for end in (".onnx", ".onnx.json")]
    return PiperVoice.load(files[0], files[1], include_alignments=True)


def speak(voice: PiperVoice, text: str) -> tuple[np.ndarray, np.ndarray]:
    """The sound, without silence at its ends, and a row of `POSES` for each of its samples."""
    sounds, poses = [], []
    for chunk in voice.synthesize(text, SynthesisConfig(), include_alignments=True):
        assert chunk.phoneme_alignments and chunk.sample_rate == RATE
        sounds.append(chunk.audio_float_array)
        pose = REST
        phonemes = [part.phoneme for part in chunk.phoneme_alignments]
        for index, part in enumerate(chunk.phoneme_alignments):
            # A stress mark's time belongs to the vowel after it; other marks prolong a sound.
            pose = POSE_OF.get(phonemes[index + (part.phoneme in "ˈˌ")], pose)
            poses.append(np.tile(pose, (part.num_samples, 1)))
    sound = np.concatenate(sounds)
    first, last = np.flatnonzero(abs(sound) > 0.02)[[0, -1]]
    return 0.07 * sound[first:last] / sound.std(), np.concatenate(poses)[first:last]


def articulate(sound: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """(frames, 3) jaw, gap and spread: poses blended with their neighbours, wider when loud."""
    ticks = np.arange(0, len(sound), RATE / TICKS).astype(int)
    loudness = gaussian_filter1d(sound**2, 0.012 * RATE)[ticks] ** 0.5
    targets, weights = poses[ticks, :3], poses[ticks, 3:]
    effort = 0.7 + 0.55 * (loudness / 0.1).clip(0, 1.2)
    targets[:, :2] *= effort[:, None]
    times = np.arange(len(sound) * FPS // RATE) / FPS
    columns = []
    for target, inertia in zip(targets.T, (0.03, 0.02, 0.04), strict=True):
        total, weight = (
            gaussian_filter1d(values, inertia * TICKS)
            for values in (target * weights[:, 0], weights[:, 0])
        )
        columns.append(np.interp(times + LEAD, ticks / RATE, total / weight))
    return np.stack(columns, axis=1)


def sway(jaw: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(frames, 3) the head's shift across and down, in face widths, and its tilt in radians."""
    drift = gaussian_filter1d(random.normal(size=(len(jaw), 3)), 0.5 * FPS, axis=0, mode="wrap")
    motion = drift / drift.std(0) * [0.008, 0.005, 0.01]
    motion[:, 1] += 0.035 * gaussian_filter1d(jaw, 0.12 * FPS)  # a speaker nods
    return motion


def draw(person: Person, mouth: np.ndarray, head: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One person's half of a frame, and their face box in it."""
    left, top, zoom = person.view
    rows, columns = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
    points = (columns / zoom + left) + 1j * (rows / zoom + top)

    face = np.array(person.face)
    centre, (width, height) = complex(*centres(face)), sizes(face).tolist()
    neck, shift, turn = centre + 0.6j * height, complex(*head[:2]) * width, 1j * float(head[2])
    on_head = np.exp(-((abs(points - centre) / (1.15 * height)) ** 4))
    points -= on_head * (shift + turn * (points - neck))
    moved = centre + shift + turn * (centre - neck)
    box = (around(np.array([moved.real, moved.imag]), sizes(face)) - [left, top] * 2) * zoom

    middle, half = sum(person.corners) / 2, (person.corners[1] - person.corners[0]) / 2
    local = (points - middle) / half
    source, opening, inside = move_mouth(person, local.real, local.imag, *mouth.tolist())
    points = (middle + source * half).astype(np.complex64)
    maps = points.real.copy(), points.imag.copy()
    image = cv2.remap(person.image, *maps, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return blend(image, inside, opening).round().astype(np.uint8), box


def move_mouth(
    person: Person, x: np.ndarray, y: np.ndarray, jaw: float, gap: float, spread: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For points in half mouth widths: where their skin came from, how much of each shows the
    inside of the mouth, and its colour."""
    size = person.chin / 1.6  # a wide mouth in a short face opens less for its width
    jaw, gap = 0.34 * size * jaw, 0.66 * size * max(gap, 0)
    near_lips = np.exp(-((x / 1.7) ** 4) - ((y - 0.2) / (0.9 * size)) ** 2)
    across = x / (1 + (0.1 if spread > 0 else 0.28) * spread * near_lips)
    arch = (1 - across**2).clip(0)
    parted = (1 - (across / 0.92) ** 2).clip(0) ** 0.75

    cheeks = np.exp(-((across / 1.9) ** 4))
    sag = 0.35 * jaw * cheeks  # the corners follow the jaw part of the way
    seam = (0.7 * person.upper + 0.3 * person.lower) * arch * 0.8 + sag * (1 - 0.8 * arch)
    upper, lower = seam - 0.2 * gap * parted, seam + 0.8 * gap * parted
    above, below = (upper - y).clip(0), (y - lower).clip(0)

    lift = (upper - person.upper * arch) * np.exp(-((above / (0.45 * size)) ** 2))
    chin = jaw * cheeks * np.exp(-(((y - person.chin - jaw).clip(0) / 0.6) ** 2))
    lip = np.exp(-((below / (0.6 * size)) ** 2))
    drop = (lower - person.lower * arch) * lip + chin * (1 - lip)
    source = across + 1j * (y - np.where(y < seam, lift, drop))

    depth = np.minimum(y - upper, lower - y)
    opening = expit(depth / 0.014) * ((lower - upper) / 0.04).clip(0, 1)
    shadow = 0.45 * np.exp(-((depth / 0.022) ** 2)) * arch**0.5  # also the line of closed lips
    bite = 0.06 * size + (0.7 * person.upper + 0.3 * person.lower) * 0.8 * (1 - 0.8 * x**2)
    inside = mouth_inside(x, (y - bite) / size, jaw / size, depth)
    return source, np.maximum(opening, shadow), inside


def mouth_inside(x: np.ndarray, y: np.ndarray, jaw: float, depth: np.ndarray) -> np.ndarray:
    """Throat, tongue and teeth. The upper teeth end at y = 0; the rest drops with the jaw."""
    colour = np.full((*x.shape, 3), (42, 14, 16), np.float32)
    tongue = np.exp(-((x / 0.5) ** 2) - ((y - 1.2 * jaw) / 0.12) ** 2)
    colour = blend(colour, np.array([140, 62, 62]), 0.8 * tongue)
    enamel, lit = np.array([232, 220, 196]), np.exp(-((x / 0.72) ** 4))
    between = np.cos(np.pi * x * (4.4 + 2 * abs(x))) ** 16
    colour = blend(colour, 0.7 * enamel, lit * expit((y - 1.35 * jaw - 0.02) / 0.015))
    colour = blend(colour, enamel, lit * (1 - 0.22 * between) * expit(-y / 0.015 - between))
    return colour * (0.4 + 0.6 * (depth / 0.06).clip(0, 1))[..., None]


def blend(under: np.ndarray, over: np.ndarray, amount: np.ndarray) -> np.ndarray:
    return under + (over - under.astype(np.float32)) * amount[..., None]


def converse(people: list[Person]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each person and sample: their sound, their pose, and whether it is their turn."""
    onnxruntime.set_seed(1)
    voices = [load_voice(person.voice) for person in people]
    turns = [(who, *speak(voices[who], text)) for who, text in TURNS]
    at = pause = round(PAUSE * RATE)
    shape = len(people), pause + sum(len(sound) + pause for _, sound, _ in turns)
    sounds, poses, talking = np.zeros(shape), np.tile(REST, (*shape, 1)), np.zeros(shape, bool)
    for who, sound, pose in turns:
        span = who, slice(at, at + len(sound))
        sounds[span], poses[span], talking[span] = sound, pose, True
        at += len(sound) + pause
    return sounds, poses, talking


def encode(path: Path, pictures: Iterator[np.ndarray], sound: np.ndarray) -> None:
    with av.open(path, "w", options={"movflags": "faststart"}) as file:
        video = file.add_stream("libx264", FPS, {"crf": "24", "preset": "slow", "g": "100"})
        video.width, video.height = 2 * WIDTH, HEIGHT
        audio = file.add_stream("aac", RATE, layout="mono", bit_rate=64_000)
        samples = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "fltp", "mono")
        samples.sample_rate, samples.pts = RATE, 0
        file.mux(audio.encode(samples) + audio.encode())
        for picture in pictures:
            file.mux(video.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        file.mux(video.encode())


def main() -> None:
    people, random = cast(), np.random.default_rng(0)
    sounds, poses, talking = converse(people)
    mouths = [articulate(*pair) for pair in zip(sounds, poses, strict=True)]
    heads = [sway(mouth[:, 0], random) for mouth in mouths]
    rows: list[list[list[str]]] = [[] for _ in people]

    def pictures() -> Iterator[np.ndarray]:
        for frame in range(len(mouths[0])):
            halves = []
            for who, person in enumerate(people):
                half, box = draw(person, mouths[who][frame], heads[who][frame])
                box = (box + [who * WIDTH, 0] * 2) / ([2 * WIDTH, HEIGHT] * 2)
                label = LABELS[int(talking[who, frame * RATE // FPS])]
                numbers = [f"{frame / FPS:.2f}", *(f"{side:.4f}" for side in box)]
                rows[who].append(["sample", *numbers, label, f"sample:{who}"])
                halves.append(half)
            yield np.hstack(halves)

    sound = sounds.sum(0)[: len(mouths[0]) * RATE // FPS]
    room = gaussian_filter1d(random.normal(0, 0.002, len(sound)), 2)  # no real room is silent
    encode(HERE / "sample.mp4", pictures(), sound + room)
    with (HERE / "labels.csv").open("w", newline="") as file:
        box_columns = [f"entity_box_{side}" for side in ("x1", "y1", "x2", "y2")]
        header = ["video_id", "frame_timestamp", *box_columns, "label", "entity_id"]
        csv.writer(file, lineterminator="\n").writerows([header, *rows[0], *rows[1]])


if __name__ == "__main__":
    main()
