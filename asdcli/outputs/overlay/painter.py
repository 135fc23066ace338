"""One frame's overlay, layer by layer."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from asdcli.captions.store import TurnCaption
from asdcli.media.frame import Frame
from asdcli.outputs.overlay.canvas import Canvas
from asdcli.outputs.overlay.figures import Figures
from asdcli.outputs.overlay.heat import Feed, Heat
from asdcli.outputs.overlay.layout import mouth_of
from asdcli.outputs.overlay.marks import Marks
from asdcli.outputs.overlay.motion import Motion
from asdcli.outputs.overlay.strip import Strip
from asdcli.outputs.overlay.subtitles import Subtitles


@dataclass(slots=True)
class Painter:
    """Give it frames in order. Boxes and names are always drawn; the rest if it is set."""

    size: tuple[int, int]  # even
    figures: Figures
    strip: Strip | None = None
    feed: Feed | None = None
    motion: Motion | None = None
    captions: Sequence[TurnCaption] = ()
    subtitles: Subtitles | None = None
    _heat: Heat = field(default_factory=Heat, init=False)
    _sides: dict[tuple[str, str], str] = field(default_factory=dict, init=False)

    def paint(self, frame: Frame) -> list[np.ndarray]:
        canvas, time = Canvas(frame, self.size), frame.time
        faces = {f: rect for f in self.figures.at(time) if (rect := canvas.place(f.face))}
        samples = {f: s for f in faces if self.feed and (s := self.feed.at(f.track, time))}
        said = {c.person.id: c.texts for c in self.captions if c.start <= time < c.end}
        floor = self.strip.turn_to(time, frame.matrix) if self.strip else self.size[1]
        marks = Marks(canvas, floor, faces.values(), self._sides)
        if self.motion:
            self.motion.advance(frame)

        self._heat.draw(canvas, list(samples.values()))
        for figure in faces:
            marks.body_box(figure)
        if self.strip:
            with canvas.sparing(face for face in faces.values() if mouth_of(face).bottom > floor):
                self.strip.draw(canvas, time)
        for figure, face in faces.items():
            marks.face_box(figure, face)
        for figure, face in faces.items():
            marks.tag(figure, face)
        # Room may run out, so speakers choose first.
        for figure, face in sorted(faces.items(), key=lambda pair: not pair[0].speaking):
            if self.motion:
                marks.flow(figure, face, self.motion)
            if figure in samples and (gates := samples[figure].importance) is not None:
                marks.importance(figure, face, gates)
            marks.caption(figure, face, said.get(figure.person.id, ()))
        if self.subtitles:
            self.subtitles.draw(canvas, time, list(faces.values()), floor)
        return canvas.planes
