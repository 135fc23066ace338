"""Listening to the sound as it passes: when anyone speaks, and what their voice is like."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from itertools import chain

import numpy as np

from asdcli.detection.events import Event, Voice, VoiceSamples
from asdcli.media.sound import SAMPLE_RATE
from asdcli.models.voice import WINDOW
from asdcli.models.voice_activity import VoiceActivity

_HOP = 9600  # samples between windows
_BATCH = 32  # windows embedded at once
_SILENT = 1e-4

Embed = Callable[[np.ndarray], Future[np.ndarray]]
"""Sets the voice network to work on some windows, beside the caller."""


class Listener:
    """Feed it unbroken sound, beginning at the time `start`."""

    def __init__(self, network: Embed, start: float, prompt: bool = False) -> None:
        """With `prompt`, voice is reported as it is heard, and not at the end."""
        self._prompt, self._coming = prompt, deque[tuple[np.ndarray, Future[np.ndarray]]]()
        self._network, self._activity = network, VoiceActivity()
        self._start, self._fed = start, 0
        # Padding puts a window's centre on the sound's first moments, and on its last.
        self._waiting, self._windows = np.zeros(WINDOW // 2 - _HOP // 2, np.float32), 0

    def feed(self, samples: np.ndarray) -> Iterator[Event]:
        self._activity.feed(samples, self._start + self._fed / SAMPLE_RATE)
        self._fed += samples.size
        yield from map(Voice, self._activity.take() if self._prompt else ())
        self._waiting = np.concatenate([self._waiting, samples.ravel()])
        batch = 2 if self._prompt else _BATCH  # a large one would hold up a live answer
        while len(self._waiting) >= WINDOW + (batch - 1) * _HOP:
            self._embed(batch)
            yield from self._embedded(keep=1)

    def finish(self) -> Iterator[Event]:
        """The last windows are embedded while the caller goes on."""
        self._waiting = np.pad(self._waiting, (0, WINDOW // 2))
        self._embed(max((len(self._waiting) - WINDOW) // _HOP + 1, 0))
        return chain(self._embedded(keep=0), map(Voice, self._activity.spans()))

    def _embed(self, count: int) -> None:
        windows = [self._waiting[n * _HOP : n * _HOP + WINDOW] for n in range(count)]
        times = self._start + (self._windows + 0.5 + np.arange(count)) * _HOP / SAMPLE_RATE
        self._waiting, self._windows = self._waiting[count * _HOP :], self._windows + count
        if heard := [n for n, window in enumerate(windows) if window.std() > _SILENT]:
            self._coming.append(
                (times[heard], self._network(np.stack([windows[n] for n in heard])))
            )

    def _embedded(self, keep: int) -> Iterator[VoiceSamples]:
        while len(self._coming) > keep:
            times, vectors = self._coming.popleft()
            yield VoiceSamples(times, vectors.result().astype(np.float16))
