"""Judging the faces of a scene together.

A face's claim to be speaking is a weighted sum of its network's scores over several spans of time,
and of voice activity. Claims then compete: each is lowered as far as the others are strong, but by
no more than the cost of an overlap.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from asdcli.models.speaker.network import probability

_SURE = 6.0  # logits are cut off here, so that one frame cannot outweigh its neighbours
_PAUSE = 0.6  # seconds within which speech on both sides makes a frame part of a turn


class Face(NamedTuple):
    """Consecutive frames of one track, at the model's rate."""

    first: int
    talk: np.ndarray  # the logit of talking while a voice is heard
    own: np.ndarray | None  # the logit that the voice is this face's, if the model can tell
    voice: np.ndarray  # whether anyone is heard


class Weights(NamedTuple):
    claim: Sequence[float]  # one for each of `signs`
    overlap: float  # the most by which rivals can lower a logit


# Fitted by `make scene` on scenes that are staged from held-out people.
WITH_SYNCHRONY = Weights((-0.08, 0.23, -0.38, 0.63, 0.36, 0.34, 3.12, -3.2), 5.31)
WITHOUT_SYNCHRONY = Weights((-0.14, 0.3, -0.25, 0.72, 0.3, 0, 3.0, -2.2), 6.68)


def judge(faces: Sequence[Face], rate: int) -> list[np.ndarray]:
    """Each face's logits of speaking."""
    if not faces:
        return []
    weights = WITHOUT_SYNCHRONY if faces[0].own is None else WITH_SYNCHRONY
    return compete(faces, [signs(face, rate) @ weights.claim for face in faces], weights.overlap)


def compete(faces: Sequence[Face], claims: list[np.ndarray], overlap: float) -> list[np.ndarray]:
    start = min(face.first for face in faces)
    places = [slice(face.first - start, face.first - start + len(face.talk)) for face in faces]
    odds = np.zeros(max(place.stop for place in places))
    for place, claim in zip(places, claims, strict=True):
        odds[place] += np.exp(claim)
    rivals = ((odds[p] - np.exp(claim)).clip(0) for p, claim in zip(places, claims, strict=True))
    return [
        claim - np.log1p(others) + np.log1p(others * np.exp(-overlap))
        for claim, others in zip(claims, rivals, strict=True)
    ]


def signs(face: Face, rate: int) -> np.ndarray:
    """(T, 8) measures of whether a face is speaking."""

    def smooth(values: np.ndarray, seconds: float) -> np.ndarray:
        row = values.clip(-_SURE, _SURE).astype(float)[None]
        return cv2.GaussianBlur(row, (0, 1), seconds * rate, borderType=cv2.BORDER_REFLECT)[0]

    alone = face.talk
    if face.own is not None:
        logits = {"talk": torch.from_numpy(face.talk), "own": torch.from_numpy(face.own)}
        alone = probability(logits).logit(1e-6).numpy()
    brief, reach = smooth(alone, 0.08), round(_PAUSE * rate)
    highest = sliding_window_view(np.pad(brief, reach, "edge"), reach + 1).max(1)
    return np.column_stack(
        [
            brief,
            smooth(alone, 0.25),
            smooth(alone, 0.7),
            np.minimum(highest[:-reach], highest[reach:]),
            smooth(face.talk, 0.25),
            0 * brief if face.own is None else smooth(face.own, 0.5),
            smooth(face.voice, 0.12),
            np.ones(len(brief)),
        ]
    )
