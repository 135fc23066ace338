"""Finding how late the sound is for each face, second by second, in the same pass that scores.

Each second of talking is evidence for or against every offset. Two hidden Markov chains weigh it:
one that all faces share, and one for each track, which leans on the shared one. An offset far from
zero must overcome a prior that is spread over the whole search, so chance matches seldom do.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import torch

from asdcli.detection.events import Scores
from asdcli.detection.scoring import Coded
from asdcli.models.speaker.audio import audio_features
from asdcli.models.speaker.network import Network
from asdcli.models.speaker.synchrony import SLACK, support
from asdcli.runtime import devices
from asdcli.runtime.batching import Tensors, by_length
from asdcli.runtime.timing import StageTimer

REACH = 52  # frames of offset that are searched each way
_STEP = 25  # frames that share one offset
_MOST_FRAMES = 20_000  # in one batch

# The chances in each step.
_DRIFT = 0.1  # of moving by one frame, each way
_SLIP, _NEW_SOURCE = 0.002, 0.03  # of any new offset; the same where a track begins
_REJOIN = 0.03  # that a track takes up the shared offset
_APART = 0.02  # that a new track does not begin with it

_LAGS = np.arange(-REACH, REACH + 1)
_PRIOR = 1 / (1 + _LAGS**2.0)
_PRIOR /= _PRIOR.sum()
_MOVES = _DRIFT * (np.abs(_LAGS[:, None] - _LAGS) == 1)
_MOVES += np.diag(1 - _MOVES.sum(1))


@dataclass(slots=True, eq=False)
class _Track:
    first: int  # its first step
    stop: int = 0  # the step after the last one that has evidence so far
    evidence: dict[int, np.ndarray] = field(default_factory=dict)  # by step, until it is settled
    belief: np.ndarray | None = None  # at the last settled step
    offsets: list[int] = field(default_factory=list)  # of each settled step


class OffsetFollower:
    """Holds codes back until their offsets are settled, and then gives them the right sound."""

    # The steps that are awaited before any is settled, and those that are settled together.
    _look_ahead, _at_once = 12, 5

    def __init__(self, network: Network, timer: StageTimer, first: int) -> None:
        """The sound will be heard from `REACH` frames before frame `first`."""
        self._network, self._timer, self._device = network, timer, network.calibration.device
        self._sound = torch.empty(0, device=self._device)  # features, from frame `_sound_first`
        self._sound_first = first - REACH
        self._unfinished: list[np.ndarray] = []
        self._tracks: dict[str, _Track] = {}
        self._finished: dict[str, _Track] = {}
        self._held: list[Coded] = []
        self._settled, self._belief = first // _STEP, _PRIOR

    def reach(self) -> int:
        """The frames by which the sound must be ahead of the picture."""
        return REACH + 1

    @torch.inference_mode()
    def hear(self, samples: np.ndarray) -> None:
        """Take the next (frames, samples). The last frame's features need the next one's start."""
        if not len(samples):
            return
        samples = np.concatenate([*self._unfinished, samples])
        self._unfinished = [samples[-1:]]
        uploaded = devices.upload(torch.from_numpy(samples)[None], self._device)
        features = audio_features(uploaded, self._network.spec)[0, :-1]
        self._sound = torch.cat([self._sound, features])

    @torch.inference_mode()
    def feed(self, coded: list[Coded], now: int, ending: bool = False) -> list[Coded]:
        """The sound must have been heard to `reach` frames past frame `now`."""
        self._weigh(coded)
        self._held += coded
        reached = now // _STEP + 1
        until = reached if ending else reached - self._look_ahead
        if until < self._settled + (0 if ending else self._at_once):
            return []
        self._settle(until, reached)
        ready = [self._sounding(one) for one in self._held if one.stop <= until * _STEP]
        self._held = [one for one in self._held if one.stop > until * _STEP]
        for one in ready:
            if one.last:
                self._finished[one.track_id] = self._tracks.pop(one.track_id)
        oldest = min([until * _STEP, *(one.first for one in self._held)]) - REACH
        if oldest > self._sound_first:
            self._sound, self._sound_first = self._sound[oldest - self._sound_first :], oldest
        return ready

    def noted(self, pieces: Iterable[Scores]) -> list[Scores]:
        """The scores of what `feed` has just returned, with the offsets that they were given."""
        pieces = list(pieces)
        for piece in pieces:
            track = self._tracks.get(piece.track_id) or self._finished[piece.track_id]
            stop = piece.first + len(piece.values["talk"])
            piece.values["offset"] = _offsets(track, piece.first, stop)
        self._finished.clear()
        return pieces

    def _weigh(self, coded: list[Coded]) -> None:
        def evidence(codes: Tensors) -> Tensors:
            return {"lags": self._network.offset_evidence(codes).cpu()}

        inputs = []
        for one in coded:
            low, high = one.first - REACH - self._sound_first, one.stop + REACH - self._sound_first
            inputs.append({"face": one.codes["face"], "audio": self._sound[low:high]})
        outputs = by_length(evidence, inputs, _MOST_FRAMES, self._device, self._timer)
        for one, found in zip(coded, outputs, strict=True):
            track = self._tracks.setdefault(one.track_id, _Track(one.first // _STEP))
            steps, starts = np.unique(np.arange(one.first, one.stop) // _STEP, return_index=True)
            sums = np.add.reduceat(found["lags"].numpy(), starts)
            for step, total in zip(steps.tolist(), sums, strict=True):
                track.evidence[step] = track.evidence.get(step, 0) + total
            track.stop = int(steps[-1]) + 1

    def _settle(self, until: int, reached: int) -> None:
        """Choose offsets for the steps before `until`, from the evidence before `reached`."""
        first = self._settled
        shared, jumps = np.zeros((reached - first, len(_LAGS))), np.full(reached - first, _SLIP)
        fits: dict[str, list[np.ndarray]] = defaultdict(list)
        for name, track in self._tracks.items():
            for step in range(max(track.first, first), track.stop):
                fits[name].append(_fit(track.evidence[step]))
                shared[step - first] += fits[name][-1]
            if track.first >= first:
                jumps[track.first - first] = _NEW_SOURCE
        beliefs, scene = _smoothed(self._belief, shared, jumps[:, None] * _PRIOR)
        self._settled, self._belief = until, beliefs[until - first - 1]
        for name, own in fits.items():
            track = self._tracks[name]
            start = max(track.first, first)
            if (count := min(until, track.stop) - start) <= 0:
                continue
            leaning = scene[start - first : track.stop - first]
            if track.belief is None:
                track.belief = (1 - _APART) * leaning[0] + _APART * _PRIOR
            beliefs, final = _smoothed(
                track.belief, np.array(own), _REJOIN * leaning + _SLIP * _PRIOR
            )
            for lag in _LAGS[final[:count].argmax(1)].tolist():
                track.offsets.append(lag if self._is_offset(lag, track) else 0)
            track.belief = beliefs[count - 1]
            for step in range(start, start + count):
                del track.evidence[step]

    def _is_offset(self, lag: int, track: _Track) -> bool:
        return abs(lag) >= SLACK

    def _sounding(self, one: Coded) -> Coded:
        offsets = _offsets(self._tracks[one.track_id], one.first, one.stop)
        rows = torch.from_numpy(np.arange(one.first, one.stop) + offsets - self._sound_first)
        audio = self._sound[devices.upload(rows, self._device)]
        return one._replace(codes=one.codes | {"audio": audio})


class PromptFollower(OffsetFollower):
    """Holds nothing back: codes get the latest offset at once, and are weighed later."""

    _look_ahead, _at_once = 2, 1

    def __init__(self, network: Network, timer: StageTimer, first: int) -> None:
        super().__init__(network, timer, first)
        self._unweighed: list[Coded] = []
        self._weighed_at = first

    def reach(self) -> int:
        return max(0, *map(self._latest, ["", *self._tracks])) + 1

    @torch.inference_mode()
    def feed(self, coded: list[Coded], now: int, ending: bool = False) -> list[Coded]:
        ready = []
        for one in coded:
            first = one.first + self._latest(one.track_id) - self._sound_first
            rows = torch.arange(first, first + one.stop - one.first, device=self._device)
            audio = self._sound[rows.clamp(0, len(self._sound) - 1)]
            ready.append(one._replace(codes=one.codes | {"audio": audio}))
        self._unweighed += coded
        if now >= self._weighed_at + _STEP:
            self._weighed_at, due = now, defaultdict(list)
            for one in (one for one in self._unweighed if one.stop <= now - REACH):
                due[one.track_id].append(one)
            self._unweighed = [one for one in self._unweighed if one.stop > now - REACH]
            # Codes that end later may begin earlier, and their steps must stay open for them.
            super().feed(
                list(map(_joined, due.values())),
                min([now, *(o.first + REACH for o in self._unweighed)]) - REACH,
            )
            self._finished.clear()
        return ready

    def noted(self, pieces: Iterable[Scores]) -> list[Scores]:
        for piece in (pieces := list(pieces)):
            piece.values["offset"] = np.full(
                len(piece.values["talk"]), self._latest(piece.track_id)
            )
        return pieces

    def _is_offset(self, lag: int, track: _Track) -> bool:
        """Prompt estimates waver by a frame, which must not drop an offset that is followed."""
        followed = track.offsets[-1] if track.offsets else 0
        return lag * followed > 0 or super()._is_offset(lag, track)

    def _latest(self, track_id: str) -> int:
        if (track := self._tracks.get(track_id)) and track.offsets:
            return track.offsets[-1]
        best = int(_LAGS[self._belief.argmax()])
        return best if abs(best) >= SLACK else 0


def _fit(evidence: np.ndarray) -> np.ndarray:
    """Each offset's log-likelihood. Being in step also stands for a voice that fits nowhere, so
    another offset must beat chance, and not merely be the best of a poor lot."""
    fits = support(evidence)
    fits[REACH] = max(fits[REACH], 0)
    return fits


def _joined(pieces: list[Coded]) -> Coded:
    face = torch.cat([piece.codes["face"] for piece in pieces])
    return pieces[-1]._replace(first=pieces[0].first, codes={"face": face})


def _offsets(track: _Track, first: int, stop: int) -> np.ndarray:
    return np.array([track.offsets[frame // _STEP - track.first] for frame in range(first, stop)])


def _smoothed(
    belief: np.ndarray, fits: np.ndarray, jumps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chance of each offset at each step: given the steps so far, and given all of them.

    `fits` holds log-likelihoods, and `jumps` the chance of jumping to each offset in each step.
    """
    chances, stays = np.exp(fits - fits.max(1, keepdims=True)), 1 - jumps.sum(1)
    so_far, later = np.empty_like(chances), np.ones_like(chances)
    for step, chance in enumerate(chances):
        belief = (stays[step] * (belief @ _MOVES) + jumps[step]) * chance
        so_far[step] = belief = belief / belief.sum()
    for step in range(len(chances) - 1, 0, -1):
        ahead = later[step] * chances[step]
        ahead = stays[step] * (_MOVES @ ahead) + jumps[step] @ ahead
        later[step - 1] = ahead / ahead.max()
    both = so_far * later
    return so_far, both / both.sum(1, keepdims=True)
