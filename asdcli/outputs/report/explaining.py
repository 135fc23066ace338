"""From a run's files to report.html."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from urllib.parse import quote

from asdcli.core.errors import UsageError
from asdcli.core.files import AnyPath
from asdcli.core.records import Progress
from asdcli.outputs.report.findings import Findings, gather
from asdcli.outputs.report.page import write_page
from asdcli.outputs.report.pictures import take_pictures
from asdcli.people import Person
from asdcli.runs.outputs import run_output
from asdcli.runs.run import Run, find_run
from asdcli.turns.timeline import load_timeline

if TYPE_CHECKING:
    from asdcli.detection.inspector import Explanation

REPORT = "report.html"
EMBEDDED = 600  # seconds of preview that a page holds; browsers choke on much more


def explain(
    run: Run | AnyPath | None = None,
    *,
    output: AnyPath | None = None,
    stills: AnyPath | None = None,
    at: Sequence[float] | None = None,
    device: str = "auto",
    force: bool = False,
    progress: Progress | None = None,
) -> Path:
    """Write a run's report. Beyond ten minutes, its preview goes in a file beside it.

    `run` is a run, its folder or its video; the default is the latest in asd-out/.

    stills, at: in place of the report, fill a folder with heatmap pictures of these seconds.
    """
    if (at and not stills) or (stills and output):
        raise UsageError("--at goes with --stills, and --output without it.")
    run = find_run(run)
    if stills:
        from asdcli.outputs.report.stills import write_stills

        write_stills(run, Path(stills), at or (), device, force, progress)
        return Path(stills)
    path = run.folder / REPORT if output is None else Path(output)
    info, timeline, (start, end) = run.video(), load_timeline(run), run.manifest.span
    people = [tier.person for tier in timeline.tiers if tier.person]
    with run_output(run, path, force) as scratch, ExitStack() as stack:
        if path.suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"{path} would hold a web page. Give a name that ends in .html.")
        beside = path.with_suffix(".preview.mp4") if end - start > EMBEDDED else None
        if beside:
            preview = stack.enter_context(run_output(run, beside, force))
        else:
            preview = Path(stack.enter_context(TemporaryDirectory()), "preview.mp4")
        findings, offered, caveat = _look_inside(run, people, device, progress)
        samples = [sample for found in findings.values() for sample in found.strip]
        drawing = _second_half(progress) if progress and offered else progress
        pictures = take_pictures(run, info, people, samples, preview, drawing)
        video = quote(os.fsencode(beside.name)) if beside else preview
        write_page(scratch, timeline, findings, pictures, video, offered, caveat)
    return path


def _look_inside(
    run: Run, people: Sequence[Person], device: str, progress: Progress | None
) -> tuple[dict[str, Findings], tuple[str, ...], str | None]:
    """The findings, what the model offers, and any warning about them."""
    from asdcli.detection.inspector import Inspector

    inspector = Inspector(run, device)
    if not (offered := inspector.offers):
        return gather(people, ()), offered, None
    with closing(inspector.explanations(evidence=True)) as pieces:
        findings = gather(people, _first_half(pieces, run, progress) if progress else pieces)
    return findings, offered, inspector.caveat


def _first_half(
    pieces: Iterable["Explanation"], run: Run, progress: Progress
) -> Iterator["Explanation"]:
    """The video is read twice: for the model, and then for the pictures."""
    (start, end), frames = run.manifest.span, run.manifest.frames
    reached = start
    for piece in pieces:
        reached = min(piece.times.max(initial=reached), end)
        progress(int(frames * (reached - start) / (end - start)), 2 * frames)
        yield piece


def _second_half(progress: Progress) -> Progress:
    return lambda done, total: progress(total + done, 2 * total)
