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
from asdcli.media.encoder import QUICK, VideoWriter
from asdcli.outputs.overlay.rendering import run_frames
from asdcli.outputs.report.findings import Findings, gather
from asdcli.outputs.report.page import write_page
from asdcli.outputs.report.pictures import Photographer, preview_size
from asdcli.people import Person
from asdcli.runs.outputs import run_output
from asdcli.runs.run import Run, find_run
from asdcli.turns.timeline import load_timeline

if TYPE_CHECKING:
    from asdcli.detection.inspector import Explanation, Inspector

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
        from asdcli.detection.inspector import Inspector

        inspector, size = Inspector(run, device), preview_size(info)
        with VideoWriter(preview, info, size, run.sound(), start, QUICK) as writer:
            regions = inspector.regions if inspector.offers else None
            photographer = Photographer(people, info.fps, writer, regions)
            findings = _look(run, people, inspector, photographer, progress)
        video = quote(os.fsencode(beside.name)) if beside else preview
        pictures = photographer.pictures(findings)
        write_page(scratch, timeline, findings, pictures, video, inspector.offers, inspector.caveat)
    return path


def _look(
    run: Run,
    people: Sequence[Person],
    inspector: "Inspector",
    photographer: Photographer,
    progress: Progress | None,
) -> dict[str, Findings]:
    """One pass over the video serves both the model and the pictures."""
    if not (inspector.offers and any(person.tracks for person in people)):
        with closing(run_frames(run, run.video(), progress)) as frames:
            for frame in frames:
                photographer.take(frame)
        return gather(people, ())

    def counted(pieces: Iterable["Explanation"]) -> Iterator["Explanation"]:
        for piece in pieces:
            yield piece
            if progress:
                progress(photographer.frames, max(run.manifest.frames, photographer.frames))

    with closing(inspector.explanations(evidence=True, watch=photographer.take)) as pieces:
        return gather(people, counted(pieces))
