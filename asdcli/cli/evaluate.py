"""asd evaluate"""

import json
import re
from pathlib import Path
from typing import Annotated

import typer

from asdcli.cli.console import note, progress_bar
from asdcli.cli.scoreboard import show
from asdcli.core.errors import UsageError
from asdcli.evaluation import compare
from asdcli.evaluation.options import COLLAR, IOU, Protocol
from asdcli.models.catalog import MODEL
from asdcli.runs.run import OUT


def command(
    gt: Annotated[
        Path,
        typer.Option(
            help="Labels: an AVA CSV, a folder of them, a corrected run, Columbia's label folder, "
            "or an .rttm file."
        ),
    ],
    pred: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH",
            help="A CSV, a run or its video, or a folder of CSVs or runs. Repeat it to compare. "
            "Default: the runs in --out.",
        ),
    ] = None,
    videos: Annotated[
        Path | None,
        typer.Option(help="Score the labelled boxes from the videos in this folder. Resumes."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help=f"The model for --videos. Default: {MODEL}.")
    ] = None,
    weights: Annotated[Path | None, typer.Option(help="A checkpoint for --videos.")] = None,
    device: Annotated[str, typer.Option(help="Where --videos runs the model.")] = "auto",
    out: Annotated[Path, typer.Option(help="The folder of runs.")] = OUT,
    body_boxes: Annotated[
        Path | None, typer.Option(help="Labelled bodies, with the labels' times and entity ids.")
    ] = None,
    categories: Annotated[
        Path | None, typer.Option(help="WASD's dataset_division.txt, for results by category.")
    ] = None,
    frame_size: Annotated[
        str | None, typer.Option(metavar="WxH", help="The videos' size, for predictions in a CSV.")
    ] = None,
    protocol: Annotated[
        Protocol, typer.Option(help="Join on the labelled boxes, or match detections to them.")
    ] = "auto",
    iou: Annotated[float, typer.Option(help="The least overlap for an end-to-end match.")] = IOU,
    threshold: Annotated[
        float | None,
        typer.Option(help="The least score that is speaking. Default: the predictions' labels."),
    ] = None,
    collar: Annotated[
        float, typer.Option(help="Seconds left out on each side of an RTTM boundary.")
    ] = COLLAR,
    intervals: Annotated[
        bool, typer.Option("--intervals", help="Add 95% bootstrap intervals over videos.")
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(help="Draw PR and ROC curves to this PNG, SVG or PDF.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Let --plot replace another file.")
    ] = False,
) -> None:

    with progress_bar("Evaluating", "rows") as progress:
        results = compare(
            gt,
            pred or (),
            videos=videos,
            model=model,
            weights=weights,
            device=device,
            out=out,
            progress=progress,
            body_boxes=body_boxes,
            categories=categories,
            frame_size=_size(frame_size) if frame_size else None,
            protocol=protocol,
            iou=iou,
            threshold=threshold,
            collar=collar,
            intervals=intervals,
            plot=plot,
            force=force,
        )
    for result in results:
        for line in result.notes:
            note(f"{result.name}: {line}")
    if not all(result.is_comparable(results[0]) for result in results):
        note("Warning: these results differ in protocol or in labels, and are not comparable.")
    if plot:
        note(f"Wrote {plot}")
    if as_json:
        found = [result.to_dict() for result in results]
        typer.echo(json.dumps(found[0] if len(found) == 1 else {"results": found}, indent=2))
    else:
        show(results)


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)[xX](\d+)", text)):
        raise UsageError("--frame-size must be a width and a height in pixels, as in 1280x720.")
    return int(match[1]), int(match[2])
