"""How probabilities become turns. Light enough for the command line to import at start-up."""

import math
from dataclasses import dataclass

from asdcli.core.errors import UsageError


@dataclass(frozen=True, slots=True)
class TurnOptions:
    threshold: float | None = None  # a turn reaches this probability; None: the run's own
    hysteresis: float = 0.15  # and lasts while within this much of it
    min_turn: float = 0.2  # seconds
    min_pause: float = 0.3  # seconds; shorter pauses are bridged

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 < self.threshold <= 1:
            raise UsageError("--threshold must be above 0 and at most 1.")
        if not 0 <= self.hysteresis < 1:
            raise UsageError("--hysteresis must be at least 0 and below 1.")
        for name in ("min_turn", "min_pause"):
            if not 0 <= getattr(self, name) < math.inf:
                raise UsageError(f"--{name.replace('_', '-')} must be zero or more seconds.")

    def unless(self, whole: "TurnOptions | None") -> "TurnOptions":
        """Python callers give these one keyword at a time, or whole as `turns`."""
        if whole and self != TURNS:
            raise UsageError("Give either turns or keywords such as min_pause, not both.")
        return whole or self


TURNS = TurnOptions()
