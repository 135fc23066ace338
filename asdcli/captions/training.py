"""Fine-tuning a captioner, and scoring one, on COCO-captions JSON."""

import math
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from asdcli.captions.captioner import BATCH
from asdcli.captions.coco import Examples, read_coco, read_image
from asdcli.captions.store import DEFAULT, model_id
from asdcli.captions.wording import neutral
from asdcli.core.errors import InputError, ModelError, UsageError
from asdcli.core.files import AnyPath, cannot_write
from asdcli.core.records import Progress

if TYPE_CHECKING:
    from asdcli.models.captioner import CaptionNetwork

# The paper's settings: AdamW with neither weight decay nor warm-up, and a tenth held out.
EPOCHS, LEARNING_RATE, HELD_OUT = 3, 5e-5, 0.1


@dataclass(frozen=True, slots=True)
class Tuned:
    folder: Path
    train_images: int
    test_images: int
    losses: list[float]  # each epoch's mean
    scores: dict[str, float]  # on the test images


def finetune(
    captions: Path,
    output: Path,
    *,
    images: Path | None = None,
    test: Path | None = None,
    model: AnyPath = DEFAULT,
    decoder: AnyPath | None = None,
    epochs: int = EPOCHS,
    learning_rate: float = LEARNING_RATE,
    batch_size: int = BATCH,
    seed: int = 0,
    device: str = "auto",
    progress: Progress | None = None,
) -> Tuned:
    """Train on `captions` and save to the new folder `output`. `progress` counts captions.

    Without `test`, a tenth of the images is held out. With `decoder`, a language model, `model`
    is a plain image encoder and the two are joined.
    """
    if epochs < 1 or batch_size < 1 or not 0 < learning_rate < math.inf:
        raise UsageError("The epochs, batch size and learning rate must all be above zero.")
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UsageError(f"{output} already exists. Give a new folder for the captioner.")
    examples = read_coco(captions, images)
    held_out = read_coco(test, images) if test else _hold_out(examples, captions, seed)
    for file in {*examples, *held_out}:
        read_image(file)  # a damaged image should fail now, not hours in

    import torch

    from asdcli.captions import metrics  # noqa: F401  # likewise a missing library
    from asdcli.models.captioner import CaptionNetwork

    torch.manual_seed(seed)
    if decoder:
        network = CaptionNetwork.join(model_id(model), model_id(decoder), device)
    else:
        network = CaptionNetwork.load(model_id(model), device)
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=output.parent) as scratch:
            losses = _fit(network, examples, epochs, learning_rate, batch_size, seed, progress)
            network.save(Path(scratch, "model"))
            if output.exists():
                output.rmdir()
            Path(scratch, "model").rename(output)
    except OSError as error:
        raise cannot_write(output, error) from error
    return Tuned(output, len(examples), len(held_out), losses, _score(network, held_out))


def evaluate_captioner(
    captions: Path,
    model: AnyPath = DEFAULT,
    *,
    images: Path | None = None,
    device: str = "auto",
) -> dict[str, float]:
    """BLEU-1 to 4, ROUGE-L and METEOR of a model's main captions."""
    from asdcli.models.captioner import CaptionNetwork

    examples = read_coco(captions, images)
    return _score(CaptionNetwork.load(model_id(model), device), examples)


def _hold_out(examples: Examples, path: Path, seed: int) -> Examples:
    """Take a share of the images out of `examples`, each with all of its captions."""
    if len(examples) < 2:
        raise InputError(f"{path} has one image, so none can be held out. Give a test file too.")
    chosen = random.Random(seed).sample(list(examples), max(round(HELD_OUT * len(examples)), 1))
    return {file: examples.pop(file) for file in chosen}


def _fit(
    network: "CaptionNetwork",
    examples: Examples,
    epochs: int,
    learning_rate: float,
    batch_size: int,
    seed: int,
    progress: Progress | None,
) -> list[float]:
    import torch

    pairs = [(file, neutral(text)) for file, texts in examples.items() for text in texts]
    weights, shuffler = list(network.model.parameters()), random.Random(seed)
    optimiser = torch.optim.AdamW(weights, learning_rate, weight_decay=0, fused=True)
    # The paper names no schedule or clipping: these are the defaults of Hugging Face's trainer.
    steps = epochs * math.ceil(len(pairs) / batch_size)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    means = []
    for epoch in range(epochs):
        shuffler.shuffle(pairs)
        losses = []
        for first in range(0, len(pairs), batch_size):
            files, texts = zip(*pairs[first : first + batch_size], strict=True)
            loss = network.loss([read_image(file) for file in files], texts)
            if not loss.isfinite():
                raise ModelError(
                    f"Training diverged in epoch {epoch + 1}. Lower the learning rate."
                )
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
            losses.append(loss.item())
            if progress:
                progress(epoch * len(pairs) + first + len(files), epochs * len(pairs))
        means.append(fmean(losses))
    return means


def _score(network: "CaptionNetwork", examples: Examples) -> dict[str, float]:
    from asdcli.captions.metrics import caption_scores

    files, said = list(examples), []
    for first in range(0, len(files), BATCH):
        beams = network.beams([read_image(file) for file in files[first : first + BATCH]])
        said += [neutral(main) for main, *_ in beams]
    return caption_scores(said, [list(map(neutral, texts)) for texts in examples.values()])
