"""Evaluation's options and defaults, shared by the command line and the Python API."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from asdcli.core.errors import UsageError

IOU = 0.5
COLLAR = 0.25

Protocol = Literal["auto", "official", "end-to-end"]


@dataclass(frozen=True, slots=True)
class Options:
    """How predictions are matched to labels, and what is reported."""

    protocol: Protocol = "auto"
    iou: float = IOU  # the least overlap at which a detection is the labelled person
    threshold: float | None = None  # None: the predictions' own decisions
    intervals: bool = False
    categories: Path | None = None  # WASD's dataset_division.txt
    body_boxes: Path | None = None
    frame_size: tuple[int, int] | None = None  # for CSVs; runs know theirs
    collar: float = COLLAR  # for RTTM

    def __post_init__(self) -> None:
        if self.protocol not in get_args(Protocol):
            raise UsageError(f"--protocol must be one of: {', '.join(get_args(Protocol))}.")
        if not 0 < self.iou <= 1:
            raise UsageError("--iou must be above 0 and at most 1.")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise UsageError("--threshold must be a finite number.")
        if self.frame_size and min(self.frame_size) <= 0:
            raise UsageError("--frame-size must be a width and a height in pixels, as in 1280x720.")
        if not 0 <= self.collar < math.inf:
            raise UsageError("--collar must be zero or more seconds.")
