"""Sound, cut into a model's frames."""

from dataclasses import replace

import numpy as np

from asdcli.core.clock import Offsets
from asdcli.detection.crops import TrackInputs
from asdcli.detection.tracking.given import entity_of
from asdcli.media.sound import SAMPLE_RATE, Sound


class SoundFrames:
    """Reads (frames, samples) arrays with the offsets taken out. Reads move forward."""

    def __init__(self, sound: Sound | None, rate: int, offsets: Offsets) -> None:
        self._sound, self._rate, self._offsets = sound, rate, offsets
        self._step, self._earliest = SAMPLE_RATE // rate, offsets.extremes()[0]

    def read(self, first: int, stop: int, entity: str = "") -> np.ndarray:
        if self._sound is None or stop <= first:
            return np.zeros((max(stop - first, 0), self._step), np.float32)
        frames = np.arange(first, stop)
        late = self._offsets.of(entity).at((frames + 0.5) / self._rate)
        starts = frames * self._step + np.round(late * SAMPLE_RATE).astype(int)
        samples = self._sound.read(starts.min(), np.ptp(starts) + self._step)[0]
        return np.lib.stride_tricks.sliding_window_view(samples, self._step)[starts - starts.min()]

    def add_to(self, own: TrackInputs) -> TrackInputs:
        stop = own.first + len(own.arrays["face"])
        samples = self.read(own.first, stop, entity_of(own.track_id))
        return replace(own, arrays=own.arrays | {"sound": samples})

    def forget(self, before: int) -> None:
        if self._sound:
            self._sound.forget(before * self._step + round(self._earliest * SAMPLE_RATE))
