"""The voice network: about a second of sound to a unit vector that tells speakers apart."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from asdcli.media.mel import slaney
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
        mel = (spectrum.real.square() + spectrum.imag.square()) @ samples.new_tensor(slaney(_BANDS))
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
