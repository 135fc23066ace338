"""What an evaluation returns."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from asdcli.evaluation.metrics import Curve

Figures = dict[str, float | None]
"""Metrics and counts by name. None where a metric is undefined."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Evaluation:
    """One set of predictions, measured."""

    name: str
    protocol: str  # official, end-to-end, columbia or diarization
    figures: Figures
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)  # 95%, by figure
    breakdowns: dict[str, dict[str, Figures]] = field(default_factory=dict)  # by kind, then group
    notes: list[str]  # what was chosen or left out, and why
    inputs: list[Path]
    curve: Curve | None = None

    @property
    def ap(self) -> float | None:
        """Official or end-to-end AP as a fraction: see `protocol`."""
        return self.figures.get("ap")

    def is_comparable(self, other: "Evaluation") -> bool:
        """Whether both were measured in one way on as much labelled speech."""
        extent = ("videos", "positives", "total")
        return self.protocol == other.protocol and all(
            math.isclose(self.figures.get(name) or 0, other.figures.get(name) or 0, rel_tol=1e-3)
            for name in extent
        )

    def to_dict(self) -> dict[str, Any]:
        """As `asd evaluate --json` prints it."""
        return {
            "name": self.name,
            "protocol": self.protocol,
            **self.figures,
            "intervals": self.intervals,
            "breakdowns": self.breakdowns,
            "notes": self.notes,
        }


def defined(figures: dict[str, float]) -> Figures:
    return {name: None if math.isnan(value) else value for name, value in figures.items()}
