"""Boxes, name tags, importance bars and flow pictures and captions."""

from collections.abc import Collection, Sequence
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageDraw

from asdcli.outputs.overlay.canvas import Canvas, Rect, Sprite, even
from asdcli.outputs.overlay.figures import Figure, shown_name
from asdcli.outputs.overlay.heat import STREAMS
from asdcli.outputs.overlay.layout import BELOW, LEFT, RIGHT, Layout
from asdcli.outputs.overlay.lettering import LINE, letter, shorten, text_width, wrap
from asdcli.outputs.overlay.motion import Motion
from asdcli.outputs.overlay.palette import GREY, INK, WHITE, Colour

PANEL = 0.85  # opacity behind text

_CROWD = 8  # faces in view beyond which text shrinks
_SIDES = {  # of the face, the best first
    "flow": (RIGHT, LEFT, BELOW),
    "importance": (BELOW, RIGHT, LEFT),
    "caption": (BELOW, RIGHT, LEFT),
}


def text_size(width: int, height: int, faces: int = 1) -> int:
    """In proportion to the picture, so that 4K on a small screen reads as 720p does."""
    share = _CROWD / max(faces, _CROWD)
    return max(round((share * width * height) ** 0.5 / 46), 12)


def small_size(size: int) -> int:
    return max(round(0.72 * size), 10)


class Marks:
    """Draws on one frame that shows `faces`, with panels above the row `floor`.

    `sides` carries each panel's side of its face from frame to frame, so that it does not hop.
    """

    def __init__(
        self, canvas: Canvas, floor: int, faces: Collection[Rect], sides: dict[tuple[str, str], str]
    ) -> None:
        self._canvas, self._sides = canvas, sides
        self._size = text_size(canvas.bounds.width, canvas.bounds.height, len(faces))
        self._small = small_size(self._size)
        self._gap = even(self._size / 3.5)
        self._line = max(even(self._size / 10), 2)
        self._layout = Layout(canvas.bounds, floor, 2 * self._gap, faces)

    def body_box(self, figure: Figure) -> None:
        if body := self._canvas.place(figure.body):
            self._canvas.outline(body, self._line, figure.colour, 0.9 if figure.speaking else 0.55)

    def face_box(self, figure: Figure, face: Rect) -> None:
        thickness, edge = self._thickness(figure), self._line // 2
        # The dark edge keeps a light box visible on a light wall.
        self._canvas.outline(face.grown(thickness + edge), edge, INK, 0.45)
        self._canvas.outline(face.grown(thickness), thickness, figure.colour)

    def tag(self, figure: Figure, face: Rect) -> None:
        """Filled, with a loudspeaker, for a speaker; dark and bare for a listener."""
        canvas, size, gap = self._canvas, self._size, self._gap
        height = even(size * LINE)
        verdict = "edited" if figure.corrected else f"{figure.score:.0%}"
        room = max(text_width(verdict, size), text_width("100%", size))
        longest = min(11 * size, canvas.bounds.width - height - room - 3 * gap)
        name = shorten(shown_name(figure.person), size, longest)
        icon = height if figure.speaking else 0
        width = even(icon + text_width(name, size) + room + 3 * gap)
        spot = self._layout.tag(face, self._thickness(figure), width, height)
        if figure.speaking:
            canvas.fill(spot, figure.colour)
            canvas.blend(_loudspeaker(height, canvas.matrix), spot.left + gap // 2, spot.top)
        else:
            canvas.fill(spot, INK, PANEL)
        ink, pale = (INK, INK) if figure.speaking else (figure.colour, GREY)
        canvas.write(name, size, ink, spot.left + gap + icon, spot.top)
        canvas.write(verdict, size, pale, spot.right - gap - text_width(verdict, size), spot.top)

    def importance(self, figure: Figure, face: Rect, gates: np.ndarray) -> None:
        """Each stream's mean gate, on a scale from 0 to 1."""
        canvas, size, gap = self._canvas, self._small, self._gap
        row, bar = even(1.2 * size), even(3.6 * size)
        label, number = even(text_width("audio", size)), even(text_width("0.00", size))
        width, height = label + bar + number + 4 * gap, len(STREAMS) * row + gap
        if not (spot := self._panel("importance", figure, face, width, height)):
            return
        left, top = spot.left + label + 2 * gap, spot.top + even(gap / 2)
        canvas.blend(_column(STREAMS, size, row, canvas.matrix), spot.left + gap, top)
        numbers = tuple(f"{gate:.2f}" for gate in gates.tolist())
        canvas.blend(_column(numbers, size, row, canvas.matrix), left + bar + gap, top)
        for index, gate in enumerate(gates.tolist()):
            track = Rect.at(left, top + index * row + even(0.4 * size), bar, even(0.6 * size))
            canvas.fill(track, WHITE, 0.2)
            canvas.fill(track._replace(right=left + round(gate * bar)), figure.colour)

    def caption(self, figure: Figure, face: Rect, texts: Sequence[str]) -> None:
        """The main caption in white, then the other in grey."""
        size, gap = self._small, self._gap
        longest, row = min(16 * size, self._canvas.bounds.width - 2 * gap), even(size * LINE)
        lines: list[tuple[str, Colour]] = []
        for text, colour in zip(texts, (WHITE, GREY), strict=False):
            lines += [(line, colour) for line in wrap(text, size, longest)]
        if not lines:
            return
        width = even(max(text_width(line, size) for line, _ in lines)) + 2 * gap
        if spot := self._panel("caption", figure, face, width, len(lines) * row + gap):
            for index, (line, colour) in enumerate(lines):
                top = spot.top + gap // 2 + index * row
                self._canvas.write(line, size, colour, spot.left + gap, top)

    def flow(self, figure: Figure, face: Rect, motion: Motion) -> None:
        side = even(np.clip(face.height, 3 * self._size, 7 * self._size))
        if spot := self._panel("flow", figure, face, side, side):
            picture = Sprite.of(motion.picture(figure.face), self._canvas.matrix, (side, side))
            self._canvas.blend(picture, spot.left, spot.top)
            self._canvas.outline(spot, self._line, figure.colour)

    def _thickness(self, figure: Figure) -> int:
        return self._line * (2 if self._size < 18 else 3) if figure.speaking else self._line

    def _panel(self, kind: str, figure: Figure, face: Rect, width: int, height: int) -> Rect | None:
        """Darken a place by the face, if there is room."""
        key = figure.track, kind
        sides = sorted(_SIDES[kind], key=lambda side: side != self._sides.get(key))
        if not (found := self._layout.panel(face, width, height, sides)):
            return None
        self._sides[key], spot = found
        self._canvas.fill(spot, INK, PANEL)
        return spot


@cache
def _loudspeaker(side: int, matrix: int) -> Sprite:
    image = Image.new("L", (100, 100))
    draw = ImageDraw.Draw(image)
    draw.polygon([(12, 39), (27, 39), (47, 21), (47, 79), (27, 61), (12, 61)], 255)
    for radius in (22, 39):
        draw.arc((46 - radius, 50 - radius, 46 + radius, 50 + radius), -48, 48, 255, 8)
    mask = np.asarray(image.resize((side, side), Image.Resampling.LANCZOS))
    return Sprite.of_mask(mask, INK, matrix)


@lru_cache(maxsize=256)
def _column(texts: tuple[str, ...], size: int, row: int, matrix: int) -> Sprite:
    """Lines of text as one picture, since each blend costs far more than its pixels do."""
    masks = [letter(text, size) for text in texts]
    whole = np.zeros((len(masks) * row + len(masks[0]), max(m.shape[1] for m in masks)), np.uint8)
    for index, mask in enumerate(masks):
        whole[index * row :][: len(mask), : mask.shape[1]] |= mask
    return Sprite.of_mask(whole, WHITE, matrix)
