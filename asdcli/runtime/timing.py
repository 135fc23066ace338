"""Where a detection's time goes."""

import time
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from threading import Lock, get_ident


class StageTimer:
    """Adds up each stage's CPU seconds, on whichever threads it runs."""

    def __init__(self) -> None:
        self._began = time.perf_counter(), time.process_time()
        self._seconds: dict[str, float] = defaultdict(float)
        self._counted: dict[int, float] = defaultdict(float)  # by thread
        self._lock = Lock()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time in a stage that is entered within this one counts for that stage alone."""
        thread = get_ident()
        began = time.thread_time() - self._counted[thread]
        try:
            yield
        finally:
            spent = time.thread_time() - self._counted[thread] - began
            with self._lock:
                self._counted[thread] += spent
                self._seconds[f"{name}_cpu"] += spent

    def producing[T](self, name: str, items: Generator[T]) -> Generator[T]:
        """The same items, none of which may be None."""
        with closing(items):
            while True:
                with self.stage(name):
                    item = next(items, None)
                if item is None:
                    return
                yield item

    def timings(self) -> dict[str, float]:
        """So far. "other_cpu" is mostly the decoder's threads."""
        other = time.process_time() - self._began[1] - sum(self._seconds.values())
        return self._seconds | {"other_cpu": other, "total": time.perf_counter() - self._began[0]}
