"""Estimating a video's constant sound-picture offset, and noticing dubbing."""

from dataclasses import dataclass

import numpy as np

from asdcli.models.synchrony import REACH, SLACK

_PIECE = 35  # frames that vote together
_TEMPER = 0.25  # neighbouring frames repeat each other's evidence
_OWN_VOICE = 0.3  # prior chance that talking lips belong to the voice heard
# In nats, set on held-out people with their own, delayed and swapped voices.
_STRONG, _SETTLED = 4.0, 40.0
_ENOUGH_TALK = 200  # frames of talking before a video can be called dubbed


@dataclass(frozen=True, slots=True)
class Offset:
    frames: int | None  # by which the sound is late; None without clear evidence
    worth_correcting: bool
    looks_dubbed: bool


class OffsetEvidence:
    """Each second or so of talking votes for a delay, or abstains as someone else's voice."""

    def __init__(self) -> None:
        self._support = np.zeros(2 * REACH + 1)  # log-likelihood of each delay against none
        self._talk = 0.0

    def add(self, lags: np.ndarray, talk: np.ndarray) -> None:
        """From (T, delays) evidence and the (T,) logits of talking."""
        self._talk += (talk > 0).sum()
        for piece in np.array_split(lags, max(len(lags) // _PIECE, 1)):
            fit = _TEMPER * piece.sum(0, dtype=float)
            self._support += np.logaddexp(np.log(_OWN_VOICE) + fit, np.log(1 - _OWN_VOICE))

    def likeliest(self) -> float:
        """The delay in frames, drawn toward zero as far as the evidence is weak."""
        delays = np.arange(-REACH, REACH + 1)
        belief = self._support - 1.5 * np.log1p(delays**2)
        near = np.abs(delays - delays[belief.argmax()]) <= 1
        return float(np.average(delays, weights=np.exp(belief - belief.max()) * near))

    def is_settled(self) -> bool:
        return bool(self._support.max() > _SETTLED)

    def verdict(self) -> Offset:
        best = int(self._support.argmax())
        if self._support[best] < _STRONG:
            return Offset(None, False, bool(self._talk >= _ENOUGH_TALK))
        gain = self._support[best] - self._support[REACH]
        return Offset(best - REACH, abs(best - REACH) >= SLACK and bool(gain > _STRONG), False)
