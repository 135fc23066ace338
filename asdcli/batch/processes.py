"""Running jobs in local processes, so that a crashing decoder takes only its own video down.

The standard pools lose every job in flight when one process dies, and cannot say whose it was.
"""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection, wait

from asdcli.batch.worker import Outcome, Worker
from asdcli.cores import cores
from asdcli.errors import AsdError
from asdcli.jobs import Job
from asdcli.options import DetectorOptions


class _Process:
    def __init__(self, options: DetectorOptions, threads: int) -> None:
        self.options = options
        context = multiprocessing.get_context("spawn")  # CUDA and threads do not survive a fork
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, options, threads), daemon=True)
        self._process.start()
        theirs.close()

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def run_locally(jobs: list[Job], count: int) -> Generator[Outcome | AsdError]:
    waiting, count = deque(jobs), min(count, len(jobs))
    threads = max(cores() // count, 1)
    processes = [_Process(options, threads) for options in _spread(jobs[0].detector, count)]
    busy: dict[int, Job] = {}
    try:
        while waiting or busy:
            for slot, process in enumerate(processes):
                if waiting and slot not in busy:
                    busy[slot] = waiting.popleft()
                    with suppress(OSError):  # a dead process shows below, as the end of its pipe
                        process.pipe.send(busy[slot])
            ready = wait([processes[slot].pipe for slot in busy])
            for slot in [slot for slot in busy if processes[slot].pipe in ready]:
                job, process = busy.pop(slot), processes[slot]
                try:
                    result = process.pipe.recv()
                except (EOFError, OSError):
                    process.stop()
                    processes[slot], result = _Process(process.options, threads), Outcome.crash(job)
                yield result
    finally:
        for process in processes:
            process.stop()


def _spread(options: DetectorOptions, count: int) -> list[DetectorOptions]:
    """Each process's options, taking the GPUs in turn."""
    if count > 1 and options.device in ("auto", "cuda"):
        from asdcli.devices import usable_gpus

        if gpus := usable_gpus():
            return [replace(options, device=f"cuda:{gpus[n % len(gpus)]}") for n in range(count)]
    return [options] * count


def _serve(pipe: Connection, options: DetectorOptions, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops us
    os.environ["OMP_NUM_THREADS"] = str(threads)
    worker = Worker(options)
    with suppress(EOFError, BrokenPipeError):
        while True:
            pipe.send(worker.work(pipe.recv()))
