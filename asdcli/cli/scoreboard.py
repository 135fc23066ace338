"""Evaluations as tables, side by side."""

from collections.abc import Sequence

from rich import box
from rich.table import Table

from asdcli.cli.console import out
from asdcli.evaluation.result import Evaluation

_AP = {"official": "Official AP", "end-to-end": "End-to-end AP"}
_COLUMNS = {  # of a breakdown; results side by side show the first two
    "columbia": ["rows", "f1", "precision", "recall"],
    "diarization": ["total", "der", "missed", "false_alarm", "confusion"],
}
_MOST_GROUPS = 20
_NAMES = {
    "ap": "AP",
    "auc": "AUC",
    "f1": "F1",
    "der": "Diarization error rate",
    "missed": "Missed (s)",
    "false_alarm": "False alarm (s)",
    "confusion": "Confusion (s)",
    "total": "Labelled speech (s)",
    "face_width": "Face width (pixels)",
    "orientation": "Orientation (degrees)",
    "head_to_body": "Face / body area",
    "category": "WASD category",
    "video": "Video, worst first",
}


def show(results: Sequence[Evaluation]) -> None:
    out.print(_summary(results))
    for kind in dict.fromkeys(kind for result in results for kind in result.breakdowns):
        out.print(_breakdown(kind, results))


def _summary(results: Sequence[Evaluation]) -> Table:
    table = _table("", [result.name for result in results])
    for protocol, name in _AP.items():  # a row each, so that the two are never read as one
        if any(result.protocol == protocol for result in results):
            table.add_row(
                name, *(_cell(r, "ap") if r.protocol == protocol else "" for r in results)
            )
    if any("ap_gain" in result.intervals for result in results):
        table.add_row("Gain in AP over the first", *(_gain(r, results[0]) for r in results))
    for key in dict.fromkeys(key for result in results for key in result.figures if key != "ap"):
        name = "Mean F1" if (key, results[0].protocol) == ("f1", "columbia") else _name(key)
        table.add_row(name, *(_cell(result, key) for result in results))
    return table


def _breakdown(kind: str, results: Sequence[Evaluation]) -> Table:
    keys = _COLUMNS.get(results[0].protocol, ["rows", "ap", "balanced_accuracy", "f1"])
    if len(results) > 1:
        keys = keys[:2]
        headers = [f"{_name(key)}\n{result.name}" for result in results for key in keys]
    else:
        headers = [_name(key) for key in keys]
    table = _table(_name(kind), headers)
    found = [result.breakdowns.get(kind, {}) for result in results]
    names = list(dict.fromkeys(group for groups in found for group in groups))
    for group in names[:_MOST_GROUPS]:
        cells = (_number(g[group][key]) if group in g else "" for g in found for key in keys)
        table.add_row(group, *cells)
    if len(names) > _MOST_GROUPS:
        table.caption = f"and {len(names) - _MOST_GROUPS:,} more: --json lists them all"
    return table


def _table(first: str, headers: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    table.add_column(first, overflow="fold")
    for header in headers:
        table.add_column(header, justify="right", overflow="fold")
    return table


def _name(key: str) -> str:
    return _NAMES.get(key, key.replace("_", " ").capitalize())


def _cell(result: Evaluation, key: str) -> str:
    return _number(result.figures[key]) + _interval(result, key) if key in result.figures else ""


def _gain(result: Evaluation, first: Evaluation) -> str:
    if "ap_gain" not in result.intervals or result.ap is None or first.ap is None:
        return ""
    return f"{result.ap - first.ap:+.4f}{_interval(result, 'ap_gain')}"


def _interval(result: Evaluation, key: str) -> str:
    return " [{:.3f}, {:.3f}]".format(*result.intervals[key]) if key in result.intervals else ""


def _number(value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"{value:,}" if isinstance(value, int) else f"{value:.4f}"
