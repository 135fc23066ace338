"""Small videos and run folders with known contents, for the tests of what is drawn."""

from dataclasses import asdict
from fractions import Fraction

import av
import numpy as np

from asdcli.core.files import fingerprint
from asdcli.core.records import ScoredTrack
from asdcli.detection.options import DetectorOptions, VideoOptions
from asdcli.formats.ava import write_rows
from asdcli.formats.tracks import to_rows
from asdcli.media.sound import SAMPLE_RATE, Soundtrack
from asdcli.media.sound_choice import find_sound
from asdcli.media.video import probe, read_frames
from asdcli.people.roster import Entry, write_entries
from asdcli.runs.run import BODIES, MANIFEST, PREDICTIONS, Manifest, Run

STEADY = np.arange(50) / 25


def make_video(path, times=STEADY, size=(320, 180), flash=None, sound=True, origin=0.0, **tags):
    """Grey, but white at the time `flash`, when a beep starts. Its clock starts at `origin`."""
    with av.open(path, "w") as file:
        picture = file.add_stream("libx264", 25, {"preset": "ultrafast"})
        codec = picture.codec_context
        codec.width, codec.height, codec.pix_fmt = *size, "yuv444p"
        codec.time_base = tick = Fraction(1, 1000)
        for name, value in tags.items():
            setattr(codec, name, value)
        noise = file.add_stream("aac", 44100, layout="mono") if sound else None
        for time in times:
            planes = np.full((3, size[1], size[0]), 128, np.uint8)
            planes[0] = 235 if time == flash else 120
            frame = av.VideoFrame.from_ndarray(planes, "yuv444p")
            frame.pts, frame.time_base = round((time + origin) / tick), tick
            for name, value in tags.items():
                setattr(frame, name, value)
            file.mux(picture.encode(frame))
        file.mux(picture.encode())
        if noise:
            since = np.arange(round(44100 * (times[-1] + 1))) / 44100 - (flash or -1)
            wave = np.cos(2000 * np.pi * since) * ((since >= 0) & (since < 0.1))
            frame = av.AudioFrame.from_ndarray(np.float32([0.8 * wave]), "fltp", "mono")
            frame.sample_rate, frame.time_base = 44100, Fraction(1, 44100)
            frame.pts = round(44100 * origin)
            file.mux(noise.encode(frame) + noise.encode())
    return path


def frames_of(path):
    return list(read_frames(probe(path)))


def flash_and_beep(path):
    """When each happens."""
    info = probe(path)
    with Soundtrack(find_sound(info)) as sound:
        samples = sound.read(0, round((info.duration + 1) * SAMPLE_RATE))[0]
    assert np.abs(samples).max() > 0.5
    flash = max(read_frames(info), key=lambda frame: frame.y.mean())
    return flash.time, np.argmax(np.abs(samples) > 0.3) / SAMPLE_RATE


def track(id, face, scores, times=STEADY, speaking=None):
    """Someone who keeps still."""
    faces = np.tile(np.array(face, float), (len(times), 1))
    scores = np.broadcast_to(scores, len(times)).astype(float)
    speaking = scores >= 0.5 if speaking is None else np.broadcast_to(speaking, len(times))
    bodies = faces + np.array([-20, -10, 20, 40])
    return ScoredTrack(id, np.asarray(times), faces, bodies, scores, speaking)


def make_run(video, folder, tracks, names=(), start=0.0, end=None):
    """A run folder as detection would write it, had it found these tracks."""
    info = probe(video)
    times = [frame.time for frame in read_frames(info, start, end)]
    folder.mkdir(parents=True)
    manifest = Manifest(
        created="2020-01-01T00:00:00+00:00",
        video_id=folder.name,
        source=str(video),
        fingerprint=fingerprint(video),
        width=info.width,
        height=info.height,
        fps=info.fps,
        span=(times[0], min(times[-1] + 1 / info.fps, end or np.inf)),
        frames=len(times),
        tracks=len(tracks),
        missing=[],
        shots=times[:1],
        model="lr-asd",
        weights=None,
        weights_sha256="",
        threshold=0.5,
        options=asdict(DetectorOptions()) | asdict(VideoOptions(start, end)),
        inputs={},
        clock_offset=0.0,
        audio_offset=None,
        audio_offset_applied=0.0,
        looks_dubbed=False,
        device="cpu",
        timings={},
    )
    (folder / MANIFEST).write_text(manifest.to_json())
    run = Run.open(folder)
    set_tracks(run, tracks, names)
    return run


def set_tracks(run, tracks, names=()):
    made = run.manifest
    for file, bodies in ((PREDICTIONS, False), (BODIES, True)):
        rows = to_rows(tracks, made.video_id, made.width, made.height, bodies)
        write_rows(run.folder / file, rows)
    pairs = enumerate(zip(names, tracks, strict=False), 1)
    write_entries(run.folder, [Entry(f"P{n}", name, [one.id]) for n, (name, one) in pairs])
