"""Where tags and panels go, so that they stay by their face and hide nothing that matters."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from asdcli.outputs.overlay.canvas import Rect, even

BELOW, RIGHT, LEFT = "below", "right", "left"

_APART = 2  # pixels between marks


def mouth_of(face: Rect) -> Rect:
    across, down = face.width // 4, face.height // 8
    return Rect(face.left + across, face.top + 5 * down, face.right - across, face.bottom - down)


class Layout:
    """One frame's places. Panels stay above the row `floor`, and `gap` away from their face."""

    def __init__(self, bounds: Rect, floor: int, gap: int, faces: Iterable[Rect]) -> None:
        self._bounds, self._gap = bounds, gap
        self._above_floor = bounds._replace(bottom=floor)
        self._faces = list(faces)
        self._taken: list[Rect] = []
        self._own: dict[Rect, list[Rect]] = defaultdict(list)

    def tag(self, face: Rect, border: int, width: int, height: int) -> Rect:
        """On top of the face's border, or else the nearest free place above or below."""
        wanted = Rect.at(face.left - border, face.top - border - height, width, height)
        wanted = wanted.moved_into(self._bounds)
        clear = self._free_in_column(wanted, [*self._obstacles(face), mouth_of(face)])
        near = [spot for spot in clear if spot.overlaps(face.grown(border + 2 * height))]
        spot = min(
            near or self._free_in_column(wanted, self._taken) or [wanted],
            key=lambda spot: (spot.top > wanted.top, abs(spot.top - wanted.top)),
        )
        return self._take(face, spot)

    def panel(
        self, face: Rect, width: int, height: int, sides: Sequence[str]
    ) -> tuple[str, Rect] | None:
        """The first of `sides` with room, and the place there.

        Where a face fills the picture, a panel may cover part of it, but never the mouth.
        """
        obstacles = self._obstacles(face)
        for spared in (face._replace(bottom=mouth_of(face).bottom), mouth_of(face)):
            for side in sides:
                spot = self._beside(face, side, width, height)
                if spot and not any(map(spot.overlaps, [spared, *obstacles])):
                    return side, self._take(face, spot)
        return None

    def _beside(self, face: Rect, side: str, width: int, height: int) -> Rect | None:
        left, top = {
            BELOW: (even((face.left + face.right - width) / 2), face.bottom + self._gap),
            RIGHT: (face.right + self._gap, face.top),
            LEFT: (face.left - self._gap - width, face.top),
        }[side]
        spot = Rect.at(left, top, width, height).moved_into(self._above_floor)
        if spot.bottom <= face.top:  # the face is behind the strip
            return None
        for mark in sorted(self._own[face], key=lambda mark: mark.top):
            if spot.overlaps(mark):
                spot = Rect.at(spot.left, mark.bottom + _APART, width, height)
        return spot if spot.bottom <= self._above_floor.bottom else None

    def _free_in_column(self, wanted: Rect, obstacles: Iterable[Rect]) -> list[Rect]:
        """`wanted`, and the places just above and below each obstacle, where those are free."""
        column = wanted._replace(top=0, bottom=self._bounds.bottom)
        rivals = [rect for rect in obstacles if rect.overlaps(column)]
        tops = [wanted.top]
        for rival in rivals:
            tops += [even(rival.top) - wanted.height - _APART, even(rival.bottom) + _APART]
        spots = (Rect.at(wanted.left, top, wanted.width, wanted.height) for top in tops)
        in_view = (spot for spot in spots if spot.within(column) == spot)
        return [spot for spot in in_view if not any(map(spot.overlaps, rivals))]

    def _obstacles(self, face: Rect) -> list[Rect]:
        return self._taken + [other for other in self._faces if other != face]

    def _take(self, face: Rect, spot: Rect) -> Rect:
        self._taken.append(spot)
        self._own[face].append(spot)
        return spot
