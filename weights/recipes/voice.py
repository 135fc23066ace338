"""Make the voice network's weights: `python -m weights.recipes.voice CORPUS WHEEL OUT`.

WHEEL is Resemblyzer 0.1.4's, from `pip download --no-deps Resemblyzer==0.1.4`. Its encoder is both
the start and the teacher: from a short, spoiled window, the network learns to give what the
teacher makes of the clean speech around it.
"""

import copy
import hashlib
import io
import zipfile
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from torch import Tensor
from torch.nn import functional as F

from asdcli.cli.console import note, progress_bar, say
from asdcli.core import spans
from asdcli.core.errors import InputError, ModelError
from asdcli.evaluation import metrics
from asdcli.media.sound import SAMPLE_RATE, Soundtrack
from asdcli.media.sound_choice import find_sound
from asdcli.media.video import probe
from asdcli.models.voice import SIZE, WINDOW, VoiceLayers
from asdcli.models.voice_activity import listen
from asdcli.runtime.devices import trains_in_bfloat16
from asdcli.training.augment import Dice, other_room
from weights.recipes import common
from weights.recipes.portraits import DRAMA, person_of, split_of

_SHA256 = "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"
_BATCH, _RATE = 48, 3e-4
_KEPT = 0.4  # the share of the start in the final weights, which keeps its skill on clean speech
_TAUGHT = 25_600  # samples: the teacher's own window
_AROUND = 3  # windows on each side whose mean is the target, where one person is speaking

Speech = dict[str, list[Tensor]]
"""Each person's recordings, without their pauses."""


def main(
    corpus: common.Corpus,
    wheel: Annotated[Path, typer.Argument(help="Resemblyzer 0.1.4's wheel.")],
    out: common.Output,
    steps: common.Steps = 700,
) -> None:
    """Fine-tune Resemblyzer's encoder for short windows, noise, music and other rooms."""
    common.check_output(out)
    torch.manual_seed(0)
    teacher = published(wheel)
    training, held_out = speech(corpus)
    recordings = [(name, one) for name, own in training.items() for one in own]
    targets = [_targets(teacher, one, name != DRAMA) for name, one in recordings]
    _whiten(teacher, torch.cat(targets))
    note(f"Before: {measure(teacher, held_out)}")
    network = _fit(copy.deepcopy(teacher), [one for _, one in recordings], targets, steps)
    for ours, theirs in zip(network.parameters(), teacher.parameters(), strict=True):
        ours.data.lerp_(theirs.data, _KEPT)
    note(f"After: {measure(network, held_out)}")
    common.write_weights(network.state_dict(), out)
    say(f"Wrote {out}")


def published(wheel: Path) -> VoiceLayers:
    """The file predates the format that torch can load safely, so only known bytes are loaded."""
    with zipfile.ZipFile(wheel) as files:
        data = files.read("resemblyzer/pretrained.pt")
    if hashlib.sha256(data).hexdigest() != _SHA256:
        raise ModelError(f"{wheel} does not hold the published encoder. Download version 0.1.4.")
    stored = torch.load(io.BytesIO(data), "cpu", weights_only=False)["model_state"]
    network = VoiceLayers()
    for name in ("lstm", "linear"):
        own = {k.partition(".")[2]: v for k, v in stored.items() if k.startswith(f"{name}.")}
        network.get_submodule(name).load_state_dict(own)
    return network


def speech(corpus: Path) -> tuple[Speech, Speech]:
    """To train on, and held out."""
    sides: tuple[Speech, Speech] = {}, {}
    for video, samples in common.examined(common.corpus_videos(corpus), _voiced):
        if len(samples) >= _TAUGHT:
            person = person_of(video)  # the drama's clips have several speakers, so cannot measure
            side = sides[person != DRAMA and split_of(video) != "train"]
            side.setdefault(person, []).append(samples)
    return sides


def _voiced(video: Path) -> Tensor:
    info = probe(video)
    try:
        source = find_sound(info)
    except InputError:
        return torch.empty(0)
    voice = spans.bridge(spans.union(listen(source, (0, info.duration))), 0.4)
    with Soundtrack(source) as sound:
        parts = [sound.read(a, b - a)[0] for a, b in (voice * SAMPLE_RATE).astype(int).tolist()]
    return torch.from_numpy(np.concatenate([np.empty(0, np.float32), *parts]))


@torch.no_grad()
def _targets(teacher: VoiceLayers, samples: Tensor, one_speaker: bool) -> Tensor:
    """A vector for each half window."""
    vectors = teacher.encode(samples.unfold(0, _TAUGHT, _TAUGHT // 2))
    if not one_speaker:
        return vectors
    means = F.avg_pool1d(vectors.T, 2 * _AROUND + 1, 1, _AROUND, count_include_pad=False)
    return F.normalize(means.T)


@torch.no_grad()
def _whiten(network: VoiceLayers, vectors: Tensor) -> None:
    """All of the teacher's vectors lie near one direction. The last layer takes that out."""
    mean = vectors.mean(0)
    _, spreads, directions = torch.linalg.svd(vectors - mean, full_matrices=False)
    matrix = directions[:SIZE] * (spreads[:SIZE, None] / spreads[0]) ** -0.25
    network.spread.load_state_dict({"weight": matrix, "bias": -matrix @ mean})


def _fit(
    network: VoiceLayers, recordings: list[Tensor], targets: list[Tensor], steps: int
) -> VoiceLayers:
    random, mixed = np.random.default_rng(0), trains_in_bfloat16(torch.device("cpu"))
    chances = np.array([len(own) for own in targets]) ** 0.6
    network.spread.requires_grad_(False)
    optimiser = torch.optim.Adam([p for p in network.parameters() if p.requires_grad], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, steps, pct_start=0.1)
    with progress_bar("Training", "steps") as progress:
        for step in range(1, steps + 1):
            windows, wanted = [], []
            for n in random.choice(len(targets), _BATCH, p=chances / chances.sum()).tolist():
                place = int(random.integers(len(targets[n])))
                first = place * _TAUGHT // 2 + int(random.integers(_TAUGHT - WINDOW))
                windows.append(recordings[n][first : first + WINDOW])
                wanted.append(targets[n][place])
            heard = spoiled(torch.stack(windows))
            with torch.autocast("cpu", enabled=mixed):
                found = network(heard).float()
            loss = 1 - F.cosine_similarity(found, network.spread(torch.stack(wanted))).mean()
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            progress(step, steps)
    return network


def spoiled(windows: Tensor, share: float = 0.7) -> Tensor:
    """A share of the windows with a pause at one end, under music or a voice, in another room."""
    dice, count = Dice(len(windows), windows.device), windows.shape[1]
    level, place = windows.std(1, keepdim=True), torch.linspace(-1, 1, count)
    changed = windows * (place * dice.uniform(-1, 1, 1).sign() < dice.uniform(0, 3, 1))
    for extra, chance, loudest in ((_music(dice, count), 0.4, 3), (windows.roll(1, 0), 0.2, 10)):
        gain = level / extra.std(1, keepdim=True) * 10 ** (-dice.uniform(loudest, 22, 1) / 20)
        changed = changed + dice.chance(chance, 1) * gain * extra
    return torch.where(dice.chance(share, 1), other_room(dice, changed), windows)


def _music(dice: Dice, count: int) -> Tensor:
    """Three voices that each play four plucked notes, with overtones."""
    seconds = torch.arange(count // 4) / SAMPLE_RATE
    pitch = 110 * 2 ** (dice.uniform(0, 40, 3, 4, 1).round() / 12)
    tone = torch.sin(2 * torch.pi * pitch * seconds)
    notes = (dice.uniform(0.5, 4, 3, 1, 1) * (tone + 0.3)).tanh()
    notes = notes - notes.mean(-1, keepdim=True)
    return (notes * (-seconds * dice.uniform(0, 10, 3, 1, 1)).exp()).sum(1).flatten(1)


@torch.no_grad()
def measure(network: VoiceLayers, held_out: Speech) -> str:
    """How well two windows that do not overlap tell whether they are of one person."""
    torch.manual_seed(1)
    people = [max(own, key=len).unfold(0, WINDOW, WINDOW)[:10] for own in held_out.values()]
    who = np.repeat(np.arange(len(people)), [len(own) for own in people])
    pairs, clean, lines = np.triu_indices(len(who), 1), torch.cat(people), []
    same = who[pairs[0]] == who[pairs[1]]
    for name, windows in (("clean", clean), ("spoiled", spoiled(clean, 1))):
        vectors = network(windows).numpy()
        alike = (vectors @ vectors.T)[pairs]
        alarms, hits = metrics.Curve.of(same, alike).roc()
        error = np.maximum(alarms / alarms[-1], 1 - hits / hits[-1]).min()
        means = f"same {alike[same].mean():.2f}, other {alike[~same].mean():.2f}"
        lines.append(f"{name}: equal error {error:.1%} ({means})")
    return f"{len(people)} people; " + "; ".join(lines)


if __name__ == "__main__":
    common.run(main)
