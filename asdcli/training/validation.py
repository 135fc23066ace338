"""Measuring a network on held-out people, and calibrating its probabilities on them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from asdcli.evaluation import metrics
from asdcli.models.speaker.network import Network, probability
from asdcli.models.speaker.specs import Spec
from asdcli.runtime import devices
from asdcli.runtime.batching import Tensors
from asdcli.training.augment import network_inputs
from asdcli.training.cache import Piece
from asdcli.training.examples import COVERED, Batches
from asdcli.training.losses import cross_entropy, targets
from asdcli.training.recipes import Recipe

_MOST_EMBEDDINGS = 3800  # as in the flow paper
_MOST_FRAMES, _BATCH_FRAMES = 60_000, 800


def held_out_batches(
    pieces: list[Piece], spec: Spec, recipe: Recipe, covered: float = COVERED
) -> list[Tensors]:
    """The same windows every time. Only the robust recipe stages them as it does in training."""
    recipe = recipe if recipe.augment == "robust" else replace(recipe, augment="none")
    batches = Batches(pieces, spec, replace(recipe, batch_frames=_BATCH_FRAMES), 0, covered=covered)
    frames = min(8 * sum(piece.length for piece in pieces), _MOST_FRAMES)
    return [batches[number] for number in range(max(frames // _BATCH_FRAMES, 1))]


@torch.no_grad()
def encode(network: Network, batches: Iterable[Tensors]) -> Iterator[tuple[Tensors, Tensors]]:
    """Each batch on the network's device, and its codes."""
    device = network.calibration.device
    for stored in batches:
        batch = {name: tensor.to(device) for name, tensor in stored.items()}
        inputs = network_inputs(batch, network.spec, "none")
        with torch.autocast(device.type, torch.bfloat16, devices.trains_in_bfloat16(device)):
            codes = network.encode(inputs)
        yield batch, {k: v.float() for k, v in codes.items() if not k.endswith("_maps")}


@torch.no_grad()
def predict(
    network: Network, encoded: Iterable[tuple[Tensors, Tensors]], without: Collection[str] = ()
) -> Tensors:
    """Logits, face embeddings and labels for every frame that is not padding."""
    columns = defaultdict(list)
    for batch, codes in encoded:
        outputs = network.decide(codes, without)
        values: Tensors = {name: outputs[name] for name in ("talk", "own") if name in outputs}
        values |= {
            f"true_{name}": batch[name] for name in ("label", "lips", "voice", "own", "valid")
        }
        values |= {"embedding": codes["face"]} if "face" in codes else {}
        for name, tensor in values.items():
            columns[name].append(tensor[batch["valid"]].cpu())
    return {name: torch.cat(parts) for name, parts in columns.items()}


def measure(network: Network, predicted: Tensors) -> dict[str, float]:
    truth = predicted["true_label"] >= 0.5
    device = network.calibration.device
    logits: Tensors = {
        name: predicted[name].to(device) for name in ("talk", "own") if name in predicted
    }
    scores = probability(network.calibrated(logits)).cpu().numpy()
    decided = scores >= network.spec.threshold
    figures = {
        "ap": metrics.average_precision(truth.numpy(), scores),
        "auc": metrics.auc(truth.numpy(), scores),
        "f1": metrics.f1(truth.numpy(), decided),
        "balanced_accuracy": metrics.balanced_accuracy(truth.numpy(), decided),
    }
    if "own" in predicted:
        talking = predicted["true_lips"] * predicted["true_voice"] >= 0.5
        figures["own_voice_auc"] = metrics.auc(
            predicted["true_own"][talking].numpy(), predicted["own"][talking].numpy()
        )
    if "embedding" in predicted:
        every = slice(None, None, len(truth) // _MOST_EMBEDDINGS + 1)
        figures["class_ratio"] = class_ratio(
            predicted["embedding"][every], predicted["true_lips"][every] >= 0.5
        )
    return figures


def describe(figures: dict[str, float]) -> str:
    return "  ".join(f"{name} {value:.3f}" for name, value in figures.items())


def class_ratio(embeddings: Tensor, speaking: Tensor) -> float:
    """Equation 6 of the flow paper: distances within the classes over those between them."""
    yes, no = embeddings[speaking], embeddings[~speaking]
    within = torch.cdist(yes, yes).mean() + torch.cdist(no, no).mean()
    return float(within / torch.cdist(yes, no).mean())


def calibrate(network: Network, predicted: Tensors) -> None:
    """Platt scaling. Talking is weighted to the share that the decision threshold stands for."""
    truth = {
        name.removeprefix("true_"): v for name, v in predicted.items() if name.startswith("true_")
    }
    for row, (name, (target, weight)) in enumerate(targets(truth, "own" in predicted).items()):
        share = float((target * weight).sum() / weight.sum())
        if not 0.01 < share < 0.99:
            continue  # one class alone says nothing about the boundary
        scale, shift = _platt(predicted[name], target, weight)
        if name == "talk":
            wanted, found = torch.tensor([network.spec.threshold, share]).logit()
            shift += float(wanted - found)
        if scale > 0:
            network.calibration[row] = torch.tensor([scale, shift])


def _platt(logits: Tensor, target: Tensor, weight: Tensor) -> tuple[float, float]:
    line = torch.tensor([1.0, 0.0], requires_grad=True)
    optimiser = torch.optim.LBFGS([line], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = cross_entropy(logits * line[0] + line[1], target, weight)
        value.backward()
        return value

    optimiser.step(loss)
    scale, shift = line.tolist()
    return scale, shift
