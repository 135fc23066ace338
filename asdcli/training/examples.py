"""Batches of windows, and the situations that the robust recipe stages in them.

A batch depends only on the seed and its number, so a run resumes exactly where it stopped.
"""

import math

import numpy as np
import torch
from torch.utils.data import Dataset

from asdcli.detection.optical_flow import FLOW_LAG
from asdcli.models.speaker.specs import Spec
from asdcli.runtime.batching import Tensors
from asdcli.training.cache import QUIET, Piece, record_layout, stored_spec
from asdcli.training.covering import random_cover
from asdcli.training.recipes import Recipe

Example = dict[str, np.ndarray]

# The chances of each situation in the robust recipe.
_LISTENER, _SWAPPED, _SILENCED, _MIXED, _SLOW_CAMERA = 0.32, 0.22, 0.06, 0.25, 0.14
COVERED, _SHORT_SHOT = 0.15, 0.1
_SHORT = 18  # frames
_SPARE = 16  # frames read on each side of a window, for delayed sound
_FROZEN, _CHEWING = 0.15, 0.12  # of the listeners


class Batches(Dataset[Tensors]):
    """Beside the inputs, each frame has "lips", "voice" and "label" (see `Labels.at`), "own" (the
    sound is the picture's), "valid" (it is not padding), "natural" (it was not replayed) and
    "cover" (a box over the mouth, which is mostly empty)."""

    def __init__(
        self,
        pieces: list[Piece],
        spec: Spec,
        recipe: Recipe,
        seed: int,
        easing: float = 0,
        covered: float = COVERED,
    ) -> None:
        """Up to batch number `easing`, ever fewer batches are left "plain"."""
        self._easing, self._covered, self._face = easing, covered, stored_spec(spec).face
        self._pieces, self._recipe, self._seed = pieces, recipe, seed
        self._layout = record_layout(spec)
        lengths = np.array([piece.length for piece in pieces])
        # For each piece, the longest of the recipe's windows that it can fill.
        self._fit = (np.searchsorted(recipe.lengths, lengths, "right") - 1).clip(0)
        # With little data, more people matter more than more frames of the same ones.
        self._weights = lengths ** (0.7 if recipe.augment == "robust" else 1.0)
        quiet = [(n, *run) for n, piece in enumerate(pieces) for run in piece.quiet]
        self._quiet = np.array(quiet, int).reshape(-1, 3)
        owners, starts, stops = self._quiet.T
        self._quiet_weights = (stops - starts).clip(max=100)
        talking = lengths - np.bincount(owners, stops - starts, len(pieces))
        self._talk_weights = np.maximum(talking, 1e-3) ** 0.7

    def __getitem__(self, number: int) -> Tensors:
        random = np.random.default_rng([self._seed, number])
        fit = self._fit[_pick(random, self._weights)]
        length = self._recipe.lengths[fit]
        weights = self._weights * np.select([self._fit == fit, self._fit > fit], [1.0, 0.4])
        plain = random.random() * self._easing > number
        make = self._plain if plain or self._recipe.augment != "robust" else self._staged
        if make == self._staged and random.random() < _SHORT_SHOT:
            length = _SHORT
        examples = [
            make(random, self._pieces[_pick(random, weights)], length)
            for _ in range(max(self._recipe.batch_frames // length, 2))
        ]
        batch = {k: torch.from_numpy(np.stack([e[k] for e in examples])) for k in examples[0]}
        return batch | {"plain": torch.tensor(plain)}

    def _plain(self, random: np.random.Generator, piece: Piece, length: int) -> Example:
        stride = self._recipe.stride
        start = stride * random.integers(math.ceil(max(piece.length - length, 0) / stride) + 1)
        example = self.window(piece, start + np.arange(length + 1.0))
        if self._recipe.augment == "paper" and random.random() < 0.5:
            _mix(example, self._other_voice(random, length), random.uniform(-5, 5))
        return example

    def _staged(self, random: np.random.Generator, piece: Piece, length: int) -> Example:
        listener = len(self._quiet) > 0 and random.random() < _LISTENER
        stilled = False
        if listener:
            piece, path, stilled = self.listening(random, piece, length)
        else:
            speed = min(np.exp(random.uniform(-0.17, 0.17)), max(piece.length / length, 0.8))
            start = random.uniform(0, max(piece.length - speed * length, 0))
            path = start + speed * np.arange(length + 1)
        hold = int(random.choice([2, 2, 3, 5])) if random.random() < _SLOW_CAMERA else 1
        delay = random.choice([-2, -1, 0, 1, 2], p=[0.05, 0.15, 0.6, 0.15, 0.05])
        example = self.window(piece, path, int(delay), hold)
        if stilled:
            example["lips"][:] = 0
        if random.random() < self._covered:
            example["cover"][_part(random, length)] = self.cover(random)
        if listener:  # someone else talks while this person does not
            silent = np.convolve(example["lips"] > QUIET, np.ones(5), "same") == 0
            _splice(example, self._other_voice(random, length), silent)
        chance, part = random.random(), _part(random, length)
        silenced = _SWAPPED <= chance < _SWAPPED + _SILENCED
        if chance < _SWAPPED:
            same_voice = random.random() < 0.3
            other = _rolled(random, example) if same_voice else self._other_voice(random, length)
            _splice(example, other, part)
        elif silenced:
            _splice(example, {"sound": 0 * example["sound"], "voice": np.zeros(length)}, part)
        if random.random() < _MIXED and not silenced:
            _mix(example, self._other_voice(random, length), random.uniform(-3, 18))
        return example

    def listening(
        self, random: np.random.Generator, piece: Piece, length: int
    ) -> tuple[Piece, np.ndarray, bool]:
        """A listener's piece and path, and whether that is made of frames in which they talked."""
        manner = random.random()
        if manner < _FROZEN:  # few people in any data set listen, but all of them can hold still
            return piece, np.full(length + 1, float(random.integers(piece.length))), True
        if manner < _FROZEN + _CHEWING:
            return piece, _swaying(random, piece.length, length), True
        number, *run = self._quiet[_pick(random, self._quiet_weights)]
        piece = self._pieces[number]
        return piece, _lingering(random, run, piece.length, length), False

    def cover(self, random: np.random.Generator) -> np.ndarray:
        return random_cover(random, self._face)

    def window(self, piece: Piece, path: np.ndarray, delay: int = 0, hold: int = 1) -> Example:
        """The frames along `path`, which gives positions in the piece at each frame's edges.

        The sound is `delay` frames late, and each picture is shown `hold` times.
        """
        low = int(np.clip(path.min() - _SPARE, 0, piece.length - 1))
        records = piece.read(self._layout, low, min(int(path.max()) + _SPARE, piece.length))
        steps = np.arange(len(path) - 1)
        # Of the frames that share a picture, it is the first's and the middle one's by turns.
        group = steps // hold
        shown = (group * hold + hold // 2 * (group % 2)).clip(max=steps[-1])
        rows = (np.round(path[shown]).astype(int) - low).clip(0, len(records) - 1)
        example = {
            name: records[name][rows] for name in self._layout.names or () if name != "sound"
        }
        for name in ("label", "lips", "voice"):
            example[name] = example[name].astype(np.float32)
        if "flow" in example and (np.diff(rows) != 1).any():
            example["flow"] = _replayed_flow(records["flow"], rows)
        example["cover"] = np.zeros((len(steps), 4), np.float32)
        # The sound is resampled along the path, linearly.
        heard, size = records["sound"].astype(np.float32).ravel(), records["sound"].shape[1]
        inside = (np.diff(path)[:, None] * np.arange(size)).astype(np.float32)
        at = ((path[:-1, None] - low - delay + piece.delay) * size).astype(np.float32) + inside
        left = at.astype(np.int32).clip(0, len(heard) - 2)
        example["sound"] = heard[left] + (at % 1) * (heard[left + 1] - heard[left])
        valid = (path[:-1] > -1) & (path[:-1] < piece.length)
        natural = np.full(len(steps), (np.diff(path) > 0).all())
        own = np.ones(len(steps), bool)
        return example | {"valid": valid, "natural": natural, "own": own, "delay": np.array(delay)}

    def _other_voice(self, random: np.random.Generator, length: int) -> Example:
        parts, needed = [], length
        while needed:
            piece = self._pieces[_pick(random, self._talk_weights)]
            count = min(needed, piece.length)
            start = int(random.integers(piece.length - count + 1))
            parts.append(piece.read(self._layout, start, start + count))
            needed -= count
        return {
            name: np.concatenate([p[name] for p in parts], dtype=np.float32)
            for name in ("sound", "voice")
        }


def _pick(random: np.random.Generator, weights: np.ndarray) -> int:
    totals = np.cumsum(weights)
    return int(np.searchsorted(totals, random.random() * totals[-1], "right"))


def _lingering(random: np.random.Generator, run: list[int], frames: int, length: int) -> np.ndarray:
    """A path that reaches a quiet run, sways back and forth in it for a while, and goes on."""
    first, last = run[0] + 1, run[1] - 2
    before = list(range(max(first - length // 2, 0), first))
    middle, place = list[int](), first
    linger = random.integers(length // 3, length + 1)
    while len(middle) < linger or len(before) + len(middle) + frames - last <= length + 1:
        turn = int(random.integers(first, (first + last) // 2))
        middle += [*range(place, last), *range(last, turn, -1)]
        place = turn
    whole = np.array([*before, *middle, *range(place, min(last + length // 2, frames))], float)
    whole = np.pad(whole, (0, max(length + 1 - len(whole), 0)), "reflect")
    start = random.integers(len(whole) - length)
    return whole[start : start + length + 1]


def _swaying(random: np.random.Generator, frames: int, length: int) -> np.ndarray:
    """A path that repeats a few frames slowly, so that the jaw works as in chewing or laughing."""
    reach = random.uniform(1, 2.5)
    centre = random.uniform(reach, frames - 1 - reach)
    turns = np.cumsum(random.uniform(0.7, 1.3, length + 1)) / random.uniform(10, 22)
    return centre + reach * np.sin(2 * np.pi * turns)


def _replayed_flow(fields: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Flow for frames shown at another pace. Left as stored, it would give the staging away."""
    earlier = rows[(np.arange(len(rows)) - FLOW_LAG).clip(0)]
    earlier[:FLOW_LAG] -= np.sign(rows[FLOW_LAG] - rows[0]) * np.arange(FLOW_LAG, 0, -1)
    pace = torch.from_numpy((rows - earlier) / FLOW_LAG).half().view(-1, 1, 1, 1)
    # NumPy is many times slower in half precision.
    return (
        torch.from_numpy(fields[np.maximum(rows, earlier.clip(max=len(fields) - 1))]) * pace
    ).numpy()


def _part(random: np.random.Generator, length: int) -> np.ndarray:
    """The whole window, or one end of it."""
    if length < 50 or random.random() < 0.5:
        return np.ones(length, bool)
    return (np.arange(length) < random.integers(15, length - 15)) ^ (random.random() < 0.5)


def _rolled(random: np.random.Generator, example: Example) -> Example:
    length = len(example["voice"])
    shift = random.integers(8, length - 8)
    return {name: np.roll(example[name], shift, 0) for name in ("sound", "voice")}


def _matched(other: np.ndarray, sound: np.ndarray) -> np.ndarray:
    return other * (max(sound.std(), 1e-3) / max(other.std(), 1e-3))


def _splice(example: Example, other: Example, where: np.ndarray) -> None:
    """Put other sound in place of the person's own."""
    example["sound"][where] = _matched(other["sound"], example["sound"])[where]
    example["voice"][where] = other["voice"][where]
    example["own"][where], example["label"][where] = False, 0


def _mix(example: Example, other: Example, decibels: float) -> None:
    """Add other sound, so many decibels below the person's own."""
    example["sound"] += _matched(other["sound"], example["sound"]) * 10 ** (-decibels / 20)
    example["voice"] = np.maximum(example["voice"], other["voice"])
