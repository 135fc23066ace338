"""The options of reframe and clips. Light enough for the command line to import at start-up."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, get_args

from asdcli.core.errors import UsageError

ASPECT = "9:16"
MIN_HOLD = 1.5  # seconds
MIN_SYNC = 0.5
LARGEST_SIDE = 4320

Crop = Literal["face", "body"]


def parse_aspect(aspect: str) -> tuple[int, int]:
    """In lowest terms."""
    side = r"(\d{1,4}(?:\.\d{1,3})?)"
    match = re.fullmatch(f"{side}[:x/]{side}", aspect.strip())
    shape = Fraction(match[1]) / Fraction(match[2]) if match and float(match[2]) else 0
    if not 1 / 4 <= shape <= 4:
        raise UsageError(f"--aspect {aspect} is not a shape from 1:4 to 4:1. Give one like 9:16.")
    return shape.as_integer_ratio()


def check_side(flag: str, pixels: int | None) -> None:
    if pixels is not None and (pixels % 2 or not 32 <= pixels <= LARGEST_SIDE):
        raise UsageError(f"{flag} must be an even number of pixels from 32 to {LARGEST_SIDE}.")


@dataclass(frozen=True, slots=True)
class ClipOptions:
    crop: Crop = "face"
    size: int = 224  # of the square picture
    min_length: float = 1.0  # seconds
    max_length: float = 15.0  # longer turns are cut at their quietest moments
    min_face: float = 48  # median width, in the source's pixels
    min_confidence: float = 0.6  # mean probability of speaking
    min_sync: float | None = None  # mean synchrony; None: MIN_SYNC if it can be measured
    max_yaw: float | None = None  # median degrees from facing the camera

    def __post_init__(self) -> None:
        if self.crop not in get_args(Crop):
            raise UsageError(f"--crop must be one of: {', '.join(get_args(Crop))}.")
        check_side("--size", self.size)
        if not self.max_length >= 0.2:
            raise UsageError("--max-length must be at least 0.2 seconds.")
        if not 0 <= self.min_length <= self.max_length:
            raise UsageError(
                f"--min-length must be from 0 to --max-length, now {self.max_length:g} seconds."
            )
        if self.max_yaw is not None and not 0 < self.max_yaw <= 90:
            raise UsageError("--max-yaw must be above 0 and at most 90 degrees.")
        if not self.min_face >= 0:
            raise UsageError("--min-face must be zero or more pixels.")
        for name in ("min_confidence", "min_sync"):
            if not 0 <= (getattr(self, name) or 0) <= 1:
                raise UsageError(f"--{name.replace('_', '-')} must be from 0 to 1.")


CLIPS = ClipOptions()
