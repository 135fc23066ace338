"""Make the appearance network's weights: `python -m weights.recipes.appearance CORPUS OUT`.

Two pictures of one track are one person, and pictures from different recordings are not. DINOv2,
which sees all of a track's pictures unchanged, also teaches what tells unseen people apart.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from asdcli.cli.console import note, progress_bar, say
from asdcli.core.errors import InputError
from asdcli.core.records import Progress
from asdcli.models.appearance import HEIGHT, SIZE, WIDTH, appearance_layers, normalise
from asdcli.models.faces.mtcnn import Mtcnn
from asdcli.runtime.devices import trains_in_bfloat16
from weights.recipes import common
from weights.recipes.portrait_views import random_pairs
from weights.recipes.portraits import MARGIN, person_of, portraits, split_of

TEACHER = "facebook/dinov2-small"
_RATE, _TEMPERATURE, _IMITATION = 1.5e-3, 0.1, 6.0
_TAUGHT = 4  # pictures of each track that the teacher sees


def main(corpus: common.Corpus, out: common.Output, steps: common.Steps = 1000) -> None:
    """Train the appearance network, which links people across cuts, on unlabelled videos."""
    common.check_output(out)
    tracks, people = gather(corpus, "train")
    if len(set(people)) < 2:
        raise InputError(
            f"{corpus} has faces to train on in {len(set(people))} recording(s), and two are "
            "needed. Add more: about a quarter are kept back for tuning and testing."
        )
    note(f"{len(tracks)} tracks to train on")
    with progress_bar("Training", "steps") as progress:
        model = fit(tracks, people, taught(tracks), steps, progress)
    common.write_weights(common.fold_into(appearance_layers(), model).state_dict(), out)
    say(f"Wrote {out}")


def gather(corpus: Path, split: str) -> tuple[list[np.ndarray], list[str]]:
    """Each track's pictures, and a name that it shares with tracks that may show its person."""
    videos = [video for video in common.corpus_videos(corpus) if split_of(video) == split]
    found = common.examined(videos, partial(portraits, finder=Mtcnn(torch.device("cpu"))))
    pairs = [(track, person_of(video)) for video, own in found for track in own]
    return [track for track, _ in pairs], [person for _, person in pairs]


@torch.no_grad()
def taught(tracks: Sequence[np.ndarray]) -> Tensor:
    """The teacher's mean view of each track's head, in its main directions."""
    from transformers import AutoModel

    try:
        teacher = AutoModel.from_pretrained(TEACHER).eval()
    except OSError as error:
        raise common.cannot_download(TEACHER, error) from error
    left, top = (np.array([WIDTH, HEIGHT]) * (MARGIN - 1) / 2).astype(int).tolist()
    vectors = []
    for track in tracks:
        heads = track[:: -(-len(track) // _TAUGHT), top : top + WIDTH, left : left + WIDTH]
        pixels = F.interpolate(normalise(torch.from_numpy(heads)), 112, mode="bilinear")
        with torch.autocast("cpu", enabled=trains_in_bfloat16(pixels.device)):
            vectors.append(F.normalize(teacher(pixels).pooler_output.float()).mean(0))
    centred = torch.stack(vectors) - torch.stack(vectors).mean(0)
    _, spreads, directions = torch.linalg.svd(centred, full_matrices=False)
    main = (centred @ directions.T * spreads.clamp_min(1e-6) ** -0.3)[:, :SIZE]
    return F.normalize(F.pad(main, (0, SIZE - main.shape[1])))


def fit(
    tracks: Sequence[np.ndarray], people: list[str], targets: Tensor, steps: int, progress: Progress
) -> nn.Module:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    _, who, counts = np.unique(people, return_inverse=True, return_counts=True)
    chances = counts[who] ** -0.4  # so that one much-filmed person does not fill the batches
    model = common.backbone()
    model.conv_head, model.act2 = nn.Conv2d(576, SIZE, 1), nn.Identity()
    model.classifier = nn.Identity()
    model.to(memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(model.parameters(), _RATE, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, steps, pct_start=0.1)
    for step in range(1, steps + 1):
        chosen = random.choice(len(tracks), min(48, len(tracks)), False, chances / chances.sum())
        pictures = torch.from_numpy(
            np.stack(list(random_pairs([tracks[int(n)] for n in chosen], random)))
        )
        with torch.autocast("cpu", enabled=trains_in_bfloat16(pictures.device)):
            vectors = model(normalise(pictures))
        vectors, owners = F.normalize(vectors.float()), torch.from_numpy(chosen.repeat(2))
        partners = torch.arange(len(vectors)) ^ 1  # 1, 0, 3, 2, ...
        unsure = torch.from_numpy(who[owners][:, None] == who[owners])
        unsure[torch.arange(len(vectors)), partners] = False
        logits = (vectors @ vectors.T / _TEMPERATURE).masked_fill(unsure, -torch.inf)
        imitation = 1 - (vectors * targets[owners]).sum(1).mean()
        optimiser.zero_grad()
        (F.cross_entropy(logits, partners) + _IMITATION * imitation).backward()
        optimiser.step()
        schedule.step()
        progress(step, steps)
    return model.eval()


if __name__ == "__main__":
    common.run(main)
