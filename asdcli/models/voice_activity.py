"""Voice activity: when anyone speaks, whether they are seen or not."""

from functools import cache
from importlib.metadata import distribution

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from asdcli.core import spans
from asdcli.core.records import SoundSource
from asdcli.core.spans import Span
from asdcli.media.sound import SAMPLE_RATE, Soundtrack
from asdcli.runtime.devices import shared_cores

_STEP, _CONTEXT = 512, 64  # samples per probability, and those before them that it also hears
_BLOCK = 256 * _STEP  # samples run at once
_ON, _OFF = 0.5, 0.35  # Silero's own defaults, as are the two below
_MIN_PAUSE, _MIN_SPEECH = 0.1, 0.25


class VoiceActivity:
    """Feed it 16 kHz mono sound in order, in pieces of any length."""

    def __init__(self) -> None:
        self._network = _silero()
        self._found: list[np.ndarray] = []
        self._restart(0.0)

    def _restart(self, time: float) -> None:
        self._start, self._fed = time, 0
        self._waiting = np.zeros(_CONTEXT, np.float32)
        self._probabilities = [np.empty(0, np.float32)]
        self._state: tuple[torch.Tensor, torch.Tensor] | None = None

    def feed(self, samples: np.ndarray, start_time: float) -> None:
        """Samples that repeat earlier ones are skipped; a gap holds no voice."""
        samples = samples.reshape(-1)
        late = round((start_time - self._start) * SAMPLE_RATE) - self._fed
        if late > _STEP or (not self._fed and self._state is None):
            self._found.append(self._current())
            self._restart(start_time)
        else:
            samples = samples[-late:] if late < 0 else np.pad(samples, (late, 0))
        self._fed += len(samples)
        self._waiting = np.concatenate([self._waiting, samples], dtype=np.float32)
        while len(self._waiting) >= _CONTEXT + _BLOCK:
            heard, self._state = self._network(self._waiting[: _CONTEXT + _BLOCK], self._state)
            self._probabilities.append(heard)
            self._waiting = self._waiting[_BLOCK:]

    def spans(self) -> list[Span]:
        """The voice heard so far."""
        found = spans.bridge(spans.union(*self._found, self._current()), _MIN_PAUSE)
        return [(start, end) for start, end in spans.at_least(found, _MIN_SPEECH).tolist()]

    def take(self) -> list[Span]:
        """The voice since the last call, up to the sound's latest step. Nothing is kept."""
        steps = (len(self._waiting) - _CONTEXT) // _STEP
        if not steps:
            return []
        heard, self._state = self._network(self._waiting[: _CONTEXT + steps * _STEP], self._state)
        heard = np.concatenate([*self._probabilities, heard])
        found = self._start + spans.runs_of(heard >= (_ON + _OFF) / 2) * _STEP / SAMPLE_RATE
        self._waiting, self._probabilities = self._waiting[steps * _STEP :], [heard[:0]]
        # Counting from here on keeps the times right.
        self._start += len(heard) * _STEP / SAMPLE_RATE
        self._fed -= len(heard) * _STEP
        return [(start, end) for start, end in found.tolist()]

    def _current(self) -> np.ndarray:
        parts = self._probabilities
        if len(self._waiting) > _CONTEXT:
            rest = np.pad(self._waiting, (0, (_CONTEXT - len(self._waiting)) % _STEP))
            parts = [*parts, self._network(rest, self._state)[0]]
        steps = spans.runs_of(spans.hysteresis(np.concatenate(parts), _ON, _OFF))
        return self._start + np.minimum(steps * _STEP, self._fed) / SAMPLE_RATE


def listen(source: SoundSource, span: Span) -> list[Span]:
    """The voice in part of a file."""
    voice = VoiceActivity()
    start, end = (round(time * SAMPLE_RATE) for time in span)
    with shared_cores(torch.device("cpu")), Soundtrack(source, span[0]) as sound:
        for first in range(start, end, _BLOCK):
            sound.forget(first)
            voice.feed(sound.read(first, min(_BLOCK, end - first)), first / SAMPLE_RATE)
    return voice.spans()


class _Silero(nn.Module):
    """Silero VAD's published weights, run over many steps at once.

    The package's own model takes one step per call, which is many times slower, and importing it
    limits torch to one thread for the whole process.
    """

    def __init__(self, weights: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.window = weights["stft_conv.weight"][0, 0]
        self.layers, length = [], 4
        for number, stride in enumerate((1, 2, 2, 1), 1):
            weight, bias = weights[f"conv{number}.weight"], weights[f"conv{number}.bias"]
            # Over four positions or fewer, a convolution is quickest as one matrix product.
            basis = torch.eye(length * weight.shape[1]).unflatten(1, (length, -1)).mT
            matrix = nn.functional.conv1d(basis, weight, stride=stride, padding=1).mT
            length = matrix.shape[1]
            self.layers.append((matrix.flatten(1), bias.repeat(length)))
        self.lstm = nn.LSTM(128, 128)
        names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        self.lstm.load_state_dict({f"{name}_l0": weights[f"lstm_cell.{name}"] for name in names})
        self.final = weights["final_conv.weight"].flatten(), weights["final_conv.bias"]

    @torch.inference_mode()
    def forward(
        self, samples: np.ndarray, state: tuple[torch.Tensor, torch.Tensor] | None
    ) -> tuple[np.ndarray, tuple[torch.Tensor, torch.Tensor]]:
        steps = torch.from_numpy(samples).unfold(0, _CONTEXT + _STEP, _STEP)
        frames = nn.functional.pad(steps, (0, 64), "reflect").unfold(1, 256, 128)
        spectrum = torch.fft.rfft(frames * self.window)
        x = (spectrum.real.square() + spectrum.imag.square()).sqrt_().flatten(1)
        for matrix, bias in self.layers:
            x = torch.addmm(bias, x, matrix).relu_()
        x, last = self.lstm(x, state)
        return (x.relu() @ self.final[0] + self.final[1]).sigmoid().numpy(), last


@cache
def _silero() -> _Silero:
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k.safetensors")
    return _Silero(load_file(str(path)))
