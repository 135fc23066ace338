"""The strip along the bottom: one lane per person, a minute or less at a time."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from asdcli.core import spans
from asdcli.core.spans import Span
from asdcli.outputs.overlay.canvas import Canvas, Rect, Sprite, even
from asdcli.outputs.overlay.figures import shown_name
from asdcli.outputs.overlay.lettering import letter, shorten, text_width
from asdcli.outputs.overlay.marks import PANEL, small_size, text_size
from asdcli.outputs.overlay.palette import GREY, INK, WHITE, Colour, person_colour
from asdcli.people import Person
from asdcli.turns import find_turns
from asdcli.turns.finding import find_visible

_PAGE = 60  # seconds at most; beyond this, short turns would be thinner than a pixel
_SHARE = 0.3  # of the picture's height, at most
_LANES = 5  # beyond which only those who speak get one


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


class Strip:
    """A thin line while a person is in view, and a thick bar for each of their turns."""

    def __init__(self, people: Sequence[Person], span: Span, size: tuple[int, int]) -> None:
        self._people, self._size = people, size
        self._visible = [find_visible(person) for person in people]
        self._turns = [spans.as_array(find_turns(person)) for person in people]
        self._pages = max(math.ceil((span[1] - span[0]) / _PAGE), 1)
        self._start, self._length = span[0], max(span[1] - span[0], 1e-3) / self._pages
        self._text = small_size(text_size(*size))
        self._row, self._gap = even(1.25 * self._text), even(self._text / 2)
        self._page: int | None = None
        self._sprite: Sprite | None = None
        self._lanes = Rect(0, size[1], *size)

    def draw(self, canvas: Canvas, time: float) -> None:
        if self._sprite:
            canvas.blend(self._sprite, 0, self._lanes.top)
            share = (time - self._start) / self._length - (self._page or 0)
            x = self._lanes.left + even(min(max(share, 0), 1) * self._lanes.width)
            head = self._lanes._replace(left=x, right=x + max(even(self._text / 8), 2))
            canvas.fill(head, WHITE)

    def turn_to(self, time: float, matrix: int) -> int:
        """Prepare the page that holds `time`, and return the strip's first row."""
        page = min(max(int((time - self._start) / self._length), 0), self._pages - 1)
        if page != self._page:
            self._page, start = page, self._start + page * self._length
            self._compose((start, start + self._length), matrix)
        return self._lanes.top

    def _choose(self, page: Span) -> tuple[list[int], int]:
        """The people who get a lane, and how many more are seen or heard."""
        spoken = {
            index: spans.total(spans.intersect(self._turns[index], [page]))
            for index, visible in enumerate(self._visible)
            if len(spans.intersect(spans.union(visible, self._turns[index]), [page]))
        }
        room = max(int((_SHARE * self._size[1] - self._gap) / self._row) - 1, 0)
        wanted = max(sum(seconds > 0 for seconds in spoken.values()), _LANES)
        shown = sorted(spoken, key=lambda index: -spoken[index])[: min(wanted, room)]
        return sorted(shown), len(spoken) - len(shown)

    def _compose(self, page: Span, matrix: int) -> None:
        (width, height), text, row, gap = self._size, self._text, self._row, self._gap
        shown, others = self._choose(page)
        if not shown or width < 12 * text:
            self._sprite, self._lanes = None, Rect(0, height, width, height)
            return
        longest = min(8 * text, width // 4)
        names = [shorten(shown_name(self._people[index]), text, longest) for index in shown]
        more = f"+{others}" if others else ""
        left = even(max(text_width(name, text) for name in [*names, more])) + 2 * gap
        right, bottom = width - gap, len(shown) * row + gap // 4 * 2
        chart = _Chart((width, bottom + row), page, (left, right), text)
        for lane, (index, name) in enumerate(zip(shown, names, strict=True)):
            top, colour = bottom - (len(shown) - lane) * row, person_colour(index)
            chart.write(name, colour, gap, top)
            chart.bars(self._visible[index], top + row // 2, max(text // 10, 1), GREY)
            chart.bars(self._turns[index], top + row // 2, even(0.66 * row), colour)
        chart.write(more, GREY, gap, bottom)
        chart.axis(bottom, gap)
        top = height - chart.image.height
        self._sprite = Sprite.of(np.asarray(chart.image), matrix)
        self._lanes = Rect(left, top, right, top + bottom)


class _Chart:
    """A dark picture on which the times of `page` run between two `columns`."""

    def __init__(
        self, size: tuple[int, int], page: Span, columns: tuple[int, int], text: int
    ) -> None:
        self.image = Image.new("RGBA", size, (*INK, round(255 * PANEL)))
        self._draw = ImageDraw.Draw(self.image)
        self._page, self._columns, self._text = page, columns, text

    def write(self, words: str, colour: Colour, left: int, top: int) -> None:
        self.image.paste((*colour, 255), (left, top), Image.fromarray(letter(words, self._text)))

    def bars(self, times: np.ndarray, middle: int, thickness: int, colour: Colour) -> None:
        top, times = middle - thickness // 2, spans.intersect(times, [self._page])
        for x1, x2 in np.interp(times, self._page, self._columns).round().tolist():
            self._draw.rectangle((x1, top, max(x2 - 1, x1), top + thickness - 1), colour)

    def axis(self, top: int, gap: int) -> None:
        """Round times, from the row `top` down, as close as they stay legible."""
        (start, end), (left, right), text = self._page, self._columns, self._text
        shortest = 7 * text * (end - start) / (right - left)
        step = next((step for step in (1, 2, 5, 10, 15, 30) if step > shortest), _PAGE)
        for second in range(math.ceil(start / step) * step, math.ceil(end), step):
            x = round(np.interp(second, self._page, self._columns))
            if x + gap + text_width(clock(second), text) < self.image.width:
                self._draw.rectangle((x, top + text // 3, x + text // 20, self.image.height), GREY)
                self.write(clock(second), GREY, x + gap // 2 + 1, top - 1)
