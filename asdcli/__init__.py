"""Tell who is speaking in a video.

>>> run = asdcli.detect("talk.mp4")
>>> asdcli.render(run, heatmaps=True)
"""

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

from asdcli.errors import AsdError, InputError, ModelError, UsageError

if TYPE_CHECKING:
    from asdcli.batch import detect_many
    from asdcli.detector import Detector, detect
    from asdcli.editing.clipping import clips
    from asdcli.editing.reframing import reframe
    from asdcli.evaluation import compare, evaluate
    from asdcli.exports.writing import export
    from asdcli.overlay import render
    from asdcli.report import explain
    from asdcli.runs import Run, find_run
    from asdcli.training.loop import train

logging.getLogger(__name__).addHandler(logging.NullHandler())  # the library prints nothing

# Loaded on first use, so that only what needs torch pays for importing it.
_HOMES = {
    "Detector": "detector",
    "Run": "runs",
    "clips": "editing.clipping",
    "compare": "evaluation",
    "detect": "detector",
    "detect_many": "batch",
    "evaluate": "evaluation",
    "explain": "report",
    "export": "exports.writing",
    "find_run": "runs",
    "reframe": "editing.reframing",
    "render": "overlay",
    "train": "training.loop",
}

__all__ = [
    "AsdError",
    "Detector",
    "InputError",
    "ModelError",
    "Run",
    "UsageError",
    "clips",
    "compare",
    "detect",
    "detect_many",
    "evaluate",
    "explain",
    "export",
    "find_run",
    "reframe",
    "render",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'asdcli' has no attribute '{name}'")
    return getattr(import_module(f"asdcli.{_HOMES[name]}"), name)
