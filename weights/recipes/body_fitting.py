"""Fitting the body regressor to labelled examples."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from asdcli.core import geometry
from asdcli.core.records import Progress
from asdcli.models.bodies import STAGES, BodyNetwork
from weights.recipes.body_labels import Example
from weights.recipes.body_views import View, random_view
from weights.recipes.common import backbone, fold_into

_BATCH, _RATE, _CHECKS = 48, 2e-3, 10
_CHECK_VIEWS = 6  # of each held-out example


def trainable(pretrained: bool = True) -> BodyNetwork:
    """The network on timm's backbone, whose norms are not folded yet."""
    whole = dict(backbone(pretrained).named_children())
    stages = list(whole["blocks"].children())[:STAGES]
    return BodyNetwork(nn.Sequential(whole["conv_stem"], whole["bn1"], *stages))


def folded(network: BodyNetwork) -> BodyNetwork:
    """The same function as a `trainable` network in evaluation mode, in plain layers."""
    plain = BodyNetwork().eval()
    fold_into(plain.backbone, network.eval().backbone)
    for name, part in plain.named_children():
        if part is not plain.backbone:
            part.load_state_dict(network.get_submodule(name).state_dict())
    return plain


def fit(
    network: BodyNetwork,
    examples: Sequence[Example],
    held_out: Sequence[Example],
    steps: int,
    random: np.random.Generator,
    progress: Progress,
) -> Iterator[tuple[BodyNetwork, float]]:
    """Train. Now and then, yield the folded network and its mean IoU on the held-out people."""
    from torchvision.ops import generalized_box_iou_loss

    checks = _batch([random_view(one, held_out, random) for one in [*held_out] * _CHECK_VIEWS])
    # Close-ups abound and are easy; favour the few people who are seen at length.
    lengths = np.array([geometry.sizes(e.body)[1] / geometry.sizes(e.face)[1] for e in examples])
    chances = lengths.clip(2, 8) / lengths.clip(2, 8).sum()
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, steps, pct_start=0.1)
    for step in range(1, steps + 1):
        chosen = random.choice(len(examples), _BATCH, p=chances)
        pictures, faces, bodies = _batch(
            [random_view(examples[i], examples, random) for i in chosen.tolist()]
        )
        boxes = network.train()(pictures, faces)
        loss = generalized_box_iou_loss(boxes, bodies, "mean") + 4 * (boxes - bodies).abs().mean()
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        progress(step, steps)
        if (steps - step) % max(steps // _CHECKS, 1) == 0:
            plain = folded(network)
            yield plain, _mean_iou(plain, *checks)


def _batch(views: list[View]) -> tuple[Tensor, Tensor, Tensor]:
    pictures, faces, bodies = (torch.from_numpy(np.stack(p)) for p in zip(*views, strict=True))
    return pictures, faces.float(), bodies.float()


@torch.inference_mode()
def _mean_iou(network: BodyNetwork, pictures: Tensor, faces: Tensor, bodies: Tensor) -> float:
    boxes = torch.cat(list(map(network, pictures.split(_BATCH), faces.split(_BATCH))))
    return float(geometry.iou(boxes.clamp(0, 1).numpy(), bodies.numpy()).mean())
