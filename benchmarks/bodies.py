"""How well body boxes agree with DETR's: `python benchmarks/bodies.py ../shared/eval/wild`."""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize

from asdcli.core import geometry
from asdcli.detection.tracking.faceless import heads
from asdcli.media.video import probe, read_frames
from asdcli.models.bodies import BodyRegressor
from asdcli.runtime.devices import shared_cores
from weights.recipes.body_labels import Example, Labeller

CPU = torch.device("cpu")
STILLS = 16  # evenly spread through each video
DETR_AREA = 960 * 540  # sharper than for training, so that small people get good boxes


def label(path: Path, labeller: Labeller) -> list[Example]:
    info, examples = probe(path), []
    gap = info.duration / STILLS
    due = gap / 2
    for frame in read_frames(info):
        if frame.time >= due:
            due += gap
            examples += [Example(frame, *pair) for pair in labeller(frame)]
    return examples


def best_fixed_boxes(faces: np.ndarray, bodies: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The face grown by four margins, fitted to these very boxes: no fixed rule does better."""
    size = np.tile(geometry.sizes(faces), 2)

    def grown(margins: np.ndarray) -> np.ndarray:
        return (faces + size * margins).clip(0, limits)

    fits = [
        minimize(lambda m: -geometry.iou(grown(m), bodies).mean(), start, method="Nelder-Mead")
        for start in np.array([-1, -0.3, 1, 2]) * np.array([[0.5], [1], [2]])
    ]
    return grown(min(fits, key=lambda fit: fit.fun).x)


def milliseconds(regressor: BodyRegressor, examples: list[Example]) -> float:
    frames, faces = [one.frame for one in examples], np.array([one.face for one in examples])
    with shared_cores(CPU):
        torch.set_num_threads(1)
        began = time.thread_time()
        for _ in range(200):
            regressor(frames, faces)
        return (time.thread_time() - began) / 200 * 1000


def main(folder: Path) -> None:
    labeller, regressor = Labeller(DETR_AREA), BodyRegressor(CPU)
    labelled = [(p.name, one) for p in sorted(folder.iterdir()) for one in label(p, labeller)]
    names, examples = np.array([name for name, _ in labelled]), [one for _, one in labelled]
    frames = [one.frame for one in examples]
    faces, bodies = np.array([one[1:] for one in examples]).swapaxes(0, 1)
    limits = np.array([[frame.width, frame.height] * 2 for frame in frames])
    columns = (
        geometry.iou(regressor(frames, faces), bodies),
        geometry.iou(best_fixed_boxes(faces, bodies, limits), bodies),
        geometry.iou(heads(bodies), faces),
    )
    print("| Video | Boxes | Regressor | Best fixed box | Head from body |\n|---|---|---|---|---|")
    for name in [*dict.fromkeys(names), "all"]:
        rows = (names == name) | (name == "all")
        means = " | ".join(f"{column[rows].mean():.3f}" for column in columns)
        print(f"| {name} | {rows.sum()} | {means} |")
    print(f"\nThree faces on one core: {milliseconds(regressor, examples[:3]):.1f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
