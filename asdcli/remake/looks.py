"""Make the appearance network's weights: `python -m asdcli.remake.looks CORPUS OUT`.

Two pictures of one track are one person; pictures from different recordings are not.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from asdcli.cli.console import note, progress_bar, say
from asdcli.devices import precision
from asdcli.errors import InputError
from asdcli.people.network import normalise
from asdcli.records import Progress
from asdcli.remake import common
from asdcli.remake.portrait_views import random_pairs
from asdcli.remake.portraits import person_of, portraits, split_of
from asdcli.tracking.mtcnn import Mtcnn

_RATE, _TEMPERATURE = 1e-3, 0.1


def main(corpus: common.Corpus, out: common.Output, steps: common.Steps = 500) -> None:
    """Train the appearance network, which links people across cuts, on unlabelled videos."""
    common.check_output(out)
    people = _people(corpus)
    note(f"{len(people)} people to train on")
    with progress_bar("Training", "steps") as progress:
        model = fit(people, steps, progress)
    common.write_weights(folded(model), out)
    say(f"Wrote {out}")


def _people(corpus: Path) -> list[list[np.ndarray]]:
    videos = [video for video in common.corpus_videos(corpus) if split_of(video) == "train"]
    gather = partial(portraits, finder=Mtcnn(torch.device("cpu")))
    tracks: dict[str, list[np.ndarray]] = {}
    for video, found in common.examined(videos, gather):
        tracks.setdefault(person_of(video), []).extend(found)
    people = [own for own in tracks.values() if own]
    if len(people) < 2:
        raise InputError(
            f"{corpus} has faces to train on in {len(people)} recording(s), and two are needed. "
            "Add more: about a quarter are kept back for tuning and testing."
        )
    return people


def fit(people: Sequence[Sequence[np.ndarray]], steps: int, progress: Progress) -> nn.Module:
    """Each person is a list of tracks, and each track an array of pictures."""
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    model = common.backbone()
    model.conv_head, model.act2 = nn.Conv2d(576, 128, 1), nn.Identity()
    model.classifier = nn.Identity()
    model.to(memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(model.parameters(), _RATE, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, steps, pct_start=0.1)
    half = precision(torch.device("cpu")) == torch.bfloat16
    for step in range(1, steps + 1):
        pictures = torch.from_numpy(np.stack(list(random_pairs(people, random))))
        with torch.autocast("cpu", enabled=half):
            vectors = model(normalise(pictures))
        vectors = F.normalize(vectors.float())
        logits = (vectors @ vectors.T / _TEMPERATURE).fill_diagonal_(-torch.inf)
        optimiser.zero_grad()
        partners = torch.arange(len(logits)) ^ 1  # 1, 0, 3, 2, ...
        F.cross_entropy(logits, partners).backward()
        optimiser.step()
        schedule.step()
        progress(step, steps)
    return model.eval()


def folded(model: Any) -> dict[str, Tensor]:
    """The tensors with the norms folded in, named as `Embedder` names them."""
    last = model.blocks[-1][0]
    layers = {"stem": (model.conv_stem, model.bn1), "last": (last.conv, last.bn1)}
    layers["head"] = (model.conv_head, None)
    for stage, blocks in enumerate(model.blocks[:-1]):
        for index, block in enumerate(blocks):
            if stage:
                own = {"widen": (block.conv_pw, block.bn1), "depthwise": (block.conv_dw, block.bn2)}
                own["narrow"] = (block.conv_pwl, block.bn3)
            else:
                own = {
                    "depthwise": (block.conv_dw, block.bn1),
                    "narrow": (block.conv_pw, block.bn2),
                }
            if not isinstance(block.se, nn.Identity):
                own["squeeze"] = (block.se.conv_reduce, None)
                own["excite"] = (block.se.conv_expand, None)
            layers |= {f"{stage}.{index}.{name}": pair for name, pair in own.items()}
    tensors: dict[str, Tensor] = {}
    for name, (convolution, norm) in layers.items():
        fused = fuse_conv_bn_eval(convolution, norm) if norm else convolution
        tensors |= {f"{name}.{k}": v for k, v in fused.state_dict().items()}
    return tensors


if __name__ == "__main__":
    common.run(main)
