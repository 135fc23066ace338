"""Running a network over inputs as they arrive: encode once, decide by windows, cross-fade."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch

from asdcli.detection.crops import TrackInputs
from asdcli.detection.events import Scores
from asdcli.detection.pace import WHOLE, Pace
from asdcli.models.speaker.audio import audio_features
from asdcli.models.speaker.network import Network
from asdcli.runtime import devices
from asdcli.runtime.batching import Tensors, by_length
from asdcli.runtime.timing import StageTimer

# Face pixels in one batch: what stays in a CPU's cache, and what keeps a GPU busy.
_CPU_PIXELS, _GPU_PIXELS = 600_000, 64_000_000
_CONTEXTS = 14  # a run is at least so many times its context, which is encoded twice
_LENGTH_STEP = 16  # frames; a GPU plans each new length afresh, so lengths are rounded up to this

Decide = Callable[[Tensors], Tensors]
"""From a window's codes to outputs for each of its frames."""


class Coded(NamedTuple):
    """The encoders' output for one track's frames from `first` up to `stop`."""

    track_id: str
    first: int
    stop: int
    codes: Tensors
    last: bool  # the track ends here


class _Run(NamedTuple):
    """Frames that are encoded together."""

    coded: Coded  # with no codes yet
    inputs: Tensors
    part: slice  # of the inputs, that is not context


@dataclass(slots=True, eq=False)
class _Inputs:
    """One track's frames that wait to be encoded. Positions count from its first frame."""

    first: int
    pending: list[dict[str, np.ndarray]] = field(default_factory=list)
    received: int = 0
    encoded: int = 0
    ended: bool = False


class Encoder:
    """Encodes each frame once, in runs of several seconds with their context."""

    def __init__(
        self, network: Network, timer: StageTimer, keep_maps: bool = False, pace: Pace = WHOLE
    ) -> None:
        self._network, self._spec, self._timer = network, network.spec, timer
        self._keep_maps, self._device = keep_maps, network.calibration.device
        pixels = _GPU_PIXELS if devices.is_gpu(self._device) else _CPU_PIXELS
        self._most_frames = pixels // self._spec.face.size**2
        self._pads = devices.is_gpu(self._device) and network.bears_padding()
        self._run = max(self._spec.hop, _CONTEXTS * self._spec.context)
        # Runs in pairs keep both of a CPU's workers busy, but offsets need their evidence sooner.
        self._least = 1 if pace.is_live else self._run * (1 if self._spec.has_synchrony else 2)
        self._tracks: dict[str, _Inputs] = {}

    @torch.inference_mode()
    def feed(self, inputs: list[TrackInputs]) -> list[Coded]:
        """Take one scene's inputs. Any track that has no own among them has ended."""
        for own in inputs:
            if count := len(own.arrays["face"]):
                track = self._tracks.setdefault(own.track_id, _Inputs(own.first))
                track.pending.append(own.arrays)
                track.received += count
        for name in self._tracks.keys() - {own.track_id for own in inputs}:
            self._tracks[name].ended = True
        runs = [run for name, track in self._tracks.items() for run in self._take(name, track)]
        self._tracks = {name: track for name, track in self._tracks.items() if not track.ended}
        held = [_padded(run.inputs) if self._pads else run.inputs for run in runs]
        outputs = by_length(self._codes, held, self._most_frames, self._device, self._timer)
        return [
            run.coded._replace(codes={k: v[run.part] for k, v in codes.items()})
            for run, codes in zip(runs, outputs, strict=True)
        ]

    def _due(self, track: _Inputs) -> int:
        """How many frames to encode now."""
        waiting = track.received - track.encoded
        if track.ended:
            return waiting
        # At least one frame is always left over, to carry the news of the track's end.
        usable = max(waiting - max(self._spec.context, 1), 0)
        return usable - usable % self._least

    def _take(self, name: str, track: _Inputs) -> list[_Run]:
        if not (due := self._due(track)):
            return []
        held = {
            k: torch.from_numpy(np.concatenate([part[k] for part in track.pending]))
            for k in track.pending[0]
        }
        end, context, runs = track.encoded + due, self._spec.context, []
        for start in range(track.encoded, end, self._run):
            stop = min(start + self._run, end)
            low, high = max(start - context, 0), min(stop + context, track.received)
            coded = Coded(name, track.first + start, track.first + stop, {}, stop == track.received)
            inputs = _latest(held, track.received, low, high)
            runs.append(_Run(coded, inputs, slice(start - low, stop - low)))
        rest = _latest(held, track.received, max(end - context, 0), track.received)
        track.encoded, track.pending = end, [{k: v.numpy() for k, v in rest.items()}]
        return runs

    def _codes(self, inputs: Tensors) -> Tensors:
        inputs = {name: devices.upload(t, self._device).float() for name, t in inputs.items()}
        if "sound" in inputs:
            inputs["audio"] = audio_features(inputs["sound"], self._spec)
        codes = self._network.encode(inputs)
        return {k: v for k, v in codes.items() if self._keep_maps or not k.endswith("_maps")}


@dataclass(slots=True, eq=False)
class _Codes:
    """One track's codes that wait for a decision. Positions count from its first frame."""

    id: str
    first: int
    codes: Tensors = field(default_factory=dict)  # the latest
    fading: dict[str, np.ndarray] = field(default_factory=dict)  # outputs from `emitted` on
    received: int = 0
    emitted: int = 0
    ended: bool = False


class Decider:
    """Decides on overlapping windows. A track's outputs never depend on what it is batched with."""

    def __init__(
        self, network: Network, timer: StageTimer, decide: Decide | None = None, pace: Pace = WHOLE
    ) -> None:
        """`decide` takes the place of the network's own outputs."""
        self._network, self._spec, self._timer = network, network.spec, timer
        self._outputs, self._ahead = decide or network.outputs, pace.ahead
        self._tracks: dict[str, _Codes] = {}

    @torch.inference_mode()
    def feed(self, coded: list[Coded]) -> list[Scores]:
        spec, scores = self._spec, list[Scores]()
        for name, first, stop, codes, last in coded:
            track = self._tracks.setdefault(name, _Codes(name, first))
            oldest = max(track.emitted - spec.window, 0)
            kept = _latest(track.codes, track.received, oldest, track.received)
            track.codes = {k: torch.cat([kept[k], v]) if kept else v for k, v in codes.items()}
            track.received, track.ended = stop - track.first, last
        most_frames, device = _GPU_PIXELS // spec.face.size**2, self._network.calibration.device
        due = [(track, stop) for track in self._tracks.values() for stop in self._stops(track)]
        due.sort(key=lambda pair: pair[0].first + pair[1])  # overlays read scores in time order
        # A track's last window reaches back, to have as much context as the others.
        windows = [
            _latest(track.codes, track.received, max(stop - spec.window, 0), stop)
            for track, stop in due
        ]
        decided = by_length(self._decide, windows, most_frames, device, self._timer)
        for (track, stop), outputs in zip(due, decided, strict=True):
            scores.append(self._merge(track, stop, outputs))
            scores += [] if self._ahead is None else [_provisional(track, stop, outputs)]
        self._tracks = {name: track for name, track in self._tracks.items() if not track.ended}
        return scores

    def _stops(self, track: _Codes) -> Iterator[int]:
        """Where each window ends that can be decided now."""
        awaited, emitted = self._spec.window if self._ahead is None else self._ahead, track.emitted
        while track.received > emitted + (0 if track.ended else awaited):
            yield (stop := min(emitted + self._spec.window, track.received))
            emitted += self._done(track, emitted, stop)

    def _done(self, track: _Codes, emitted: int, stop: int) -> int:
        """How many more frames a window settles."""
        if track.ended and stop == track.received:
            return stop - emitted
        return min(stop - emitted - (self._ahead or 0), self._spec.hop)

    def _decide(self, codes: Tensors) -> Tensors:
        return {name: tensor.float().cpu() for name, tensor in self._outputs(codes).items()}

    def _merge(self, track: _Codes, stop: int, outputs: Tensors) -> Scores:
        values = {
            name: tensor[track.emitted - stop :].numpy().copy() for name, tensor in outputs.items()
        }
        for name, old in track.fading.items():
            share = np.linspace(0, 1, len(old) + 2)[1:-1].reshape(-1, *[1] * (old.ndim - 1))
            values[name][: len(old)] = old + share * (values[name][: len(old)] - old)
        done = self._done(track, track.emitted, stop)
        if self._ahead is None:  # else what is left over lies at a window's very end, and is poor
            track.fading = {name: array[done:] for name, array in values.items()}
        first = track.first + track.emitted
        track.emitted += done
        return Scores(track.id, first, {name: array[:done] for name, array in values.items()})


def score(
    network: Network, scenes: Iterable[list[TrackInputs]], decide: Decide | None = None
) -> Generator[Scores]:
    """The outputs for inputs that have their sound. `decide` is given the feature maps too."""
    timer = StageTimer()
    encoder = Encoder(network, timer, keep_maps=decide is not None)
    decider = Decider(network, timer, decide)
    for inputs in scenes:
        yield from decider.feed(encoder.feed(inputs))
    yield from decider.feed(encoder.feed([]))


def _provisional(track: _Codes, stop: int, outputs: Tensors) -> Scores:
    values = {name: tensor.numpy() for name, tensor in outputs.items()}
    return Scores(track.id, track.first + stop - len(values["talk"]), values, provisional=True)


def _padded(inputs: Tensors) -> Tensors:
    extra = -len(inputs["face"]) % _LENGTH_STEP
    ends = {k: torch.zeros_like(v[-1:]) if k == "sound" else v[-1:] for k, v in inputs.items()}
    return {k: torch.cat([v, *[ends[k]] * extra]) for k, v in inputs.items()}


def _latest(tensors: Tensors, end: int, low: int, high: int) -> Tensors:
    """Positions `low` to `high` of tensors whose last row is at position `end - 1`."""
    return {k: v[len(v) - end + low : len(v) - end + high] for k, v in tensors.items()}
