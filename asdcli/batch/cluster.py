"""Running jobs on a Ray cluster whose machines share the videos' and the output's storage."""

import logging
import math
import os
from collections import deque
from collections.abc import Generator
from pathlib import Path
from typing import Any

from asdcli.batch.worker import Outcome, Worker
from asdcli.errors import AsdError, ModelError, missing_extra
from asdcli.jobs import Job

_CORES = 2  # for each actor: one decodes and tracks while the other scores
_RETRIES = 2


def run_on_ray(
    jobs: list[Job], address: str, count: int | None
) -> Generator[Outcome | AsdError, None, None]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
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
    actors: list[Any] = []
    try:
        actors += _actors(ray, jobs, count)
        yield from _distribute(ray, actors, deque(jobs))
    finally:
        for actor in actors:
            ray.kill(actor)
        if ours:
            ray.shutdown()


def _actors(ray: Any, jobs: list[Job], count: int | None) -> list[Any]:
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
        max_restarts=-1,
        runtime_env={"env_vars": {"ASD_MODEL_DIR": str(Path(models).absolute())} if models else {}},
    )
    return [actor.remote(options) for _ in range(count)]


def _distribute(
    ray: Any, actors: list[Any], waiting: deque[Job]
) -> Generator[Outcome | AsdError, None, None]:
    idle, busy = deque(actors), dict[Any, tuple[Any, Job]]()
    while waiting or busy:
        while idle and waiting:
            actor, job = idle.popleft(), waiting.popleft()
            busy[actor.work.options(max_task_retries=_RETRIES).remote(job)] = actor, job
        (done,), _ = ray.wait(list(busy))
        actor, job = busy.pop(done)
        idle.append(actor)
        try:
            result = ray.get(done)
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError):
            result = Outcome.crash(job)
        yield result
