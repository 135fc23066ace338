"""Running a network over clips as they arrive: encode once, decide by windows, cross-fade."""

from collections.abc import Callable, Collection, Generator, Iterable
from dataclasses import dataclass, field

import numpy as np
import torch

from asdcli import devices
from asdcli.batching import by_length
from asdcli.features.audio import audio_features
from asdcli.features.clips import Clip
from asdcli.meter import Meter
from asdcli.models.network import Network, Tensors

# Face pixels in one batch: what stays in a CPU's cache, and what keeps a GPU busy.
_CPU_PIXELS, _GPU_PIXELS = 600_000, 64_000_000


@dataclass(frozen=True, slots=True, eq=False)
class Scores:
    """A network's outputs for consecutive frames of one track, from frame `first`."""

    track_id: str
    first: int
    values: dict[str, np.ndarray]


@dataclass(slots=True, eq=False)
class _Lane:
    """One track's frames on their way through. Positions count from its first frame."""

    id: str
    first: int
    pending: list[dict[str, np.ndarray]] = field(default_factory=list)  # the latest inputs
    codes: Tensors = field(default_factory=dict)  # the latest codes
    fading: dict[str, np.ndarray] = field(default_factory=dict)  # outputs from `emitted` on
    received: int = 0
    encoded: int = 0
    emitted: int = 0
    ended: bool = False


Decide = Callable[[Tensors], Tensors]


class Scorer:
    """A track's scores depend on that track alone, never on what it is batched with."""

    def __init__(
        self,
        network: Network,
        without: Collection[str] = (),
        extras: Decide | None = None,
        meter: Meter | None = None,
    ) -> None:
        """`extras` computes more outputs from each window's codes, feature maps included."""
        self._network, self._spec = network, network.spec
        self._without, self._extras = without, extras
        self._device = network.calibration.device
        self._pixels = _GPU_PIXELS if devices.is_gpu(self._device) else _CPU_PIXELS
        self._meter = meter or Meter()

    def score(self, scenes: Iterable[list[Clip]]) -> Generator[Scores]:
        """A track ends with the last scene in a row that has a clip of it."""
        lanes: dict[str, _Lane] = {}
        for clips in scenes:
            for clip in clips:
                if count := len(clip.arrays["sound"]):
                    lane = lanes.setdefault(clip.track_id, _Lane(clip.track_id, clip.first))
                    lane.pending.append(clip.arrays)
                    lane.received += count
            for name in lanes.keys() - {clip.track_id for clip in clips}:
                lanes[name].ended = True
            yield from self._advance(list(lanes.values()))
            lanes = {name: lane for name, lane in lanes.items() if not lane.ended}
        for lane in lanes.values():
            lane.ended = True
        yield from self._advance(list(lanes.values()))

    @torch.inference_mode()
    def _advance(self, lanes: list[_Lane]) -> list[Scores]:
        spec, scores = self._spec, list[Scores]()
        while ready := [lane for lane in lanes if self._can_encode(lane)]:
            self._encode(ready)
        while ready := [lane for lane in lanes if self._can_decide(lane)]:
            stops = [min(lane.emitted + spec.window, lane.encoded) for lane in ready]
            # A track's last window reaches back, to have as much context as the others.
            windows = [
                _latest(lane.codes, lane.encoded, max(stop - spec.window, 0), stop)
                for lane, stop in zip(ready, stops, strict=True)
            ]
            outputs = self._batched(self._decide, windows, _GPU_PIXELS)
            scores += map(self._merge, ready, stops, outputs)
        return scores

    def _can_encode(self, lane: _Lane) -> bool:
        waiting = lane.received - lane.encoded
        return waiting > 0 if lane.ended else waiting >= self._spec.hop + self._spec.context

    def _can_decide(self, lane: _Lane) -> bool:
        return lane.encoded > lane.emitted + (0 if lane.ended else self._spec.window)

    def _encode(self, lanes: list[_Lane]) -> None:
        spec, inputs, parts = self._spec, [], []
        for lane in lanes:
            held = {
                k: torch.from_numpy(np.concatenate([p[k] for p in lane.pending]))
                for k in lane.pending[0]
            }
            stop = min(lane.encoded + spec.hop, lane.received)
            low, high = max(lane.encoded - spec.context, 0), min(stop + spec.context, lane.received)
            inputs.append(_latest(held, lane.received, low, high))
            parts.append(slice(lane.encoded - low, stop - low))
            rest = _latest(held, lane.received, max(stop - spec.context, 0), lane.received)
            lane.pending = [{name: tensor.numpy() for name, tensor in rest.items()}]
        encoded = self._batched(self._codes, inputs, self._pixels)
        for lane, part, codes in zip(lanes, parts, encoded, strict=True):
            kept = _latest(
                lane.codes, lane.encoded, max(lane.emitted - spec.window, 0), lane.encoded
            )
            lane.codes = {
                k: torch.cat([kept[k], v[part]]) if kept else v[part] for k, v in codes.items()
            }
            lane.encoded += part.stop - part.start

    def _codes(self, clips: Tensors) -> Tensors:
        inputs = {name: devices.upload(t, self._device).float() for name, t in clips.items()}
        codes = self._network.encode(
            inputs | {"audio": audio_features(inputs["sound"], self._spec)}
        )
        return {k: v for k, v in codes.items() if self._extras or not k.endswith("_maps")}

    def _decide(self, codes: Tensors) -> Tensors:
        outputs = self._network.calibrated(self._network.decide(codes, self._without))
        outputs.pop("matches", None)  # frame against frame, so it cannot be cross-faded
        outputs |= self._extras(codes) if self._extras else {}
        return {name: tensor.float().cpu() for name, tensor in outputs.items()}

    def _merge(self, lane: _Lane, stop: int, outputs: Tensors) -> Scores:
        values = {
            name: tensor[lane.emitted - stop :].numpy().copy() for name, tensor in outputs.items()
        }
        for name, old in lane.fading.items():
            share = np.linspace(0, 1, len(old) + 2)[1:-1].reshape(-1, *[1] * (old.ndim - 1))
            values[name][: len(old)] = old + share * (values[name][: len(old)] - old)
        done = stop - lane.emitted if stop == lane.encoded else self._spec.hop
        lane.fading = {name: array[done:] for name, array in values.items()}
        first = lane.first + lane.emitted
        lane.emitted += done
        return Scores(lane.id, first, {name: array[:done] for name, array in values.items()})

    def _batched(self, function: Decide, items: list[Tensors], pixels: int) -> list[Tensors]:
        frames = pixels // self._spec.face.size**2
        return by_length(function, items, frames, self._device, self._meter)


def _latest(tensors: Tensors, end: int, low: int, high: int) -> Tensors:
    """Positions `low` to `high` of tensors whose last row is at position `end - 1`."""
    return {k: v[len(v) - end + low : len(v) - end + high] for k, v in tensors.items()}
