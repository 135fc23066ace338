"""The mel filters that Whisper and Resemblyzer share. No torch here."""

from functools import cache

import numpy as np

from asdcli.media.sound import SAMPLE_RATE


@cache
def slaney(bands: int) -> np.ndarray:
    """(201, bands) triangles of equal area, on a scale that is linear up to 1 kHz."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    hertz = np.fft.rfftfreq(400, 1 / SAMPLE_RATE)
    shapes = [np.interp(hertz, edges[n : n + 3], [0, 1, 0]) for n in range(bands)]
    return (np.transpose(shapes) * 2 / (edges[2:] - edges[:-2])).astype(np.float32)
