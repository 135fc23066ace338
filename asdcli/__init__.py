"""Tell who is speaking in a video.

>>> run = asdcli.detect("talk.mp4")
>>> asdcli.render(run, heatmaps=True)
"""

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

from asdcli.core.errors import AsdError, InputError, ModelError, UsageError

if TYPE_CHECKING:
    from asdcli.detection.detector import Detector, detect
    from asdcli.detection.events import Missing
    from asdcli.detection.live.answers import Answer
    from asdcli.detection.live.source import LiveSource
    from asdcli.detection.live.watching import live
    from asdcli.detection.many import detect_many
    from asdcli.evaluation import compare, evaluate
    from asdcli.outputs.editing.data_set import clips
    from asdcli.outputs.editing.reframing import reframe
    from asdcli.outputs.exports import export
    from asdcli.outputs.overlay.rendering import render
    from asdcli.outputs.report.explaining import explain
    from asdcli.outputs.review.server import review
    from asdcli.outputs.transcribing import transcribe
    from asdcli.runs.run import Run, find_run
    from asdcli.training.loop import train
    from asdcli.turns.importing import import_turns

logging.getLogger(__name__).addHandler(logging.NullHandler())  # the library prints nothing

# Loaded on first use, so that only what needs torch pays for importing it.
_HOMES = {
    "Detector": "detection.detector",
    "LiveSource": "detection.live.source",
    "Answer": "detection.live.answers",
    "Missing": "detection.events",
    "Run": "runs.run",
    "clips": "outputs.editing.data_set",
    "compare": "evaluation",
    "detect": "detection.detector",
    "detect_many": "detection.many",
    "evaluate": "evaluation",
    "explain": "outputs.report.explaining",
    "export": "outputs.exports",
    "find_run": "runs.run",
    "reframe": "outputs.editing.reframing",
    "render": "outputs.overlay.rendering",
    "import_turns": "turns.importing",
    "live": "detection.live.watching",
    "review": "outputs.review.server",
    "transcribe": "outputs.transcribing",
    "train": "training.loop",
}

__all__ = [
    "Answer",
    "AsdError",
    "Detector",
    "InputError",
    "LiveSource",
    "Missing",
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
    "import_turns",
    "live",
    "reframe",
    "render",
    "review",
    "train",
    "transcribe",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'asdcli' has no attribute '{name}'")
    return getattr(import_module(f"asdcli.{_HOMES[name]}"), name)
