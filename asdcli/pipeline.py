"""From a video to scored tracks, with everything loaded once."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from asdcli import devices
from asdcli.curves import Curves
from asdcli.errors import InputError
from asdcli.features.clips import Crops, with_sound
from asdcli.meter import Meter
from asdcli.models import checkpoints
from asdcli.offset import Offset, OffsetEvidence
from asdcli.options import DetectorOptions
from asdcli.people.looks import Looks
from asdcli.people.network import Embedder
from asdcli.records import Progress, ScoredTrack, Span, Track
from asdcli.scoring import Decide, Scorer
from asdcli.streaming import Reading, stream_crops
from asdcli.tape import Tape
from asdcli.tracking.blocks import Block, Scene
from asdcli.tracking.bodies import body_stage
from asdcli.tracking.faces import FaceFinder
from asdcli.tracking.given import replay
from asdcli.tracking.log import SceneLog
from asdcli.tracking.mtcnn import Mtcnn
from asdcli.tracking.tracker import Tracker
from asdcli.tracking.yunet import Yunet
from asdcli.turns.voice import VoiceActivity

_ATTEMPTS = 3  # at the sound's delay
_KEPT_BYTES = 32 << 20  # of crops: about six minutes of one face for the default model


@dataclass(frozen=True, slots=True, eq=False)
class Analysis:
    reading: Reading  # with the delay that was compensated
    tracks: list[ScoredTrack]
    curves: Curves
    log: SceneLog
    looks: dict[str, np.ndarray]  # by entity
    voice: list[Span]
    offset: Offset  # what remains after that delay
    timings: dict[str, float]


class _Seen(NamedTuple):
    """The picture's side of a pass, which fills as the crops are read."""

    crops: Tape[Crops]
    log: SceneLog
    looks: Looks


class _Heard(NamedTuple):
    """What comes of scoring the crops with the sound at one delay."""

    curves: Curves
    voice: VoiceActivity
    offset: Offset


class Pipeline:
    def __init__(self, options: DetectorOptions) -> None:
        self.options = options
        self.device = devices.find_device(options.device)
        with devices.shared_cores(self.device):
            self.model = checkpoints.load(options.model, options.weights)
            self.model.network.for_inference(self.device, devices.precision(self.device))
            self._finder: FaceFinder = Mtcnn(self.device) if options.faces == "mtcnn" else Yunet()
            self._bodies = body_stage(options.bodies, self.device)
            self._embedder = Embedder(device=self.device)
        self.spec = self.model.network.spec
        self._tracking_thread = devices.lasting_thread(self.device)

    def analyse(
        self,
        reading: Reading,
        given: list[Track] | None = None,
        progress: Progress | None = None,
        extras: Decide | None = None,
    ) -> Analysis:
        """Find and score people, or score the `given` tracks, none of which may have a gap."""
        meter, seen = Meter(), None
        scorer = Scorer(self.model.network, () if reading.sound else ("audio",), extras, meter)
        path = reading.info.path
        full = f"{self.device} ran out of memory on {path}. Free some, or use --device cpu."
        with (
            devices.shared_cores(self.device),
            devices.memory_explained(full),
            ExitStack() as watching,
        ):
            # The first attempt stops as soon as it is sure of an offset, while the crops so far
            # are still kept. The next checks that guess against the whole video.
            for attempt in range(1, _ATTEMPTS + 1):
                if not (seen and seen.crops.rewinds):
                    watching.close()
                    reading = replace(reading, missing=[])
                    seen = watching.enter_context(self._watch(reading, given, progress, meter))
                with meter.stage("scoring"):
                    heard = self._listen(seen.crops, reading, scorer, hasty=attempt == 1)
                if attempt == _ATTEMPTS or not self._corrects(heard.offset):
                    break
                delay = reading.delay + (heard.offset.frames or 0) / self.spec.rate
                reading = replace(reading, delay=round(delay, 6))
            assert seen
            return self._analysis(reading, seen, heard, meter)

    @contextmanager
    def _watch(
        self, reading: Reading, given: list[Track] | None, progress: Progress | None, meter: Meter
    ) -> Iterator[_Seen]:
        info, looks = reading.info, Looks(self._embedder)
        total = (min(reading.end or info.duration, info.duration) - reading.start) * info.fps
        log = SceneLog(self._finder, looks.observe, lambda n: progress and progress(n, total))
        tracker = Tracker(info, self._finder, self.options.min_face)

        def people(blocks: Iterable[Block]) -> Generator[Scene]:
            if given is not None:
                return log.watch(self._bodies(replay(blocks, given), False))
            return log.watch(_named(self._bodies(tracker.scenes(blocks), True), info.id))

        gpu = self.device.index if self.device.type == "cuda" else None
        with stream_crops(reading, self.spec, people, meter, self._tracking_thread, gpu) as crops:
            yield _Seen(Tape(crops, Crops.size, _KEPT_BYTES), log, looks)

    def _listen(
        self, crops: Iterable[Crops], reading: Reading, scorer: Scorer, hasty: bool
    ) -> _Heard:
        curves, voice, evidence = Curves(self.spec), VoiceActivity(), OffsetEvidence()
        clips = with_sound(crops, self.spec, reading.sound, reading.delay, voice.feed)
        with closing(clips), closing(scorer.score(clips)) as pieces:
            for scores in pieces:
                curves.add(scores)
                if "lags" in scores.values:
                    evidence.add(scores.values["lags"], scores.values["talk"])
                    if hasty and evidence.is_settled() and self._corrects(evidence.verdict()):
                        break
        return _Heard(curves, voice, evidence.verdict())

    def _corrects(self, offset: Offset) -> bool:
        return offset.worth_correcting and not self.options.ignore_sync

    def _analysis(self, reading: Reading, seen: _Seen, heard: _Heard, meter: Meter) -> Analysis:
        if not seen.log.frames:
            raise InputError(
                f"{reading.info.path} has no frames from {reading.start:g} s on: "
                f"it lasts {reading.info.duration:.2f} s. Choose an earlier --start."
            )
        curves = heard.curves
        return Analysis(
            reading=reading,
            tracks=[self._scored(t, curves) for t in seen.log.tracks() if curves.has(t.id)],
            curves=curves,
            log=seen.log,
            looks=seen.looks.vectors(),
            voice=heard.voice.spans(),
            offset=heard.offset,
            timings=meter.timings(),
        )

    def _scored(self, track: Track, curves: Curves) -> ScoredTrack:
        scores = curves.speaking(track.id, track.times, self.options.ignore_sync)
        speaking = scores >= self.spec.threshold
        return ScoredTrack(track.id, track.times, track.faces, track.bodies, scores, speaking)


def _named(scenes: Iterable[Scene], video_id: str) -> Iterator[Scene]:
    for block, tracks in scenes:
        yield Scene(block, [replace(track, id=f"{video_id}:{track.id}") for track in tracks])
