"""Reading a stream again from its start, while it is short enough to have been kept."""

from collections.abc import Callable, Iterator


class Tape[T]:
    """Each iteration repeats the items so far and then carries on, as long as `rewinds`."""

    def __init__(self, items: Iterator[T], size: Callable[[T], int], room: int) -> None:
        self._items, self._size, self._room = items, size, room
        self._kept: list[T] = []

    @property
    def rewinds(self) -> bool:
        return self._room >= 0

    def __iter__(self) -> Iterator[T]:
        yield from self._kept
        for item in self._items:
            self._room -= self._size(item)
            self._kept.append(item)
            if not self.rewinds:
                self._kept.clear()
            yield item
