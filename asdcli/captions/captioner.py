"""Captioning a run: the speaker's body, once in each turn."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asdcli.captions.store import (
    DEFAULT,
    Caption,
    match_turns,
    model_id,
    read_captions,
    write_captions,
)
from asdcli.captions.wording import main_and_other
from asdcli.core import geometry
from asdcli.core.errors import InputError
from asdcli.core.files import AnyPath
from asdcli.core.records import Progress, VideoInfo
from asdcli.media.video import read_frames
from asdcli.people import Person, load_people
from asdcli.runs.outputs import is_edited
from asdcli.runs.run import CAPTIONS, Run
from asdcli.turns import Turn

BATCH = 8


class _Moment(NamedTuple):
    track: str
    time: float
    box: np.ndarray


class Captioner:
    """Loads at once, so that a missing extra or model is known before any long work."""

    def __init__(self, model: AnyPath = DEFAULT, device: str = "auto") -> None:
        from asdcli.models.captioner import CaptionNetwork

        self.model = model_id(model)
        self._network = CaptionNetwork.load(self.model, device)

    def describe(self, images: list[np.ndarray]) -> list[tuple[str, str | None]]:
        """The main and the other caption of each RGB image."""
        return [main_and_other(beams) for beams in self._network.beams(images)]

    def caption(self, run: Run, progress: Progress | None = None) -> Path:
        """Store a caption for each turn that has none from this model. Returns the file."""
        info, (model, stored) = run.video(), read_captions(run)
        if model != self.model and is_edited(run, run.folder / CAPTIONS):
            raise InputError(
                f"{run.folder / CAPTIONS} has your changes, which {self.model} would replace. "
                "Move it, or leave out --caption-model."
            )
        # Those of turns that a correction removed are kept too, in case it is undone.
        captions = stored if model == self.model else []
        turns = match_turns(load_people(run), captions)
        moments = [_middle(person, turn) for person, turn, caption in turns if not caption]
        moments.sort(key=lambda moment: moment.time)
        for first in range(0, len(moments), BATCH):
            batch = moments[first : first + BATCH]
            texts = self.describe([_crop(info, moment, self._network.side) for moment in batch])
            captions += [Caption(m.track, m.time, *t) for m, t in zip(batch, texts, strict=True)]
            if progress:
                progress(first + len(batch), len(moments))
        return write_captions(run, self.model, captions)


def _middle(person: Person, turn: Turn) -> _Moment:
    """The person's row nearest the middle of the turn; its face stands in for an unknown body."""
    middle = (turn.start + turn.end) / 2
    nearest = ((track, int(np.abs(track.times - middle).argmin())) for track in person.tracks)
    track, row = min(nearest, key=lambda pair: abs(pair[0].times[pair[1]] - middle))
    box = track.bodies[row] if geometry.areas(track.bodies[row]) > 0 else track.faces[row]
    time = float(np.clip(track.times[row], turn.start, turn.end - 1e-6))
    return _Moment(track.id, time, box)


def _crop(info: VideoInfo, moment: _Moment, side: int) -> np.ndarray:
    # Turns lie seconds apart, so seeking to each decodes less than one pass would.
    for early in (0.5 / info.fps, 1.0):  # a row's time may be a little past the last frame's
        with closing(read_frames(info, max(moment.time - early, 0))) as frames:
            if frame := next(frames, None):
                return frame.rgb(geometry.clip(moment.box, info.width, info.height), side, side)
    raise InputError(
        f"{info.path} has no frame at {moment.time:.2f} s, where {moment.track} speaks. "
        "Check the times in predictions.csv."
    )
