"""From frames and sound to a stream of events, with every network loaded once."""

import logging
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

import numpy as np

from asdcli.core.clock import Offsets
from asdcli.core.records import Track
from asdcli.detection.crops import Crops
from asdcli.detection.events import Event, Missing, Reached
from asdcli.detection.listening import Embed, Listener
from asdcli.detection.options import DetectorOptions
from asdcli.detection.pace import WHOLE, Pace
from asdcli.detection.scoring import Decide, Decider, Encoder
from asdcli.detection.sound import SoundFrames
from asdcli.detection.streaming import stream_crops
from asdcli.detection.sync import REACH, OffsetFollower, PromptFollower
from asdcli.detection.tracking.blocks import Block, Scene
from asdcli.detection.tracking.bodies import body_stage
from asdcli.detection.tracking.given import replay
from asdcli.detection.tracking.reporting import described
from asdcli.detection.tracking.tracker import Tracker
from asdcli.media.sound import Sound
from asdcli.media.source import Source
from asdcli.models.appearance import AppearanceNetwork
from asdcli.models.catalog import FACE_DETECTORS, imported
from asdcli.models.faces.finder import FaceFinder
from asdcli.models.recognition import FaceRecognizer
from asdcli.models.speaker import checkpoints
from asdcli.models.voice import VoiceNetwork
from asdcli.people.appearance import Appearances
from asdcli.runtime import devices
from asdcli.runtime.batching import Tensors
from asdcli.runtime.timing import StageTimer

_log = logging.getLogger(__name__)


class Pipeline:
    def __init__(self, options: DetectorOptions) -> None:
        self.options = options
        self.device = devices.find_device(options.device)
        precision = devices.precision(self.device)
        with devices.shared_cores(self.device):
            self.model = checkpoints.load(options.model, options.weights)
            self.model.network.for_inference(self.device, precision)
            self._finder: FaceFinder = imported(FACE_DETECTORS[options.faces])(self.device)
            self._bodies = body_stage(options.bodies, self.device)
            self._embedder = AppearanceNetwork(device=self.device)
            self._voice = VoiceNetwork(device=self.device)
            self._recognizer = FaceRecognizer(self.device) if options.recognize_faces else None
        _log.info("Loaded %s on %s, in %s.", self.model.name, self.device, precision)
        self.spec = self.model.network.spec
        self._tracking_thread = devices.lasting_thread(self.device)

    def events(
        self,
        source: Source,
        given: list[Track] | None = None,
        offset: float | None = None,
        timer: StageTimer | None = None,
        extras: Decide | None = None,
        pace: Pace = WHOLE,
    ) -> Generator[Event]:
        """Find and score people, or score the `given` tracks, none of which may have a gap.

        `offset` is how many seconds late the sound is; without it, a model that can finds out.
        `extras` adds outputs to the scores. Close the generator when leaving early.
        """
        timer = timer or StageTimer()

        def people(blocks: Iterable[Block]) -> Generator[Scene]:
            if given is None:
                tracker = Tracker(source.info, self._finder, self._embedder, self.options.min_face)
                scenes = _named(self._bodies(tracker.scenes(blocks), True), source.info.id)
            else:
                scenes = self._bodies(replay(blocks, given), False)
            return described(
                scenes, self._finder, Appearances(self._embedder, self._recognizer), pace.is_live
            )

        path, earliest = source.info.path, (offset or 0) - REACH / self.spec.rate
        full = f"{self.device} ran out of memory on {path}. Free some, or use --device cpu."
        with (
            devices.shared_cores(self.device),
            devices.memory_explained(full),
            stream_crops(source, self.spec, people, timer, self._tracking_thread, pace) as scenes,
            source.sound(earliest) as sound,
            ThreadPoolExecutor(1) as beside,
        ):

            def embed(windows: np.ndarray) -> Future[np.ndarray]:
                return beside.submit(timer.stage("scoring")(self._voice), windows)

            yield from timer.producing(
                "scoring", self._score(scenes, sound, embed, offset, timer, extras, pace)
            )
        yield from map(Missing, source.missing())

    def _score(
        self,
        scenes: Iterator[Crops],
        sound: Sound | None,
        embed: Embed,
        offset: float | None,
        timer: StageTimer,
        extras: Decide | None,
        pace: Pace,
    ) -> Generator[Event]:
        if (opening := next(scenes, None)) is None:
            return
        network, rate, heard = self.model.network, self.spec.rate, opening.ticks.start
        encoder = Encoder(network, timer, pace=pace)

        def decide(codes: Tensors) -> Tensors:
            outputs = network.outputs(codes, () if sound else ("audio",))
            return outputs | extras(codes) if extras else outputs

        decider = Decider(network, timer, decide, pace)
        frames = SoundFrames(sound, rate, Offsets.constant(offset or 0))
        follower = None
        if sound and offset is None and self.spec.has_synchrony and not self.options.ignore_sync:
            follower = (PromptFollower if pace.is_live else OffsetFollower)(network, timer, heard)
            heard -= REACH
        listener = Listener(embed, heard / rate + (offset or 0), pace.is_live)

        for ticks, inputs, events in chain([opening], scenes):
            yield from events
            frames.forget(min(heard, ticks.start))
            samples = frames.read(heard, ticks.stop + (follower.reach() if follower else 0))
            if sound:
                yield from listener.feed(samples)
            heard += len(samples)
            if follower:
                follower.hear(samples)
                yield from follower.noted(
                    decider.feed(follower.feed(encoder.feed(inputs), ticks.stop))
                )
            else:
                yield from decider.feed(encoder.feed([frames.add_to(own) for own in inputs]))
            if pace.ahead is not None:
                yield Reached((ticks.stop - max(self.spec.context, 1) - pace.ahead - 0.5) / rate)
        voices = listener.finish()
        if follower:
            last = follower.feed(encoder.feed([]), ticks.stop, ending=True)
            yield from follower.noted(decider.feed(last))
        else:
            yield from decider.feed(encoder.feed([]))
        yield from voices


def _named(scenes: Iterable[Scene], video_id: str) -> Generator[Scene]:
    for block, tracks, _ in scenes:
        yield Scene(block, [replace(track, id=f"{video_id}:{track.id}") for track in tracks])
