"""How many cores there are, and running one stage of generators ahead of the next. No torch."""

import os
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext


def ahead[T](
    items: Generator[T], depth: int, thread: ThreadPoolExecutor | None = None
) -> Generator[T]:
    """Produce up to `depth` items early, on `thread` (a pool of one) or else on a new thread.

    The producer's errors are raised here, and no item may be None. Close the result when leaving
    early: the producer has then stopped.
    """
    with nullcontext(thread) if thread else ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, items, None) for _ in range(depth))
        try:
            while (item := coming.popleft().result()) is not None:
                coming.append(pool.submit(next, items, None))
                yield item
        finally:
            for future in reversed(coming):
                future.cancel()
            pool.submit(items.close).result()


def cores() -> int:
    """The cores that this process may run on. OMP_NUM_THREADS lowers the count."""
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(count, int(limit)) if limit.isdigit() and int(limit) else count
