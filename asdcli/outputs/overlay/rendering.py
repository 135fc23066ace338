"""From a run's files to overlay.mp4."""

from collections.abc import Generator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from asdcli.captions import Captioner
from asdcli.captions.store import TurnCaption, caption_turns, model_needed
from asdcli.core.errors import InputError, UsageError
from asdcli.core.files import AnyPath
from asdcli.core.records import Progress, VideoInfo
from asdcli.media.encoder import QUICK, VideoWriter
from asdcli.media.frame import Frame
from asdcli.media.video import read_frames
from asdcli.outputs.overlay.figures import Figures
from asdcli.outputs.overlay.heat import HEATMAPS, Feed, models_offering, steady
from asdcli.outputs.overlay.motion import Motion
from asdcli.outputs.overlay.painter import Painter
from asdcli.outputs.overlay.strip import Strip
from asdcli.outputs.overlay.subtitles import Subtitles
from asdcli.people import Person, load_people
from asdcli.runs.outputs import run_output
from asdcli.runs.run import Run, find_run
from asdcli.runtime.threads import ahead
from asdcli.turns.timeline import load_timeline

if TYPE_CHECKING:
    from asdcli.detection.inspector import Explanation

OVERLAY = "overlay.mp4"


def render(
    run: Run | AnyPath | None = None,
    *,
    heatmaps: bool = False,
    evidence: bool = False,
    subtitles: bool = False,
    captions: bool = False,
    flow: bool = False,
    output: AnyPath | None = None,
    caption_model: AnyPath | None = None,
    device: str = "auto",
    force: bool = False,
    progress: Progress | None = None,
) -> Path:
    """Draw a run, as its files stand now, over the part of the video that it covers.

    `run` is a run, its folder or its video; the default is the latest in asd-out/.

    heatmaps, evidence: show the model's SE maps, or in their place the evidence for speaking.
    subtitles: show the spoken words, which `transcribe` stores.
    captions, caption_model: describe how each speaker looks.
    flow: show each face's optical flow.
    """
    if caption_model and not captions:
        raise UsageError("--caption-model needs --captions.")
    run = find_run(run)
    path = run.folder / OVERLAY if output is None else Path(output)
    info, people = run.video(), load_people(run)
    size = info.width // 2 * 2, info.height // 2 * 2
    painter = Painter(size, Figures(people, info.fps), Strip(people, run.manifest.span, size))
    with run_output(run, path, force) as scratch, ExitStack() as stack:
        if path.suffix.lower() not in (".mp4", ".m4v", ".mov"):
            raise UsageError(f"{path} would hold an MP4 video. Give a name that ends in .mp4.")
        explanations = _explanations(run, device, evidence) if heatmaps or evidence else None
        if captions:
            painter.captions = _captions(run, people, caption_model, device)
        if explanations:
            pieces = stack.enter_context(closing(explanations))
            painter.feed = Feed(stack.enter_context(closing(ahead(steady(pieces), depth=16))))
        if subtitles:
            painter.subtitles = Subtitles(load_timeline(run))
        if flow:
            painter.motion = Motion(run.manifest.shots)
        frames = stack.enter_context(closing(run_frames(run, info, progress)))
        with VideoWriter(scratch, info, size, run.sound(), run.manifest.span[0], QUICK) as writer:
            for frame in frames:
                writer.write(frame.time, *painter.paint(frame))
    return path


def run_frames(run: Run, info: VideoInfo, progress: Progress | None = None) -> Generator[Frame]:
    """The frames that the run covers."""
    with closing(read_frames(info, *run.manifest.span)) as frames:
        for done, frame in enumerate(frames, 1):
            yield frame
            if progress:
                progress(done, max(run.manifest.frames, done))


def _explanations(run: Run, device: str, evidence: bool) -> Generator["Explanation"]:
    from asdcli.detection.inspector import Inspector

    inspector = Inspector(run, device)
    if HEATMAPS["face"] not in inspector.offers:
        raise InputError(
            f"{run.folder} was made by {run.manifest.model}, which has no heatmaps. "
            f"Detect again with {models_offering(HEATMAPS['face'])}, or leave out --heatmaps."
        )
    return inspector.explanations(ablations=False, evidence=evidence)


def _captions(
    run: Run, people: list[Person], model: AnyPath | None, device: str
) -> list[TurnCaption]:
    if needed := model_needed(run, people, model):
        Captioner(needed, device).caption(run)
    return caption_turns(run, people)
