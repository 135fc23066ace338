"""Precision-recall and ROC curves."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from asdcli.core.errors import UsageError
from asdcli.core.files import check_replaceable, whole_file
from asdcli.evaluation.result import Evaluation

_SUFFIXES = (".png", ".svg", ".pdf")
_POINTS = 2000


def check_plot_path(path: Path, subject: str, force: bool) -> None:
    """`subject` says what is measured. Only an unchanged plot of the same is replaced."""
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"Cannot plot to {path}. End its name in {' or '.join(_SUFFIXES)}.")

    def is_ours() -> bool:
        data = path.read_bytes()
        return data.endswith(_seal(data[: -len(_seal(b"", subject))], subject))

    check_replaceable(path, is_ours, force)


def _seal(picture: bytes, subject: str) -> bytes:
    """A plot belongs to no run that could record it, so it ends in a mark that viewers ignore."""
    digest = hashlib.sha256(picture + os.fsencode(subject)).hexdigest()
    return f"<!-- asdcli {digest} -->\n".encode()


def plot_curves(results: Sequence[Evaluation], path: Path, subject: str) -> None:
    """Both curves of every result, in one picture."""
    figure = Figure(figsize=(10, 5.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    lines, names = [], []
    for result in results:
        if (curve := result.curve) is None:
            raise UsageError("--plot needs AVA labels. Leave it out for Columbia and RTTM.")
        precisions = curve.precisions()
        recalls = np.r_[0, curve.hits] / curve.positives
        precisions = np.r_[precisions[0] if len(precisions) else 0, precisions]
        (line,) = left.plot(*_thinned(recalls, precisions), drawstyle="steps-pre")
        name = f"{result.name}: {result.protocol} AP {result.ap:.4f}"
        if curve.negatives:
            alarms, hits = curve.roc()
            rates = _thinned(alarms / curve.negatives, hits / curve.positives)
            right.plot(*rates, color=line.get_color())
            name += f", AUC {result.figures['auc']:.4f}"
        lines.append(line)
        names.append(name.replace("$", r"\$"))  # or a file's name would be set as mathematics
    right.plot([0, 1], [0, 1], color="0.7", linestyle=":")
    left.set(title="Precision and recall", xlabel="Recall", ylabel="Precision (interpolated)")
    right.set(title="ROC", xlabel="False positive rate", ylabel="True positive rate")
    for axes in (left, right):
        axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
        axes.grid(alpha=0.3)
    figure.legend(lines, names, loc="outside lower center", frameon=False)
    with whole_file(path, [file for result in results for file in result.inputs]) as scratch:
        figure.savefig(scratch, dpi=130)
        picture = scratch.read_bytes()
        scratch.write_bytes(picture + _seal(picture, subject))


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kept = np.unique(np.linspace(0, len(x) - 1, _POINTS).round().astype(int))
    return x[kept], y[kept]
