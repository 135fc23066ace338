"""The training loop: seeded, resumable, keeping the checkpoint that validates best."""

import copy
import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from asdcli.core.errors import ModelError
from asdcli.core.files import AnyPath, as_path
from asdcli.core.records import Progress
from asdcli.models.speaker.network import Network
from asdcli.runtime import devices
from asdcli.runtime.batching import Tensors
from asdcli.runtime.threads import cores
from asdcli.training import validation
from asdcli.training.aligning import aligned
from asdcli.training.data import prepare
from asdcli.training.examples import Batches
from asdcli.training.folder import Folder
from asdcli.training.learner import Learner
from asdcli.training.options import Embedding, RecipeName, Size, TrainOptions
from asdcli.training.recipes import plan

_SAVE_SECONDS = 60
_VALIDATIONS = 10  # in a run, unless it has fewer epochs


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True, slots=True)
class Watchers:
    preparing: Progress = _ignore  # in videos
    training: Progress = _ignore  # in frames
    validated: Callable[[dict[str, float]], None] = _ignore
    note: Callable[[str], None] = _ignore


def train(
    videos: Sequence[AnyPath] | AnyPath,
    watchers: Watchers | None = None,
    *,
    model: str | None = None,
    weights: AnyPath | None = None,
    gt: AnyPath | None = None,
    body_boxes: AnyPath | None = None,
    teacher: str = "lr-asd",
    faces: str = "mtcnn",
    out: AnyPath = "asd-train",
    cache: AnyPath | None = None,
    hold_out: AnyPath | None = None,
    recipe: RecipeName | None = None,
    size: Size | None = None,
    epochs: float | None = None,
    learning_rate: float | None = None,
    batch_frames: int | None = None,
    inputs: tuple[str, ...] | str | None = None,
    embedding: Embedding | None = None,
    contrastive: bool = True,
    seed: int = 0,
    device: str = "auto",
    jobs: int = 1,
) -> Path:
    """Train as `asd train` does, and return the best checkpoint.

    model, weights: what to train, and a checkpoint or a model's name to start from.
    gt, body_boxes: AVA labels. Without them, `teacher` labels the faces that `faces` finds.
    out, cache, hold_out: the folders for results and crops; patterns of videos to validate on.
    recipe, epochs, learning_rate, batch_frames, seed: how to train.
    size: of BIAS. inputs, embedding, contrastive: the flow paper's ablations.
    device, jobs: where to train, and how many processes prepare videos.
    """
    options = TrainOptions(
        model=model,
        weights=as_path(weights),
        gt=as_path(gt),
        body_boxes=as_path(body_boxes),
        teacher=teacher,
        faces=faces,
        out=Path(out),
        cache=as_path(cache),
        hold_out=as_path(hold_out),
        recipe=recipe,
        size=size,
        epochs=epochs,
        learning_rate=learning_rate,
        batch_frames=batch_frames,
        inputs=inputs,
        embedding=embedding,
        contrastive=contrastive,
        seed=seed,
        device=device,
        jobs=jobs,
    )
    sources = [Path(videos)] if isinstance(videos, str | os.PathLike) else list(map(Path, videos))
    return fit(sources, options, watchers or Watchers())


def fit(sources: Sequence[Path], options: TrainOptions, watchers: Watchers) -> Path:
    device = devices.find_device(options.device)
    devices.keep_freed_memory()
    torch.manual_seed(options.seed)
    network, recipe = plan(options)
    folder = Folder(options, network.spec, recipe)
    pieces, held_out = prepare(sources, network.spec, options, watchers.preparing, watchers.note)
    network.to(device)
    if options.weights and network.spec.has_synchrony:
        pieces, held_out = aligned(network, pieces), aligned(network, held_out)
    learner = Learner(network, recipe, sum(piece.length for piece in pieces), options.seed)
    batches = Batches(pieces, network.spec, recipe, options.seed, recipe.easing * learner.steps)
    windows = validation.held_out_batches(held_out, network.spec, recipe)
    with folder.resumed(learner, pieces, held_out):
        if folder.step == learner.steps:
            watchers.note(f"The run in {folder.path} had finished already.")
        elif folder.step:
            watchers.note(f"Resuming after step {folder.step} of {learner.steps}.")
        way_out = f"Free some, or lower --batch-frames from {recipe.batch_frames}."
        with devices.memory_explained(f"{device} ran out of memory. {way_out}"):
            if options.weights and not folder.step:
                before = _measured(network, windows)[1]
                watchers.note(f"Before training: {validation.describe(before)}")
            _run(learner, batches, windows, folder, watchers)
    return folder.best


def _run(
    learner: Learner, batches: Batches, held_out: list[Tensors], folder: Folder, watchers: Watchers
) -> None:
    steps, frames = learner.steps, learner.recipe.batch_frames
    every = max(learner.epoch, steps / _VALIDATIONS)
    checks = {round(n * every) for n in range(1, _VALIDATIONS)} | {steps}
    # Summed on the device, since reading each loss would make a GPU wait.
    total, count = torch.zeros((), device=learner.device), 0
    loader, saved = _load(batches, range(folder.step, steps), learner.device), time.monotonic()
    for step, batch in enumerate(loader, folder.step + 1):
        total, count = total + learner.learn(step, batch), count + 1
        watchers.training(step * frames, steps * frames)
        if step in checks:
            figures = {"epoch": step / learner.epoch, "loss": float(total) / count}
            watchers.validated(_validate(learner.network, figures, held_out, folder))
            total, count = torch.zeros_like(total), 0
        if step in checks or time.monotonic() - saved > _SAVE_SECONDS:
            folder.save(learner, step)
            saved = time.monotonic()


def _load(batches: Batches, numbers: range, device: torch.device) -> Iterable[Tensors]:
    on_gpu = device.type == "cuda"
    workers = min(cores() - 1, 8) if on_gpu else 0
    return DataLoader(batches, None, sampler=numbers, num_workers=workers, pin_memory=on_gpu)


def _validate(
    trained: Network, figures: dict[str, float], held_out: list[Tensors], folder: Folder
) -> dict[str, float]:
    # Checkpoints hold matrices in half precision.
    stored = [t.half() if t.ndim > 1 else t for t in trained.state_dict().values()]
    every_step_overflowed = figures["loss"] == 0
    sound = not every_step_overflowed and all(tensor.isfinite().all() for tensor in stored)
    network, measured = _measured(trained, held_out) if sound else (trained, {})
    if not measured:
        raise ModelError(
            f"Training diverged in {folder.path}. "
            "Start again with a lower --learning-rate and another --out."
        )
    folder.record(network, figures | measured)
    return figures | measured


def _measured(trained: Network, held_out: list[Tensors]) -> tuple[Network, dict[str, float]]:
    """A calibrated copy of the network and its figures, of which it has none if it overflows."""
    network = copy.deepcopy(trained).eval()
    predicted = validation.predict(network, validation.encode(network, held_out))
    if not predicted["talk"].isfinite().all():
        return network, {}
    validation.calibrate(network, predicted)
    return network, validation.measure(network, predicted)
