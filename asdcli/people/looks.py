"""What each track looks like, gathered from a few of its frames."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from asdcli.events import Appearance
from asdcli.media.frame import Frame
from asdcli.people.clothes import colours
from asdcli.people.network import HEIGHT, WIDTH, Embedder, portrait_box

_BATCH = 24  # pictures embedded at once, at a fifth of the cost of one at a time
_CLOTHES = 1.4  # the length of their part of a vector, to the network's 1


class Looks:
    """Takes portraits of one video's tracks, and embeds them in batches."""

    def __init__(self, embed: Embedder) -> None:
        self._embed = embed
        self._calls = Counter[str]()
        self._waiting: list[tuple[str, np.ndarray]] = []

    def observe(self, frame: Frame, entity: str, face: np.ndarray) -> None:
        """Call about once a second for each track. Only its calls 1, 2, 4, 8... do any work."""
        self._calls[entity] += 1
        if self._calls[entity].bit_count() == 1:
            self._waiting.append((entity, frame.rgb(portrait_box(face), WIDTH, HEIGHT)))

    def take(self, everything: bool) -> list[Appearance]:
        """The portraits so far, once they fill a batch."""
        if len(self._waiting) < (1 if everything else _BATCH):
            return []
        entities, pictures = zip(*self._waiting, strict=True)
        self._waiting.clear()
        heads = self._embed(np.stack(pictures))
        return list(map(Appearance, entities, heads, map(colours, pictures)))


def summed(looks: Iterable[Appearance]) -> dict[str, np.ndarray]:
    """One unit vector for each entity."""
    sums: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    for look in looks:
        head, clothes = sums.get(look.entity, (0, 0))
        sums[look.entity] = head + look.head, clothes + look.clothes
    return {
        entity: _unit(np.append(_unit(head), _CLOTHES * _unit(clothes)))
        for entity, (head, clothes) in sums.items()
    }


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)
