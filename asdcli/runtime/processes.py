"""Working in local processes, so that a crashing decoder takes only its own video down.

The standard pools lose every job in flight when one process dies, and cannot say whose it was.
"""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from asdcli.runtime.threads import cores


class _Process:
    def __init__(self, work: Callable, threads: int) -> None:
        context = multiprocessing.get_context("spawn")  # CUDA and threads do not survive a fork
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, threads), daemon=True)
        self._process.start()
        theirs.close()
        with suppress(OSError):  # sent only now, so that what it imports sees the thread count
            self.pipe.send(work)

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def in_processes[Job, Result](
    workers: Sequence[Callable[[Job], Result]], jobs: Sequence[Job]
) -> Generator[tuple[Job, Result | None]]:
    """Each job as it ends, with None if its process died. A worker's error is raised here."""
    waiting, threads = deque(jobs), max(cores() // len(workers), 1)
    processes, busy = [_Process(work, threads) for work in workers], dict[int, Job]()
    try:
        while waiting or busy:
            for slot, process in enumerate(processes):
                if waiting and slot not in busy:
                    busy[slot] = waiting.popleft()
                    with suppress(OSError):  # a dead process shows below, as the end of its pipe
                        process.pipe.send(busy[slot])
            ready = wait([processes[slot].pipe for slot in busy])
            for slot in [slot for slot in busy if processes[slot].pipe in ready]:
                try:
                    result = processes[slot].pipe.recv()
                except (EOFError, OSError):
                    processes[slot].stop()
                    processes[slot], result = _Process(workers[slot], threads), None
                if isinstance(result, Exception):
                    raise result
                yield busy.pop(slot), result
    finally:
        for process in processes:
            process.stop()


def _serve(pipe: Connection, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops us
    os.environ["OMP_NUM_THREADS"] = str(threads)
    with suppress(EOFError, BrokenPipeError):
        work = pipe.recv()
        while True:
            job = pipe.recv()
            try:
                result = work(job)
            except Exception as error:
                result = error
            pipe.send(result)
