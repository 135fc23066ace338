"""How far the pipeline looks ahead: as far as helps for a file, and briefly for a live source."""

import math
from dataclasses import dataclass
from typing import Self

from asdcli.core.errors import UsageError
from asdcli.models.speaker.specs import Spec

LATENCY, _LEAST, _MOST = 1.0, 0.6, 5.0  # seconds
_FIXED = 0.26  # seconds that finding cuts and the work itself take


@dataclass(frozen=True, slots=True)
class Pace:
    block: float = 1.0  # seconds tracked at once; each block waits for the next
    ahead: int | None = None  # frames that a decision waits for; None: a whole window
    gap: float = math.inf  # seconds without a frame that end a shot

    @classmethod
    def within(cls, latency: float, spec: Spec) -> Self:
        block = min(0.16 * latency, 1)
        ahead = int((latency - _FIXED - 2 * block) * spec.rate) - spec.context
        return cls(block, min(max(ahead, 0), spec.window // 2), gap=0.5)

    @property
    def is_live(self) -> bool:
        return self.ahead is not None


WHOLE = Pace()


def check_latency(latency: float) -> None:
    if not _LEAST <= latency <= _MOST:
        raise UsageError(f"--latency must be from {_LEAST} to {_MOST:g} seconds.")
