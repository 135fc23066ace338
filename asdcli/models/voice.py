"""The voice network: about a second of sound to a unit vector that tells speakers apart."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from asdcli.media.sound import SAMPLE_RATE
from asdcli.models.store import bundled
from asdcli.runtime import devices
from asdcli.runtime.batching import in_batches

WINDOW = 20_480  # samples
SIZE = 128  # of a vector

_FFT, _STEP, _BANDS, _UNITS = 400, 160, 40, 256
_LEVEL = 10 ** (-26 / 20)  # to which every window is brought


class VoiceLayers(nn.Module):
    """Resemblyzer's encoder, with one more layer that spreads its vectors out."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(_BANDS, _UNITS, 3, batch_first=True)
        self.linear = nn.Linear(_UNITS, _UNITS)
        self.spread = nn.Linear(_UNITS, SIZE)

    def encode(self, samples: Tensor) -> Tensor:
        """(N, samples) to the vectors of Resemblyzer's own space."""
        samples = samples * _LEVEL / samples.std(1, keepdim=True).clamp_min(1e-6)
        window = torch.hann_window(_FFT, device=samples.device)
        spectrum = torch.fft.rfft(samples.unfold(1, _FFT, _STEP) * window)
        mel = (spectrum.real.square() + spectrum.imag.square()) @ _slaney(samples.device)
        last = self.lstm(mel.to(self.lstm.weight_ih_l0.dtype))[0][:, -1]
        return F.normalize(self.linear(last.float()).relu())

    def forward(self, samples: Tensor) -> Tensor:
        return F.normalize(self.spread(self.encode(samples)))


class VoiceNetwork:
    def __init__(self, path: Path | None = None, device: torch.device | str = "cpu") -> None:
        self._device, self._layers = torch.device(device), VoiceLayers()
        self._layers.load_state_dict(load_file(path or bundled("voice.safetensors")))
        self._layers.lstm.to(devices.precision(self._device))
        self._layers.to(device)

    @torch.inference_mode()
    def __call__(self, windows: np.ndarray) -> np.ndarray:
        """From (N, WINDOW) samples at 16 kHz."""
        return in_batches(self._layers, self._device, windows)


@cache
@torch.inference_mode(False)
def _slaney(device: torch.device) -> Tensor:
    """(bins, bands) triangles of equal area, on a scale that is linear up to 1 kHz."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / step, _BANDS + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    hertz = np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE)
    shapes = [np.interp(hertz, edges[n : n + 3], [0, 1, 0]) for n in range(_BANDS)]
    filters = np.transpose(shapes) * 2 / (edges[2:] - edges[:-2])
    return torch.from_numpy(filters).to(device, torch.float32)
