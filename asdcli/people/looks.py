"""What each track looks like, gathered from a few of its frames."""

from collections import Counter

import numpy as np

from asdcli.media.frame import Frame
from asdcli.people.clothes import colours
from asdcli.people.network import HEIGHT, WIDTH, Embedder, portrait_box

_BATCH = 24  # pictures embedded at once, at a fifth of the cost of one at a time
_CLOTHES = 1.4  # the length of their part of a vector, to the network's 1


class Looks:
    """One video's. Each track keeps only the sum of its vectors."""

    def __init__(self, embed: Embedder) -> None:
        self._embed = embed
        self._calls = Counter[str]()
        self._waiting: list[tuple[str, np.ndarray]] = []
        self._sums: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def observe(self, frame: Frame, track_id: str, face: np.ndarray) -> None:
        """Call about once a second for each track. Only its calls 1, 2, 4, 8... do any work."""
        self._calls[track_id] += 1
        if self._calls[track_id].bit_count() == 1:
            self._waiting.append((track_id, frame.rgb(portrait_box(face), WIDTH, HEIGHT)))
            if len(self._waiting) == _BATCH:
                self._flush()

    def vectors(self) -> dict[str, np.ndarray]:
        """A unit vector for each track that was observed."""
        self._flush()
        return {
            id: _unit(np.append(_unit(head), _CLOTHES * _unit(clothes)))
            for id, (head, clothes) in self._sums.items()
        }

    def _flush(self) -> None:
        if self._waiting:
            ids, pictures = zip(*self._waiting, strict=True)
            vectors = self._embed(np.stack(pictures))
            for id, picture, vector in zip(ids, pictures, vectors, strict=True):
                head, clothes = self._sums.get(id, (0, 0))
                self._sums[id] = head + vector, clothes + colours(picture)
            self._waiting.clear()


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)
