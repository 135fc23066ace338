"""What each track looks like, gathered from a few of its frames."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from asdcli.media.frame import Frame
from asdcli.models.appearance import HEIGHT, WIDTH, portrait_box
from asdcli.models.recognition import aligned

Kind = Literal["look", "face"]
Embed = Callable[[np.ndarray], np.ndarray]

_BATCH = 24  # pictures embedded at once, at a fifth of the cost of one at a time


@dataclass(frozen=True, slots=True, eq=False)
class Appearance:
    """One view of a person, by which their tracks can be linked. It is never stored."""

    entity: str
    kind: Kind  # of the head and shoulders, or from the face recogniser
    vector: np.ndarray


class Appearances:
    """Takes pictures of one video's tracks, and embeds them in batches."""

    def __init__(self, look: Embed, face: Embed | None = None) -> None:
        self._networks: dict[Kind, Embed] = {"look": look} | ({"face": face} if face else {})  # type: ignore[assignment]
        self._calls = Counter[tuple[Kind, str]]()
        self._waiting: dict[Kind, list[tuple[str, np.ndarray]]] = {"look": [], "face": []}

    def observe(
        self, frame: Frame, entity: str, face: np.ndarray, landmarks: np.ndarray | None = None
    ) -> None:
        """Call about once a second for each track. Only its calls 1, 2, 4, 8... do any work."""
        if self._is_due("look", entity):
            self._waiting["look"].append((entity, frame.rgb(portrait_box(face), WIDTH, HEIGHT)))
        if landmarks is not None and "face" in self._networks and self._is_due("face", entity):
            self._waiting["face"].append((entity, aligned(frame, face, landmarks)))

    def take(self, everything: bool) -> list[Appearance]:
        """The pictures so far, once they fill a batch."""
        found = []
        for kind, waiting in self._waiting.items():
            if len(waiting) >= (1 if everything else _BATCH):
                entities, pictures = zip(*waiting, strict=True)
                vectors = self._networks[kind](np.stack(pictures))
                found += [Appearance(e, kind, v) for e, v in zip(entities, vectors, strict=True)]
                waiting.clear()
        return found

    def _is_due(self, kind: Kind, entity: str) -> bool:
        self._calls[kind, entity] += 1
        return self._calls[kind, entity].bit_count() == 1
