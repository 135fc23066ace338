"""Choosing the device, its precision and the threads that feed it."""

import ctypes
import platform
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cv2
import torch

from asdcli.cores import cores
from asdcli.errors import ModelError, UsageError

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def find_device(name: str) -> torch.device:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise UsageError(f"There is no device '{name}'. Use auto, cpu, cuda, cuda:N or mps.")
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    kind, _, number = name.partition(":")
    count = 1 if kind == "cpu" else getattr(torch, kind).device_count()
    if int(number or 0) >= count:
        raise ModelError(
            f"Device {name} is not available: PyTorch finds {count} {kind} device(s) here. "
            "Use --device auto or --device cpu."
        )
    if name == "cuda":  # each thread has its own current device, and ours must all agree
        return torch.device(name, torch.cuda.current_device())
    return torch.device(name)


def is_gpu(device: torch.device) -> bool:
    """Every choice of precision, batch size and thread asks here, so a CPU can rehearse a GPU's."""
    return device.type != "cpu"


def precision(device: torch.device) -> torch.dtype:
    """For a model's picture encoders: half precision where the hardware computes in it."""
    if is_gpu(device):
        return torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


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
    before = torch.get_num_threads(), cv2.getNumThreads()
    keep_freed_memory()
    torch.set_num_threads(1 if is_gpu(device) else max(cores() // 2, 1))
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        cv2.setNumThreads(before[1])
        if _GLIBC:
            _GLIBC.malloc_trim(0)  # what the stages' threads freed is of no use to the caller's
