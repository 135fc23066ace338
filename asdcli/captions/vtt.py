"""A run's captions as WebVTT."""

from pathlib import Path

from asdcli.captions.store import caption_turns
from asdcli.errors import InputError
from asdcli.files import whole_file
from asdcli.formats.webvtt import vtt_lines
from asdcli.people import load_people
from asdcli.runs import CAPTIONS, Run


def write_vtt(run: Run, path: Path) -> None:
    """One cue per captioned turn, on the video's clock, under the person's present name."""
    if not (run.folder / CAPTIONS).exists():
        raise InputError(f"{run.folder} has no captions. Make them with asd render --captions.")
    cues = [
        (turn.start, turn.end, name, [f"{name}: {turn.texts[0]}", *turn.texts[1:]])
        for turn in caption_turns(run, load_people(run))
        if turn.texts and (name := turn.person.name)
    ]
    with whole_file(path, run.inputs()) as scratch:
        scratch.write_text("".join(vtt_lines(cues)), encoding="utf-8", newline="\n")
