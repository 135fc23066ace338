"""Fit the weights with which a scene's faces are judged together, on staged conversations.

python -m weights.recipes.scene CORPUS CACHE CHECKPOINT

Held-out people take turns. Between their turns they listen, hold still, chew or talk unheard, and
some turns belong to a voice from off screen. The labels are the teacher's, joined into turns.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize

from asdcli.core import spans
from asdcli.core.records import sigmoid
from asdcli.detection import together
from asdcli.detection.scoring import Coded, Decider
from asdcli.evaluation import metrics
from asdcli.models.speaker import checkpoints
from asdcli.models.speaker.network import Network
from asdcli.runtime import devices
from asdcli.runtime.timing import StageTimer
from asdcli.training.aligning import aligned
from asdcli.training.augment import network_inputs
from asdcli.training.cache import Piece
from asdcli.training.data import prepare
from asdcli.training.examples import Batches, Example
from asdcli.training.options import TrainOptions
from asdcli.training.recipes import plan

SCENES, SECONDS = 240, 8
OVERLAP = 0.15  # of the turns
# Each kind of scene: the share of turns from off screen, and of the stretches between a person's
# turns in which they talk unheard. The last is like a gallery of muted callers, or a dubbed film.
KINDS = (0.15, 0.1), (0.15, 0.1), (0.15, 0.1), (0.4, 0.9)
COVERED = 0.1  # of the people
PAUSE = 0.5  # seconds of silence that still belong to a turn

Scene = tuple[list[together.Face], list[np.ndarray]]
"""Its faces, and when each truly speaks."""


def schedule(random: np.random.Generator, people: int, rate: int, off_screen: float) -> np.ndarray:
    """Who holds the floor in each frame. The last row is the voice from off screen."""
    floor, now = np.zeros((people + 1, SECONDS * rate), bool), 0.0
    while now < SECONDS:
        speaker = people if random.random() < off_screen else random.integers(people)
        length = random.uniform(0.8, 5)
        floor[speaker, round(now * rate) : round((now + length) * rate)] = True
        gap = -random.uniform(0.3, 1.5) if random.random() < OVERLAP else random.exponential(0.3)
        now += max(length + gap, 0.3)
    return floor


def act(
    random: np.random.Generator, stage: Batches, piece: Piece, floor: np.ndarray, unheard: float
) -> Example:
    """One person's frames. Their own sound plays only while they hold the floor."""
    parts = []
    for part in np.split(floor, np.flatnonzero(np.diff(floor)) + 1):
        length = max(len(part), 8)
        if part[0] or random.random() < unheard:
            start = random.integers(max(piece.length - length, 0) + 1)
            window = stage.window(piece, start + np.arange(length + 1.0))
        else:
            for _ in range(20):  # a listener's path may run on into talk
                other, path, stilled = stage.listening(random, piece, length)
                window = stage.window(other, path)
                if stilled or (window["lips"] > 0.5).mean() < 0.1:
                    break
        for name in ("sound", "voice", "label"):
            window[name] = (window[name].T * window["valid"] * part[0]).T
        parts.append({k: v[: len(part)] for k, v in window.items() if v.ndim})
    person = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    heard = person["sound"][floor]
    person["sound"] *= random.uniform(0.03, 0.08) / max(heard.std() if len(heard) else 1, 1e-3)
    if random.random() < COVERED:
        person["cover"][:] = stage.cover(random)
    return person


@torch.inference_mode()
def play(number: int, network: Network, stage: Batches, pieces: list[Piece]) -> tuple[Scene, bool]:
    """A scene, and whether moving lips are mostly enough to tell who speaks in it."""
    random, spec = np.random.default_rng(number), network.spec
    torch.manual_seed(number)
    count = int(random.choice([1, 2, 2, 3, 3, 4]))
    chosen = random.choice(len(pieces), count + 1, replace=False)
    off_screen, unheard = random.choice(KINDS)
    roles = zip(chosen, schedule(random, count, spec.rate, off_screen), strict=True)
    actors = [act(random, stage, pieces[n], floor, unheard) for n, floor in roles]
    sound = np.sum([person["sound"] for person in actors], 0)
    sound += random.normal(0, 3e-4, sound.shape).astype(np.float32)
    voice = np.max([person["voice"] for person in actors], 0) >= 0.5
    batch = {k: torch.from_numpy(np.stack([p[k] for p in actors[:-1]])) for k in actors[0]}
    batch["sound"] = torch.from_numpy(sound).expand(count, -1, -1)
    codes = network.encode(network_inputs(batch, spec, "robust" if number % 2 else "none"))
    faces, truths, even = [], [], np.log(spec.threshold / (1 - spec.threshold))
    for n, person in enumerate(actors[:-1]):
        coded = Coded("", 0, len(voice), {k: v[n] for k, v in codes.items()}, True)
        scores = [piece.values for piece in Decider(network, StageTimer()).feed([coded])]
        found = {name: np.concatenate([part[name] for part in scores]) for name in scores[0]}
        faces.append(together.Face(0, found["talk"] - even, found.get("own"), voice))
        turns = spans.bridge(spans.runs_of(person["label"] >= 0.5), PAUSE * spec.rate)
        truths.append(spans.depth(turns, np.arange(len(voice))) > 0)
    return (faces, truths), unheard < 0.5


def fit(scenes: list[Scene], rate: int) -> together.Weights:
    # Laid end to end, the scenes can be judged in one call.
    faces = [f._replace(first=n * SECONDS * rate) for n, (own, _) in enumerate(scenes) for f in own]
    signs = [together.signs(face, rate) for face in faces]
    truth = np.concatenate([truth for _, own in scenes for truth in own])

    def logits(values: np.ndarray) -> np.ndarray:
        claims = [own @ values[:-1] for own in signs]
        return np.concatenate(together.compete(faces, claims, values[-1]))

    def loss(values: np.ndarray) -> float:
        surprise = np.logaddexp(0, np.where(truth, -1, 1) * logits(values)).mean()
        return surprise + 1e-3 * np.square(values[:-3]).sum()

    values = minimize(loss, [*[0.1] * signs[0].shape[1], 2], method="L-BFGS-B").x.round(2)
    alone = np.concatenate([own[:, 0] for own in signs])
    for name, found in (("alone", alone), ("together", logits(values))):
        ap, f1 = metrics.average_precision(truth, sigmoid(found)), metrics.f1(truth, found >= 0)
        print(f"{name}: AP {ap:.3f}, F1 {f1:.3f}")
    return together.Weights(tuple(values[:-1].tolist()), float(values[-1]))


def main(corpus: Path, cache: Path, weights: Path) -> None:
    held_out = Path(__file__).parent.parent / "held-out.txt"
    options = TrainOptions(weights=weights, faces="yunet", cache=cache, hold_out=held_out)
    cpu = torch.device("cpu")
    network = checkpoints.load(weights=weights).network.for_inference(cpu, devices.precision(cpu))
    pieces = prepare([corpus], network.spec, options, lambda *_: None, lambda _: None)[1]
    pieces = aligned(network, pieces) if network.spec.has_synchrony else pieces  # as in detection
    stage = Batches(pieces, network.spec, plan(options)[1], seed=0)
    talkers = [p for p in pieces if p.length - sum(b - a for a, b in p.quiet) >= 50]
    played = [play(number, network, stage, talkers) for number in range(SCENES)]
    if network.spec.has_synchrony:
        print("With synchrony:", fit([scene for scene, _ in played], network.spec.rate))
    plain = (scene for scene, is_plain in played if is_plain)
    deaf = [([face._replace(own=None) for face in faces], truths) for faces, truths in plain]
    print("Without:", fit(deaf, network.spec.rate))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
