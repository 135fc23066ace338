"""MFCC and log-mel features, batched on the model's device.

torchaudio's MFCC differs from the one that the published models were trained on, and its import
costs start-up time, so both features share the one filter bank here.
"""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from asdcli.media.sound import SAMPLE_RATE
from asdcli.models.speaker.specs import Spec

_WINDOW, _HOP, _FFT = 400, 160, 512
_MFCC_BANDS, _COEFFICIENTS, _LIFTER = 26, 13, 22
_TINY = torch.finfo(torch.float64).eps


def audio_features(sound: Tensor, spec: Spec) -> Tensor:
    """(B, T, samples per frame) in -1..1 to (B, T, steps per frame, bands)."""
    samples = F.pad(sound.flatten(1), (0, _WINDOW - _HOP))
    steps = mfcc(samples * 32768) if spec.audio == "mfcc" else log_mel(samples, spec.bands)
    return steps.unflatten(1, (sound.shape[1], -1))


def mfcc(samples: Tensor) -> Tensor:
    """(..., samples) on the 16-bit scale to (..., steps, 13), as TalkNet's family computes it."""
    emphasised = samples - 0.97 * F.pad(samples[..., :-1], (1, 0))
    power = _power(emphasised.unfold(-1, _WINDOW, _HOP)) / _FFT
    energies = power @ _filters(_MFCC_BANDS, True, samples.device)
    cepstrum = energies.clamp_min(_TINY).log() @ _liftered_dct(samples.device)
    return torch.cat([power.sum(-1, keepdim=True).clamp_min(_TINY).log(), cepstrum], -1)


def log_mel(samples: Tensor, bands: int) -> Tensor:
    window = torch.hann_window(_WINDOW, device=samples.device)
    power = _power(samples.unfold(-1, _WINDOW, _HOP) * window)
    return (power @ _filters(bands, False, samples.device) + 1e-10).log()


def _power(windows: Tensor) -> Tensor:
    spectrum = torch.fft.rfft(windows, _FFT)
    return spectrum.real.square() + spectrum.imag.square()


@cache
@torch.inference_mode(False)
def _filters(bands: int, whole_bins: bool, device: torch.device) -> Tensor:
    """(bins, bands) triangles, evenly spaced in mel from 0 Hz to half the sample rate."""
    top = math.log10(1 + SAMPLE_RATE / 2 / 700)
    hertz = 700 * (torch.logspace(0, top, bands + 2, dtype=torch.float64) - 1)
    edges = (hertz * (_FFT + 1) / SAMPLE_RATE).floor() if whole_bins else hertz * _FFT / SAMPLE_RATE
    bins = torch.arange(_FFT // 2 + 1)[:, None]
    rising = (bins - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - bins) / (edges[2:] - edges[1:-1])
    return torch.minimum(rising, falling).clamp_min(0).to(device, torch.float32)


@cache
@torch.inference_mode(False)
def _liftered_dct(device: torch.device) -> Tensor:
    """The orthonormal DCT-II for coefficients 1 to 12, with the lifter applied."""
    order = torch.arange(1, _COEFFICIENTS, dtype=torch.float64)
    angles = math.pi * order * (torch.arange(_MFCC_BANDS)[:, None] + 0.5) / _MFCC_BANDS
    lifter = 1 + _LIFTER / 2 * (math.pi * order / _LIFTER).sin()
    return (angles.cos() * math.sqrt(2 / _MFCC_BANDS) * lifter).to(device, torch.float32)
