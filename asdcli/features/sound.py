"""Sound, cut into a model's frames."""

from dataclasses import replace

import numpy as np

from asdcli.features.clips import Clip
from asdcli.media.sound import SAMPLE_RATE, Sound
from asdcli.offsets import Offsets
from asdcli.tracking.given import entity_of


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

    def add_to(self, clip: Clip) -> Clip:
        stop = clip.first + len(clip.arrays["face"])
        samples = self.read(clip.first, stop, entity_of(clip.track_id))
        return replace(clip, arrays=clip.arrays | {"sound": samples})

    def forget(self, before: int) -> None:
        if self._sound:
            self._sound.forget(before * self._step + round(self._earliest * SAMPLE_RATE))
