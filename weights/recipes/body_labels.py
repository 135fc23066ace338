"""Model-labelled examples for the body regressor: MTCNN's faces paired with DETR's people."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from asdcli.core import geometry
from asdcli.core.errors import missing_extra
from asdcli.core.files import fingerprint, whole_file
from asdcli.detection.tracking.pairing import pair_faces
from asdcli.media.frame import Frame
from asdcli.media.video import probe, read_frames
from asdcli.models.bodies import DEVIATION, MEAN
from asdcli.models.faces.mtcnn import Mtcnn
from weights.recipes.common import cannot_download

DETR = "facebook/detr-resnet-50"
_PERSON_SCORE, _FACE_SCORE = 0.7, 0.9
_MIN_FACE = 1 / 24  # of the frame's shorter side
_MIN_SIDE = 300  # pixels; smaller videos are face crops, with no body to learn from
_STILLS, _GAP = 8, 0.7  # at most so many from a video, and at least so many seconds apart
_CHANGE = 6  # mean levels by which a still must differ from those already taken


class Example(NamedTuple):
    frame: Frame
    face: np.ndarray
    body: np.ndarray


class Labeller:
    """The teachers. DETR sees each frame scaled to `area` pixels, and loads on first use."""

    def __init__(self, area: int = 512 * 288) -> None:
        self._area = area
        self._faces = Mtcnn(torch.device("cpu"))

    @cached_property
    def _detr(self) -> Any:
        try:
            from transformers import DetrForObjectDetection

            return DetrForObjectDetection.from_pretrained(DETR).eval()
        except ImportError as error:
            raise missing_extra("Labelling bodies", "train") from error
        except OSError as error:
            raise cannot_download(DETR, error) from error

    @torch.inference_mode()
    def people(self, frame: Frame) -> np.ndarray:
        """(N, 4) boxes in displayed pixels."""
        scale = (self._area / (frame.width * frame.height)) ** 0.5
        image = frame.whole_rgb(round(frame.width * scale), round(frame.height * scale))
        pixels = (torch.from_numpy(image) / 255 - torch.tensor(MEAN)) / torch.tensor(DEVIATION)
        with torch.autocast("cpu", torch.bfloat16):
            answer = self._detr(pixels[None].permute(0, 3, 1, 2))
        scores = answer.logits[0].float().softmax(-1)[:, self._detr.config.label2id["person"]]
        boxes = answer.pred_boxes[0, scores > _PERSON_SCORE].float().numpy()
        corners = geometry.around(boxes[:, :2], boxes[:, 2:]).clip(0, 1)
        return corners * np.array([frame.width, frame.height] * 2)

    def __call__(self, frame: Frame) -> np.ndarray:
        """(N, 2, 4) each person's face box and body box."""
        found = self._faces.scan(frame, _MIN_FACE * min(frame.width, frame.height))
        faces, people = found.boxes[found.scores > _FACE_SCORE], self.people(frame)
        rows, columns = pair_faces(faces, people)
        return np.stack([faces[rows], people[columns]], axis=1)


def label_video(path: Path, labeller: Labeller, cache: Path) -> list[Example]:
    """The people in a few stills of a video. Their boxes are kept in `cache` for next time."""
    stills = list(_stills(path))
    file = cache / f"{fingerprint(path)}.npz"
    if not file.is_file():
        with whole_file(file) as scratch:
            np.savez(scratch, *map(labeller, stills))
    with np.load(file) as stored:
        labelled = zip(stills, stored.values(), strict=True)
        return [Example(still, *pair) for still, pairs in labelled for pair in pairs]


def _stills(path: Path) -> Iterator[Frame]:
    info = probe(path)
    if min(info.width, info.height) < _MIN_SIDE:
        return
    gap = max(_GAP, info.duration / _STILLS)
    due = gap / 4
    taken: list[np.ndarray] = []
    for frame in read_frames(info, threads=1):
        if frame.time < due:
            continue
        due = frame.time + gap - 0.02
        thumbnail = frame.whole_rgb(32, 32).astype(np.float32)
        if all(abs(thumbnail - other).mean() >= _CHANGE for other in taken):
            taken.append(thumbnail)
            yield replace(frame, y=frame.y.copy(), u=frame.u.copy(), v=frame.v.copy())
