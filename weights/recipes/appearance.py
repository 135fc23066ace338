"""Make the appearance network's weights: `python -m weights.recipes.appearance CORPUS OUT`.

Two pictures of one track are one person; pictures from different recordings are not.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from asdcli.cli.console import note, progress_bar, say
from asdcli.core.errors import InputError
from asdcli.core.records import Progress
from asdcli.models.appearance import appearance_layers, normalise
from asdcli.models.faces.mtcnn import Mtcnn
from asdcli.runtime.devices import precision
from weights.recipes import common
from weights.recipes.portrait_views import random_pairs
from weights.recipes.portraits import person_of, portraits, split_of

_RATE, _TEMPERATURE = 1e-3, 0.1


def main(corpus: common.Corpus, out: common.Output, steps: common.Steps = 500) -> None:
    """Train the appearance network, which links people across cuts, on unlabelled videos."""
    common.check_output(out)
    people = _people(corpus)
    note(f"{len(people)} people to train on")
    with progress_bar("Training", "steps") as progress:
        model = fit(people, steps, progress)
    common.write_weights(common.fold_into(appearance_layers(), model).state_dict(), out)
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


if __name__ == "__main__":
    common.run(main)
