"""The spoken words, drawn where they hide no face."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from asdcli.outputs.overlay.canvas import Canvas, Rect, even
from asdcli.outputs.overlay.lettering import LINE, text_width, wrap
from asdcli.outputs.overlay.marks import PANEL
from asdcli.outputs.overlay.palette import GREY, INK, WHITE, person_colour
from asdcli.turns.timeline import Timeline
from asdcli.turns.words import find_cues, need_words

_LINGER = 0.8  # seconds for which a cue stays up after its last word, unless the next begins


class Subtitles:
    def __init__(self, timeline: Timeline) -> None:
        need_words(timeline.run)
        self._cues = find_cues(timeline, on_sound_clock=False)
        self._starts = [cue.start for cue in self._cues]
        self._colours = {tier.id: person_colour(n) for n, tier in enumerate(timeline.people)}
        self._last: tuple[int, int] | None = None  # the cue that was drawn, and its top row

    def draw(self, canvas: Canvas, time: float, faces: Sequence[Rect], floor: int) -> None:
        """As low above the row `floor` as leaves the faces clear."""
        number = bisect_right(self._starts, time) - 1
        if number < 0 or time > (cue := self._cues[number]).end + _LINGER:
            return
        bounds = canvas.bounds
        size = max(round(min(bounds.width / 19, bounds.height / 22)), 10)
        gap, row, small = even(size / 3), even(size * LINE), max(round(0.75 * size), 10)
        room = min(bounds.width - 4 * gap, 28 * size)
        lines = [
            (name, small, self._colours.get(cue.id, GREY))
            for name in wrap(cue.name, small, room, 1)
        ]
        lines += [(line, size, WHITE) for line in wrap(cue.text, size, room, 8)]
        width = even(max(text_width(line, own) for line, own, _ in lines)) + 2 * gap
        height, left = len(lines) * row + gap, even((bounds.width - width) / 2)
        tops = range(even(max(floor - height - 3 * gap, 0)), -1, -2 * gap)
        kept = [self._last[1]] if self._last and self._last[0] == number else []
        spot = min(
            (Rect.at(left, top, width, height) for top in (*kept, *tops)),
            key=lambda spot: _hidden(spot, faces),
        )
        self._last = number, spot.top
        canvas.fill(spot, INK, PANEL)
        for index, (line, own, colour) in enumerate(lines):
            place = (bounds.width - text_width(line, own)) // 2
            canvas.write(line, own, colour, place, spot.top + (index + 1) * row - even(own * LINE))


def _hidden(spot: Rect, faces: Iterable[Rect]) -> int:
    parts = (spot.within(face) for face in faces)
    return sum(part.width * part.height for part in parts if part)
