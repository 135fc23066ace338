"""Running networks on batches that suit the device and fit in its memory."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch

from asdcli.runtime import devices
from asdcli.runtime.threads import cores
from asdcli.runtime.timing import StageTimer

Tensors = dict[str, torch.Tensor]
"""Named tensors, each shaped (tracks, frames, ...)."""

_SMALL, _LARGE = 32, 256


def within_memory[Item, Result](
    function: Callable[[Sequence[Item]], list[Result]], batch: Sequence[Item]
) -> list[Result]:
    """Call a function on a batch, or on its halves if the device runs out of memory."""
    try:
        return function(batch)
    except RuntimeError as error:
        if len(batch) == 1 or not devices.is_out_of_memory(error):
            raise
    # Outside the handler, whose traceback would keep the failed call's tensors alive.
    half = len(batch) // 2
    return within_memory(function, batch[:half]) + within_memory(function, batch[half:])


def in_batches(
    network: Callable[..., torch.Tensor], device: torch.device, *inputs: np.ndarray
) -> np.ndarray:
    """Run a small network over any number of inputs, waiting for the device once.

    A CPU is quickest while a batch stays in its cache. A GPU plans each new shape afresh, which
    takes far longer than the work, so its batches are padded to one of two sizes.
    """
    count, padded = len(inputs[0]), devices.is_gpu(device)
    size = _LARGE if padded and count > _SMALL else _SMALL
    rows = range(count + -count % size if padded else count)

    def run(batch: Sequence[int]) -> list[torch.Tensor]:
        arrays = (array.take(batch, 0, mode="clip") for array in inputs)
        return [network(*(devices.upload(torch.from_numpy(array), device) for array in arrays))]

    outputs = []
    for first in range(0, count, size):
        outputs += within_memory(run, rows[first : first + size])
    return torch.cat(outputs)[:count].float().cpu().numpy()


def by_length(
    function: Callable[[Tensors], Tensors],
    tracks: list[Tensors],
    most_frames: int,
    device: torch.device,
    timer: StageTimer,
) -> list[Tensors]:
    """Apply a function to each track, batching those of equal length so that none is padded."""
    groups, batches = defaultdict(list), []
    for index, track in enumerate(tracks):
        groups[len(next(iter(track.values())))].append(index)
    for length, indices in groups.items():
        size = max(most_frames // length, 1)
        batches += [indices[first : first + size] for first in range(0, len(indices), size)]

    @torch.inference_mode()
    def run(batch: Sequence[int]) -> list[tuple[int, Tensors]]:
        outputs = function({k: torch.stack([tracks[i][k] for i in batch]) for k in tracks[0]})
        return [(i, {k: v[n] for k, v in outputs.items()}) for n, i in enumerate(batch)]

    work = partial(within_memory, run)
    if devices.is_gpu(device) or len(batches) <= 1 or cores() == 1:
        done = list(map(work, batches))
    else:
        # One call has half of the cores, which is too few when the model is the slowest stage.
        with ThreadPoolExecutor(2) as pool:
            done = list(pool.map(timer.stage("scoring")(work), batches))
    results = {index: outputs for pairs in done for index, outputs in pairs}
    return [results[index] for index in range(len(tracks))]
