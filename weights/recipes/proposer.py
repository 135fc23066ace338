"""Make the face proposer's weights: `python -m weights.recipes.proposer CORPUS OUT`.

YuNet labels large faces in the corpus's frames. They are shrunk and pasted over one another, so
that the network meets crowds, small faces and split screens, of which the corpus has few.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from asdcli.cli.console import progress_bar, say
from asdcli.core import geometry
from asdcli.core.records import Progress
from asdcli.media.frame import shrink
from asdcli.media.video import probe, read_frames
from asdcli.models.faces.proposer import SIDES, STRIDE, ProposerLayers
from asdcli.models.faces.yunet import Yunet
from weights.recipes import common
from weights.recipes.portraits import split_of

_SIDE, _BATCH, _RATE = 96, 32, 6e-3
_STILLS = 6  # from each video
_SURE = 0.6  # YuNet's score from which a box is a face; those under it are neither face nor not
_CELLS = np.stack(np.meshgrid(*[np.arange(0.0, _SIDE, STRIDE)] * 2), -1)


class Still(NamedTuple):
    levels: list[np.ndarray]  # the luma, halved again and again
    faces: np.ndarray  # (N, 4): the centre, the longer side, and whether it is surely a face


def main(corpus: common.Corpus, out: common.Output, steps: common.Steps = 12_000) -> None:
    """Train the network that proposes faces to MTCNN's later stages."""
    common.check_output(out)
    videos = [video for video in common.corpus_videos(corpus) if split_of(video) == "train"]
    stills = [still for _, own in common.examined(videos, labelled) for still in own]
    with progress_bar("Training", "steps") as progress:
        common.write_weights(fit(stills, steps, progress).state_dict(), out)
    say(f"Wrote {out}")


def labelled(video: Path) -> list[Still]:
    info, teacher, stills = probe(video), Yunet(), list[Still]()
    teacher.likely = 0.3
    for frame in read_frames(info, threads=1):
        if frame.time >= len(stills) * max(info.duration / _STILLS, 0.6):
            found = teacher.scan(frame, info.height / 20)
            sides = geometry.sizes(found.boxes).max(1)
            levels = [frame.y.copy()]
            while min(levels[-1].shape) > 24:
                levels.append(shrink(levels[-1], *(n // 2 for n in levels[-1].shape[::-1])))
            faces = np.column_stack([geometry.centres(found.boxes), sides, found.scores >= _SURE])
            stills.append(Still(levels, faces))
    return stills


def _view(
    still: Still, centre: np.ndarray, scale: float, size: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A turned, stretched and relit part of a still, and the faces in it."""
    level = int(np.clip(np.log2(1 / scale) - random.uniform(-0.3, 0.6), 0, len(still.levels) - 1))
    turn = cv2.getRotationMatrix2D((0, 0), random.normal(0, 13), scale)[:, :2]
    turn[0] *= random.choice([1, -1]) * np.exp(random.normal(0, 0.1))
    shift = size / 2 - turn @ centre
    matrix = np.column_stack([turn * 2**level, shift + turn.sum(1) * 2**level / 2 - 0.5])
    fill = (int(random.integers(16, 235)),)
    picture = cv2.warpAffine(still.levels[level], matrix, size.tolist(), borderValue=fill)
    curve = (np.arange(-16, 240).clip(0) / 219) ** np.exp(random.normal(0, 0.35))
    curve = curve * np.exp(random.normal(-0.15, 0.45)) + random.exponential(0.05)
    picture = cv2.LUT(picture, (16 + 219 * curve.clip(0, 1)).astype(np.uint8))
    faces = np.column_stack([still.faces[:, :2] @ turn.T + shift, still.faces[:, 2:] * [scale, 1]])
    faces[((faces[:, :2] < 0) | (faces[:, :2] > size)).any(1), 3] = 0
    near = (np.abs(faces[:, :2] - size / 2) < size / 2 + faces[:, 2:3] / 3).all(1)
    return picture, faces[near]


def collage(stills: Sequence[Still], random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    still = stills[int(random.integers(len(stills)))]
    whole = np.array(still.levels[0].shape[::-1])
    scale = np.exp(random.uniform(np.log(_SIDE), np.log(400))) / whole.min()
    centre = whole / 2 + random.uniform(-1, 1, 2) * (whole - _SIDE / scale).clip(0) / 2
    picture, faces = _view(still, centre, scale, np.array([_SIDE] * 2), random)
    for _ in range(random.integers(5)):
        still = stills[int(random.integers(len(stills)))]
        if not len(sure := still.faces[still.faces[:, 3] > 0]):
            continue
        face, side = sure[random.integers(len(sure))], np.exp(random.uniform(*np.log(SIDES)))
        size = (side * random.uniform(1.1, 3.5, 2)).clip(max=_SIDE).astype(int)
        centre = face[:2] + random.uniform(-0.5, 0.5, 2) * (size / side - 0.8) * face[2]
        if random.random() < 0.25:  # or a patch's own edges would give its face away
            centre = random.uniform(0, still.levels[0].shape[::-1])
        patch, own = _view(still, centre, side / face[2], size, random)
        if random.random() < 0.25:  # a hand, a microphone or dark glasses
            spot = (size / 2 + random.normal(0, 0.3, 2) * side).astype(int).tolist()
            axes = (random.uniform(0.1, 0.3, 2) * side).astype(int).tolist()
            cv2.ellipse(patch, spot, axes, 0, 0, 360, (int(random.integers(16, 235)),), -1)
        corner = random.integers(_SIDE - size + 1)
        picture[corner[1] :, corner[0] :][: size[1], : size[0]] = patch
        covered = np.abs(faces[:, :2] - corner - size / 2) < size / 2 + faces[:, 2:3] / 6
        faces[covered.all(1), 3] = 0
        faces = np.concatenate([faces, own + np.append(corner, [0, 0])])
    if random.random() < 0.3:
        picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.4, 1))
    return picture, faces


def _targets(faces: np.ndarray) -> np.ndarray:
    """For each cell: 1 at a face, 0 away from any and -1 in between; and then that face's box."""
    cells = np.zeros((*_CELLS.shape[:2], 4), np.float32)
    for *centre, side, sure in faces[np.argsort(faces[:, 3])]:
        away = np.abs(shift := centre - _CELLS).max(-1)
        if side < 2 * SIDES[1]:
            cells[(away < max(0.45 * side, STRIDE)) & (cells[..., 0] == 0), 0] = -1
        if sure and SIDES[0] <= side <= SIDES[1]:
            own = away <= max(0.2 * side, 0.6 * STRIDE)
            cells[own] = 1, 0, 0, np.log(side / STRIDE)
            cells[own, 1:3] = shift[own] / STRIDE
    return cells


def _loss(found: Tensor, wanted: Tensor) -> Tensor:
    faces, logits = wanted[..., 0] == 1, found[..., 0]
    count = int(faces.sum()) + 1
    # Most cells are plainly empty, so only the hardest are learned from.
    false = F.softplus(logits[wanted[..., 0] == 0].topk(3 * count).values).sum()
    placing = (found[faces][:, 1:] - wanted[faces][:, 1:]).abs().sum(0)
    return (
        F.softplus(-logits[faces]).sum() + false + placing @ torch.tensor([0.4, 0.4, 1.5])
    ) / count


def fit(stills: Sequence[Still], steps: int, progress: Progress) -> ProposerLayers:
    torch.manual_seed(0)
    random, network = np.random.default_rng(0), ProposerLayers()
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, steps, pct_start=0.1)
    for step in range(1, steps + 1):
        pictures, faces = zip(*(collage(stills, random) for _ in range(_BATCH)), strict=True)
        luma = torch.from_numpy(np.stack(pictures))
        luma = luma + torch.randn(luma.shape) * 4 * torch.rand(_BATCH, 1, 1) ** 2
        optimiser.zero_grad()
        _loss(network(luma), torch.from_numpy(np.stack(list(map(_targets, faces))))).backward()
        optimiser.step()
        schedule.step()
        progress(step, steps)
    return network.eval()


if __name__ == "__main__":
    common.run(main)
