"""Running jobs on a Ray cluster whose machines share the videos' and the output's storage."""

import logging
import math
import os
import sys
from collections import Counter, deque
from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path
from typing import Any

from asdcli.core.errors import AsdError, ModelError, missing_extra
from asdcli.detection.jobs import Job
from asdcli.detection.worker import Outcome, Worker

_CORES = 2  # for each actor: one decodes and tracks while the other scores
_RETRIES = 2


def run_on_ray(jobs: list[Job], address: str, count: int | None) -> Generator[Outcome | AsdError]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        if sys.version_info >= (3, 15):
            raise ModelError(
                "--ray needs Ray, which has no build for Python 3.15 yet. Use --jobs on one "
                "machine, or install asdcli with the 'ray' extra on Python 3.14."
            ) from error
        raise missing_extra("--ray", "ray") from error
    ours = not ray.is_initialized()
    if ours:
        local: dict[str, Any] = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
        try:
            ray.init(
                address,
                logging_level=logging.ERROR,
                log_to_driver=False,
                **local if address == "local" else {},
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise ModelError(
                f"Cannot reach Ray at {address} ({error}). Check the address, or pass --ray local."
            ) from error
    try:
        yield from _distribute(ray, *_actors(ray, jobs, count), jobs)
    finally:
        if ours:
            ray.shutdown()


def _actors(ray: Any, jobs: list[Job], count: int | None) -> tuple[Callable[[], Any], int]:
    """What starts an actor, and how many to start."""
    options, resources = jobs[0].detector, ray.cluster_resources()
    cpus = int(resources.get("CPU", 0))
    gpus = 0 if options.device == "cpu" else int(resources.get("GPU", 0))
    if options.device.startswith("cuda") and not gpus:
        raise ModelError("The Ray cluster has no GPU. Use --device auto or --device cpu.")
    count = min(count or gpus or max(cpus // _CORES, 1), len(jobs), max(cpus, 1))
    per_gpu = math.ceil(count / gpus) if gpus else 0
    models = os.environ.get("ASD_MODEL_DIR")
    actor = ray.remote(Worker).options(
        num_cpus=min(max(cpus // count, 1), _CORES),
        num_gpus=int(100 / per_gpu) / 100 if gpus else 0,
        runtime_env={"env_vars": {"ASD_MODEL_DIR": str(Path(models).absolute())} if models else {}},
    )
    return partial(actor.remote, options), count


def _distribute(
    ray: Any, start: Callable[[], Any], count: int, jobs: list[Job]
) -> Generator[Outcome | AsdError]:
    """Dead actors are replaced here: Ray's own retries run out while an actor is restarting."""
    waiting, idle = deque(jobs), deque(start() for _ in range(count))
    busy, deaths = dict[Any, tuple[Any, Job]](), Counter[Job]()
    try:
        while waiting or busy:
            while idle and waiting:
                actor, job = idle.popleft(), waiting.popleft()
                busy[actor.work.remote(job)] = actor, job
            (done,), _ = ray.wait(list(busy))
            actor, job = busy.pop(done)
            idle.append(actor)
            try:
                result = ray.get(done)
            except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError):
                ray.kill(actor)
                idle[-1] = start()
                deaths[job] += 1
                if deaths[job] <= _RETRIES:
                    waiting.appendleft(job)
                    continue
                result = Outcome.crash(job)
            yield result
    finally:
        for actor in (*idle, *(actor for actor, _ in busy.values())):
            ray.kill(actor)
