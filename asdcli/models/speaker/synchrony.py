"""The branch that tells whose voice is heard, from how well lips and sound keep time."""

from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from asdcli.runtime.batching import Tensors

REACH = 12  # frames of delay examined each way
SLACK = 2  # frames of delay that still count as in time
_SPANS = (9, 25, 51)  # frames over which evidence is pooled
# With these, a stranger's voice seldom finds an offset on held-out people.
_TEMPER = 0.13  # neighbouring frames repeat each other's evidence
_OWN_VOICE = 0.6  # the prior chance that talking lips belong to the voice that is heard


def _unit(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    # Zero padding would mark a window's ends, where lips and sound could then be matched blindly.
    padding = (kernel - stride + 1) // 2
    conv = nn.Conv1d(inputs, outputs, kernel, stride, padding, padding_mode="replicate", bias=False)
    return [conv, nn.BatchNorm1d(outputs), nn.ReLU()]


class Synchrony(nn.Module):
    """Embeds lips and voice so that their dot product is a log-likelihood ratio of coinciding.

    Lips that are hard to see give a flat ratio, so the judge falls back on its prior there.
    """

    def __init__(self, face: int, bands: int, size: int) -> None:
        super().__init__()
        wide = 2 * size
        self.lips = nn.Sequential(
            nn.Dropout(0.1), *_unit(face, wide, 3), *_unit(wide, wide, 3), nn.Conv1d(wide, size, 1)
        )
        self.voice = nn.Sequential(
            *_unit(bands, size, 4, 2),
            *_unit(size, wide, 4, 2),
            nn.Dropout(0.1),
            *_unit(wide, wide, 3),
            *_unit(wide, wide, 3),
            nn.Conv1d(wide, size, 1),
        )
        self.judge = Judge()

    def forward(self, face: Tensor, steps: Tensor, talking: Tensor) -> Tensors:
        """From (B, T, C) face features, (B, 4T, bands) sound and the (B, T) chance of talking."""
        lips, voice = self.lips(face.mT).float(), self.voice(steps.mT).float()
        # Training runs in mixed precision, which is too coarse for ratios.
        with torch.autocast(face.device.type, enabled=False) if self.training else nullcontext():
            matches = lips.mT @ voice / lips.shape[1] ** 0.5
            lags = _evidence(*diagonals(matches.detach(), REACH)) * talking[..., None]
            return {"matches": matches, "lags": lags, "own": self.judge(lags, talking)}

    def search(self, face: Tensor, steps: Tensor) -> Tensor:
        """(B, T, lags) evidence, from sound that reaches as far before the frames as after them."""
        lips, voice = self.lips(face.mT), self.voice(steps.mT)
        matches = lips.mT @ voice / lips.shape[1] ** 0.5
        band = matches.unfold(2, voice.shape[2] - lips.shape[2] + 1, 1).diagonal(0, 1, 2).mT
        return _evidence(band, torch.ones_like(band[0], dtype=torch.bool))


def support(evidence: np.ndarray) -> np.ndarray:
    """From about a second's summed evidence to each delay's log-likelihood against no match.

    The voice may be someone else's, so a poor match counts only a little against a delay.
    """
    return np.logaddexp(
        np.log(_OWN_VOICE) + _TEMPER * evidence, np.log(1 - _OWN_VOICE), dtype=float
    )


def total_support(lags: np.ndarray) -> np.ndarray:
    """The same for (T, delays) evidence of any length."""
    return np.sum([support(part.sum(0)) for part in np.array_split(lags, len(lags) // 35 or 1)], 0)


def diagonals(matrix: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """Entries [t, t + lag] of (B, T, T) as (B, T, lags), and which of them exist."""
    count = matrix.shape[1]
    frames = torch.arange(count, device=matrix.device)
    columns = frames[:, None] + torch.arange(-reach, reach + 1, device=matrix.device)
    inside = (columns >= 0) & (columns < count)
    return matrix.gather(2, columns.clamp(0, count - 1).expand(len(matrix), -1, -1)), inside


def _evidence(band: Tensor, inside: Tensor) -> Tensor:
    """How much better than the others each sound delay fits each frame's lips, in nats."""
    ratio = band.masked_fill(~inside, -1e4).softmax(-1) * inside.sum(-1, keepdim=True)
    return (0.9 * ratio + 0.1).log() * inside  # the floor keeps one odd frame from ruling


class Judge(nn.Module):
    """Weighs the evidence through time. It sees no face or voice, so it cannot learn people."""

    def __init__(self) -> None:
        super().__init__()
        self.memory = nn.GRU(4 * len(_SPANS) + 3, 16, batch_first=True, bidirectional=True)
        self.head = nn.Linear(32, 1)

    def forward(self, lags: Tensor, talking: Tensor) -> Tensor:
        near = slice(REACH - SLACK, REACH + SLACK + 1)
        features = [talking, lags[..., REACH], lags[..., REACH - 1 : REACH + 2].amax(-1)]
        for span in _SPANS:
            pooled = (
                F.avg_pool1d(F.pad(lags.mT, (span // 2, span // 2)), span, 1).mT * span**0.5 / 3
            )
            features += [pooled[..., REACH], pooled[..., near].amax(-1)]
            features += [pooled.amax(-1), pooled.mean(-1)]
        return self.head(self.memory(torch.stack(features, -1))[0])[..., 0]
