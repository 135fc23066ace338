"""Scoring predictions against labels. The work is imported only when it is asked for."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from asdcli.errors import UsageError
from asdcli.evaluation.options import Options
from asdcli.options import OUT, DetectorOptions

if TYPE_CHECKING:
    from asdcli.evaluation.predictions import Source
    from asdcli.evaluation.result import Evaluation
    from asdcli.records import Progress
    from asdcli.runs import Run

_Path = str | os.PathLike[str]


def evaluate(
    gt: _Path, pred: "_Path | Run | Sequence[Run] | None" = None, **options: Any
) -> "Evaluation":
    """Measure one set of predictions, by default the runs in asd-out/. Keywords as `compare`."""
    listed = isinstance(pred, list | tuple) and any(isinstance(p, str | os.PathLike) for p in pred)
    if listed or (pred is not None and options.get("videos")):
        raise UsageError("evaluate measures one thing. Use asdcli.evaluation.compare for several.")
    return compare(gt, [] if pred is None else [pred], **options)[0]


def compare(
    gt: _Path,
    preds: "Sequence[_Path | Run | Sequence[Run]]" = (),
    *,
    videos: _Path | None = None,
    model: str | None = None,
    weights: _Path | None = None,
    device: str = "auto",
    out: _Path = OUT,
    progress: "Progress | None" = None,
    body_boxes: _Path | None = None,
    categories: _Path | None = None,
    plot: _Path | None = None,
    force: bool = False,
    **options: Any,
) -> "list[Evaluation]":
    """Measure each of `preds`, and then a model on `videos`, against the same labels.

    The keywords are the flags of `asd evaluate`; those not named here are the fields of `Options`.
    """
    from asdcli.evaluation.dispatch import measure
    from asdcli.evaluation.predictions import name_of

    if not videos and (model or weights):
        raise UsageError("--model and --weights need --videos, the folder of the labelled videos.")
    sources: list[Source] = [Path(p) if isinstance(p, str | os.PathLike) else p for p in preds]
    subject = "\n".join(map(str, [gt, *map(name_of, sources), videos, model, weights, out]))
    if plot:
        from asdcli.evaluation.plot import check_plot_path, plot_curves

        check_plot_path(Path(plot), subject, force)  # now, as --videos may take hours
    results = measure(
        Path(gt),
        sources if sources or videos else [Path(out)],
        Options(body_boxes=_optional(body_boxes), categories=_optional(categories), **options),
        _optional(videos),
        DetectorOptions(model=model, weights=_optional(weights), device=device),
        Path(out),
        progress,
    )
    if plot:
        plot_curves(results, Path(plot), subject)
    return results


def _optional(path: _Path | None) -> Path | None:
    return None if path is None else Path(path)
