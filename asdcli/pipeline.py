"""From frames and sound to a stream of events, with every network loaded once."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import chain

from asdcli import devices
from asdcli.events import Event, Missing, Voice
from asdcli.features.clips import Crops
from asdcli.features.sound import SoundFrames
from asdcli.following import REACH, OffsetFollower
from asdcli.media.sound import Sound
from asdcli.media.source import Source
from asdcli.meter import Meter
from asdcli.models import checkpoints
from asdcli.offsets import Offsets
from asdcli.options import DetectorOptions
from asdcli.people.looks import Looks
from asdcli.people.network import Embedder
from asdcli.records import Track
from asdcli.scoring import Decider, Encoder, Extras
from asdcli.streaming import stream_crops
from asdcli.tracking.blocks import Block, Scene
from asdcli.tracking.bodies import body_stage
from asdcli.tracking.faces import FaceFinder
from asdcli.tracking.given import replay
from asdcli.tracking.log import described
from asdcli.tracking.mtcnn import Mtcnn
from asdcli.tracking.tracker import Tracker
from asdcli.tracking.yunet import Yunet
from asdcli.turns.voice import VoiceActivity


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

    def events(
        self,
        source: Source,
        given: list[Track] | None = None,
        offset: float | None = None,
        meter: Meter | None = None,
        extras: Extras | None = None,
    ) -> Generator[Event]:
        """Find and score people, or score the `given` tracks, none of which may have a gap.

        `offset` is how many seconds late the sound is; without it, a model that can finds out.
        Close the generator when leaving early.
        """
        meter = meter or Meter()

        def people(blocks: Iterable[Block]) -> Generator[Scene]:
            if given is None:
                tracker = Tracker(source.info, self._finder, self._embedder, self.options.min_face)
                scenes = _named(self._bodies(tracker.scenes(blocks), True), source.info.id)
            else:
                scenes = self._bodies(replay(blocks, given), False)
            return described(scenes, self._finder, Looks(self._embedder))

        path, earliest = source.info.path, (offset or 0) - REACH / self.spec.rate
        full = f"{self.device} ran out of memory on {path}. Free some, or use --device cpu."
        with (
            devices.shared_cores(self.device),
            devices.memory_explained(full),
            stream_crops(source, self.spec, people, meter, self._tracking_thread) as scenes,
            source.sound(earliest) as sound,
        ):
            yield from meter.producing("scoring", self._score(scenes, sound, offset, meter, extras))
        yield from map(Missing, source.missing())

    def _score(
        self,
        scenes: Iterator[Crops],
        sound: Sound | None,
        offset: float | None,
        meter: Meter,
        extras: Extras | None,
    ) -> Generator[Event]:
        if (opening := next(scenes, None)) is None:
            return
        network, rate, heard = self.model.network, self.spec.rate, opening.ticks.start
        encoder = Encoder(network, meter)
        decider = Decider(network, meter, () if sound else ("audio",), extras)
        frames, voice = SoundFrames(sound, rate, Offsets.constant(offset or 0)), VoiceActivity()
        follower, reach = None, 0
        if sound and offset is None and self.spec.has_synchrony and not self.options.ignore_sync:
            follower, reach = OffsetFollower(network, meter, heard), REACH + 1
            heard -= REACH

        for ticks, clips, events in chain([opening], scenes):
            yield from events
            frames.forget(min(heard, ticks.start))
            samples = frames.read(heard, ticks.stop + reach)
            if sound:
                voice.feed(samples, heard / rate + (offset or 0))
            heard += len(samples)
            if follower:
                follower.hear(samples)
                yield from follower.noted(
                    decider.feed(follower.feed(encoder.feed(clips), ticks.stop))
                )
            else:
                yield from decider.feed(encoder.feed([frames.add_to(clip) for clip in clips]))
        if follower:
            last = follower.feed(encoder.feed([]), ticks.stop, ending=True)
            yield from follower.noted(decider.feed(last))
        else:
            yield from decider.feed(encoder.feed([]))
        yield from map(Voice, voice.spans())


def _named(scenes: Iterable[Scene], video_id: str) -> Generator[Scene]:
    for block, tracks, _ in scenes:
        yield Scene(block, [replace(track, id=f"{video_id}:{track.id}") for track in tracks])
