"""A reframing plan, and the file in which users edit it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from asdcli.core.errors import InputError
from asdcli.core.records import interpolate


@dataclass(frozen=True, slots=True, eq=False)
class Pane:
    people: list[str]  # ids or names; nobody means the whole frame
    keys: np.ndarray  # (K, 5) time, x1, y1, x2, y2 in the source's pixels; empty until framed

    def box(self, time: float) -> np.ndarray:
        if len(self.keys) == 1:
            return self.keys[0, 1:]
        return interpolate(np.asarray(time), self.keys[:, 0], self.keys[:, 1:])


@dataclass(frozen=True, slots=True, eq=False)
class View:
    start: float
    end: float
    panes: list[Pane]  # one, or two for a split screen


def unframed(people: list[str]) -> Pane:
    return Pane(people, np.empty((0, 5)))


def describe(pane: Pane) -> dict[str, Any]:
    keys = [[round(time, 3), *map(round, box)] for time, *box in pane.keys.tolist()]
    return {"people": pane.people, "keys": keys}


def plan_text(views: list[View]) -> str:
    """One view on each line. A view ends where the next starts, so no edit can leave a gap."""
    lines = ({"start": view.start, "panes": list(map(describe, view.panes))} for view in views)
    body = ",\n".join(f"  {json.dumps(line, ensure_ascii=False)}" for line in lines)
    return f'{{"end": {views[-1].end}, "views": [\n{body}\n]}}\n'


def read_plan(path: Path, frame: tuple[int, int]) -> list[View]:
    where = ""
    try:
        stored = json.loads(path.read_bytes())
        end, views = float(stored["end"]), []
        if not stored["views"] or not np.isfinite(end):
            raise ValueError("it needs views and an end")
        for number, view in reversed(list(enumerate(stored["views"], 1))):
            where, start = f", view {number}", float(view["start"])
            if not 0 <= start < end:
                raise ValueError("it must start at 0 or later, and before what follows it")
            if len(view["panes"]) not in (1, 2):
                raise ValueError("it needs one or two panes")
            views.append(View(start, end, [_pane(pane, frame) for pane in view["panes"]]))
            end = start
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path}{where}: {cause}. Correct the plan, or delete it to plan afresh."
        ) from error
    return views[::-1]


def _pane(stored: dict[str, Any], frame: tuple[int, int]) -> Pane:
    people = stored.get("people", [])
    if not isinstance(people, list) or not all(isinstance(name, str) for name in people):
        raise ValueError('people must be a list such as ["P1"]')
    if not (rows := stored.get("keys")):
        return unframed(people)
    if not all(isinstance(row, list) and len(row) == 5 for row in rows):
        raise ValueError("each key must be [time, x1, y1, x2, y2]")
    keys = np.array(rows, float)
    if not np.isfinite(keys).all() or (np.diff(keys[:, 0]) < 0).any():
        raise ValueError("the keys must be numbers, in order of time")
    first, second = keys[:, 1:3], keys[:, 3:]
    if (first < 0).any() or (second < first + 2).any() or (second > frame).any():
        raise ValueError(f"a box is empty or leaves the {frame[0]} x {frame[1]} frame")
    return Pane(people, keys)
