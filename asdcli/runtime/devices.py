"""Choosing the device, its precision and the threads that feed it."""

import ctypes
import platform
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cv2
import torch

from asdcli.core.errors import ModelError, UsageError
from asdcli.runtime.threads import cores

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_sharing = threading.Lock()
_thread_counts: list[tuple[int, int]] = []  # as each open `shared_cores` found them


def find_device(name: str) -> torch.device:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise UsageError(f"There is no device '{name}'. Use auto, cpu, cuda, cuda:N or mps.")
    kind = name.partition(":")[0]
    gpus = usable_gpus() if kind in ("auto", "cuda") else []
    mps = kind in ("auto", "mps") and torch.mps.is_available()
    if gpus and name in ("auto", "cuda"):
        # Each thread has its own current device, and ours must all agree.
        current = torch.cuda.current_device()
        return torch.device("cuda", current if current in gpus else gpus[0])
    if name in ("auto", "cpu") or mps:
        return torch.device("mps" if mps else "cpu")
    if name not in [f"cuda:{number}" for number in gpus]:
        raise ModelError(
            f"Device {name} is not available: PyTorch can use {len(gpus)} {kind} device(s) here. "
            "A card may be too old for it, or need a newer driver. Use --device auto or cpu."
        )
    return torch.device(name)


def usable_gpus() -> list[int]:
    """CUDA devices by number. `device_count` also counts those that this build cannot run on."""
    if not torch.cuda.is_available():  # as with too old a driver
        return []
    builds = re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))

    def runs(major: int, minor: int) -> bool:
        # Machine code (sm) runs within its generation; the driver compiles the rest for later ones.
        return any(
            int(version) <= 10 * major + minor
            and (kind == "compute" or int(version) // 10 == major)
            for kind, version in builds
        )

    numbers = range(torch.cuda.device_count())
    return [n for n in numbers if not builds or runs(*torch.cuda.get_device_capability(n))]


def is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA has an exception for it."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


@contextmanager
def memory_explained(message: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise ModelError(message) from error
        raise


def is_gpu(device: torch.device) -> bool:
    """Every choice of precision, batch size and thread asks here, so a CPU can rehearse a GPU's."""
    return device.type != "cpu"


def precision(device: torch.device) -> torch.dtype:
    """For a model's picture encoders: half precision where the hardware computes in it."""
    if is_gpu(device):
        return torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def trains_in_bfloat16(device: torch.device) -> bool:
    """Only where the hardware computes in it: emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return precision(device) == torch.bfloat16


def tracking_precision(device: torch.device) -> torch.dtype:
    """For the networks that find people, which are too small to gain from bfloat16 on a CPU."""
    return torch.float16 if is_gpu(device) else torch.float32


def upload(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """On CUDA, without waiting for queued work. Only there may the source then be freed at once."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def lasting_thread(device: torch.device) -> ThreadPoolExecutor | None:
    """A thread that gives a GPU work beside the caller's, for any number of videos.

    cuDNN keeps its plans by thread, so a new thread for each video would make them all again.
    """
    if not is_gpu(device):
        return None
    return ThreadPoolExecutor(1, initializer=_take_stream, initargs=(device,))


def _take_stream(device: torch.device) -> None:
    """With a stream of its own, a thread never waits for the work that another has queued."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)  # weights were prepared on the default stream
        torch.cuda.set_stream(torch.cuda.Stream(device))


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the system, only to fault it in again."""
    if _GLIBC:
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # from malloc.h
        for option, megabytes in ((trim_threshold, 128), (top_pad, 64), (mmap_threshold, 32)):
            _GLIBC.mallopt(option, megabytes << 20)


@contextmanager
def shared_cores(device: torch.device) -> Iterator[None]:
    """Stages run side by side, where libraries' own thread pools would only spin against them."""
    keep_freed_memory()
    with _sharing:
        _thread_counts.append((torch.get_num_threads(), cv2.getNumThreads()))
        torch.set_num_threads(1 if is_gpu(device) else max(cores() // 2, 1))
        cv2.setNumThreads(1)
    try:
        yield
    finally:
        with _sharing:  # blocks may overlap in any order; the last to end undoes the first
            for_torch, for_opencv = _thread_counts.pop()
            torch.set_num_threads(for_torch)
            cv2.setNumThreads(for_opencv)
        if _GLIBC:
            _GLIBC.malloc_trim(0)  # what the stages' threads freed is of no use to the caller's
