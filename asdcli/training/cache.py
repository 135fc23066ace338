"""Crops, sound and labels on disk, one record per frame, so that no data set need fit in memory."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from asdcli.core import geometry, spans
from asdcli.core.files import fingerprint, sha256, whole_file
from asdcli.core.release import VERSION
from asdcli.detection.jobs import Job, weights_sha256
from asdcli.detection.streaming import stream
from asdcli.detection.tracking.blocks import Block, Scene
from asdcli.detection.tracking.bodies import body_stage
from asdcli.detection.tracking.given import replay, span_of
from asdcli.media.sound import SAMPLE_RATE
from asdcli.media.source import FileSource
from asdcli.models.speaker.specs import Spec
from asdcli.models.store import bundled
from asdcli.runtime import devices
from asdcli.training.labels import TEACHER_CODE, Labels, label

MARGIN = 4 / 3  # square crops are stored this much wider, so that augmentation has room
QUIET = 0.25  # below this value of "lips", a person is surely not talking
_LONGEST, SHORTEST = 750, 10  # frames of one stored piece


@dataclass(frozen=True, slots=True)
class Piece:
    """Consecutive frames of one track."""

    file: Path
    first: int  # record number
    length: int
    quiet: tuple[tuple[int, int], ...]  # the runs of frames in which the person does not talk
    delay: float = 0.0  # frames by which its sound is late

    def read(self, layout: np.dtype, start: int, stop: int) -> np.ndarray:
        offset = (self.first + start) * layout.itemsize
        return np.fromfile(self.file, layout, stop - start, offset=offset)


def stored_spec(spec: Spec) -> Spec:
    face = spec.face
    if face.side is None:
        return spec
    return replace(spec, face=replace(face, size=face.size * 3 // 2, side=face.side * MARGIN))


def record_layout(spec: Spec) -> np.dtype:
    spec = stored_spec(spec)
    columns: list[tuple] = [(name, "f2") for name in ("label", "lips", "voice")]
    columns += [("teacher", "f2", TEACHER_CODE), ("sound", "f2", SAMPLE_RATE // spec.rate)]
    columns += [("flow", "f2", (spec.flow, spec.flow, 2))] if spec.flow else []
    columns += [("head", "f2", 4)] if spec.body else []  # the face crop, within the body's -1 to 1
    rules = {"face": spec.face, "body": spec.body}
    return np.dtype(columns + [(name, "u1", (c.size, c.size)) for name, c in rules.items() if c])


def pieces_of(job: Job, spec: Spec, cache: Path) -> list[Piece]:
    """A video's pieces, made now unless the cache has them whole."""
    file = cache / f"{_name(job, spec)}.{_makers(job, spec)}.records"
    if (pieces := _stored(file, spec)) is not None:
        return pieces
    entries, first = [], 0
    with whole_file(file) as scratch, scratch.open("wb") as out:
        for records in _records(job, spec, label(job)):
            out.write(records.tobytes())
            entries.append([first, len(records), _quiet_runs(records["lips"])])
            first += len(records)
    with whole_file(file.with_suffix(".json")) as scratch:
        scratch.write_text(json.dumps(entries))
    return _pieces(file, entries)


def _name(job: Job, spec: Spec) -> str:
    """A digest of the data, by which a stopped run knows it again, even after an upgrade."""
    marks = job.input_marks()
    teacher = None if marks else (job.detector.model, job.detector.faces)
    reads = spec.rate, spec.face, spec.body, spec.flow
    key = repr((1, fingerprint(job.video), marks, teacher, reads))
    name = hashlib.sha256(key.encode()).hexdigest()[:24]
    if job.rows is None:
        return name
    # The marks cover only boxes, since detection does not read labels.
    return f"{name}-{hashlib.sha256(job.rows.labels.tobytes()).hexdigest()[:8]}"


def _makers(job: Job, spec: Spec) -> str:
    """A digest of all else that shapes the records: the code, the networks and their settings."""
    teacher = weights_sha256(job.detector) if job.rows is None else None
    options = replace(job.detector, device="auto") if teacher else job.detector.bodies
    crops = stored_spec(spec).face, record_layout(spec)
    key = repr((VERSION, teacher, sha256(bundled("bodies.safetensors")), options, crops))
    return hashlib.sha256(key.encode()).hexdigest()[:8]


def _stored(file: Path, spec: Spec) -> list[Piece] | None:
    """None if the records or their index are missing or cut short."""
    try:
        pieces = _pieces(file, json.loads(file.with_suffix(".json").read_bytes()))
        size = sum(piece.length for piece in pieces) * record_layout(spec).itemsize
        return pieces if file.stat().st_size == size else None
    except (OSError, ValueError, TypeError):
        return None


def _pieces(file: Path, entries: list) -> list[Piece]:
    return [Piece(file, first, count, tuple(map(tuple, quiet))) for first, count, quiet in entries]


def _records(job: Job, spec: Spec, labels: Labels) -> Iterator[np.ndarray]:
    if not labels.tracks:
        return
    info, sound, _ = job.check()
    device = devices.find_device(job.detector.device)
    lacking = spec.body and any(np.isnan(track.bodies).any() for track in labels.tracks)

    def people(blocks: Iterable[Block]) -> Generator[Scene]:
        scenes = replay(blocks, labels.tracks)
        return body_stage(job.detector.bodies, device)(scenes, False) if lacking else scenes

    layout = record_layout(spec)
    held: dict[str, list[np.ndarray]] = defaultdict(list)
    source = FileSource(info, sound, *span_of(labels.tracks))
    with devices.shared_cores(device), stream(source, stored_spec(spec), people) as scenes:
        for inputs in chain(scenes, [[]]):  # the empty scene ends every track
            present = {own.track_id for own in inputs}
            for name in list(held):
                if name not in present:
                    if len(records := np.concatenate(held.pop(name))) >= SHORTEST:
                        yield records
                elif sum(map(len, held[name])) >= _LONGEST + SHORTEST:  # enough is left to use
                    records = np.concatenate(held[name])
                    held[name] = [records[_LONGEST:]]
                    yield records[:_LONGEST]
            for own in inputs:
                records = np.empty(len(own.arrays["sound"]), layout)
                times = (own.first + np.arange(len(records))) / spec.rate
                for name, values in (own.arrays | labels.at(own.track_id, times)).items():
                    records[name] = values
                if spec.body:
                    inside = geometry.to_fractions(own.regions["face"], own.regions["body"])
                    records["head"] = (2 * inside - 1).clip(-9, 9)
                held[own.track_id].append(records)


def _quiet_runs(lips: np.ndarray) -> list[list[int]]:
    runs = spans.runs_of(lips < QUIET)
    return runs[spans.lengths(runs) >= SHORTEST].tolist()
