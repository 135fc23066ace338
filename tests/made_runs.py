"""Run folders with known answers, over real video, for the tests of turns, exports and editing."""

from pathlib import Path

import av
import numpy as np
from made_rows import save_manifest

from asdcli.core.files import fingerprint, sha256
from asdcli.core.records import ScoredTrack
from asdcli.formats.ava import write_rows
from asdcli.formats.tracks import to_rows
from asdcli.media.video import probe
from asdcli.people.roster import Entry, write_entries
from asdcli.runs.run import BODIES, PREDICTIONS, Run
from asdcli.turns.speech import write_voice


def track(id, seen, turns=(), face=(40, 40, 80, 90), fps=25, times=None):
    """In view during `seen`, with a score of 0.9 during `turns` and 0.1 otherwise."""
    if times is None:
        times = np.arange(round(seen[0] * fps), round(seen[1] * fps)) / fps
    speaking = np.zeros(len(times), bool)
    for start, end in turns:
        speaking |= (times >= start - 1e-6) & (times < end - 1e-6)
    faces = np.zeros((len(times), 4)) + face
    bodies = faces + np.array([-20, -10, 20, 60])
    scores = np.where(speaking, 0.9, 0.1)
    return ScoredTrack(f"talk:{id}", times, faces, bodies, scores, speaking)


def make_run(out: Path, video: Path, tracks, groups=None, voice=(), **changes) -> Run:
    """`groups` are lists of track numbers; `changes` are to the manifest."""
    info, folder = probe(video), out / "asd-out" / "talk"
    for name, bodies in ((PREDICTIONS, False), (BODIES, True)):
        write_rows(folder / name, to_rows(tracks, "talk", info.width, info.height, bodies))
    if groups:
        ids = ([f"talk:{number}" for number in group] for group in groups)
        write_entries(folder, [Entry(f"P{n}", None, own) for n, own in enumerate(ids, 1)])
    if voice is not None:
        write_voice(folder, voice)
    fields = {
        "video_id": "talk",
        "source": str(video),
        "fingerprint": fingerprint(video),
        "width": info.width,
        "height": info.height,
        "fps": info.fps,
        "span": (0.0, info.duration),
        "frames": round(info.duration * info.fps),
        "options": {
            "audio": None,
            "audio_stream": None,
            "no_audio": False,
            "start": 0,
            "end": None,
        },
        "files": {path.name: sha256(path) for path in folder.iterdir()},
    }
    return save_manifest(folder, **fields | changes)


def make_ramps(path: Path) -> Path:
    """12 s of 320 x 180 in which each pixel tells its place and time, with a beep at 5 s."""
    with av.open(str(path), "w") as file:
        picture = file.add_stream("libx264", 25, {"preset": "ultrafast", "crf": "8", "g": "40"})
        picture.codec_context.width, picture.codec_context.height = 320, 180
        sound = file.add_stream("pcm_s16le", 16_000, layout="mono")
        for number in range(300):
            y = np.broadcast_to(32 + np.arange(320) / 2, (180, 320))
            u = np.full((90, 160), 40 + number % 30 * 6)
            v = np.broadcast_to(40 + 2 * np.arange(90)[:, None], (90, 160))
            planes = np.concatenate([p.ravel() for p in (y, u, v)]).astype(np.uint8)
            file.mux(picture.encode(av.VideoFrame.from_ndarray(planes.reshape(-1, 320), "yuv420p")))
        samples = np.zeros((1, 12 * 16_000), np.int16)
        samples[0, 80_000:84_000] = 20_000 * np.sin(np.arange(4000) / 3)
        frame = av.AudioFrame.from_ndarray(samples, "s16", "mono")
        frame.sample_rate, frame.pts = 16_000, 0
        file.mux([*sound.encode(frame), *sound.encode(None), *picture.encode(None)])
    return path


def source_of(frame, x, y):
    """The x, y and frame number (modulo 30) that a point of a picture had in `make_ramps`."""
    chroma = y // 2, x // 2
    number = round((int(frame.u[chroma]) - 40) / 6)
    return 2 * (int(frame.y[y, x]) - 32), int(frame.v[chroma]) - 40, number
