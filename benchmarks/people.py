"""Measure linking and diarization.

    python benchmarks/people.py ../shared [MODEL]

Linking is scored on videos cut together from people whom the appearance network was neither
trained nor tuned on. A person's four shots come from one recording, each at its own framing and
exposure and some mirrored, so clothes and background recur, as they do in an interview.
"""

import sys
import tempfile
from contextlib import closing
from itertools import combinations, islice
from pathlib import Path

import av
import numpy as np
import torch

from asdcli import Detector, evaluate
from asdcli.core.geometry import areas, around, centres, sizes
from asdcli.media.video import probe, read_frames
from asdcli.models.faces.mtcnn import Mtcnn
from asdcli.people import load_people
from asdcli.runs.run import Run
from weights.recipes.portraits import split_of

SIZE, FPS, SHOT = np.array([640, 360]), 25, 30  # frames in a shot
FACES_HIGH = (1.7, 2.3, 3.2, 5.0)  # from a close-up to a wide shot


def montage(videos: list[Path], path: Path, seed: int) -> list[int]:
    """Write four shots of each video, and return whose each shot is."""
    random, finder = np.random.default_rng(seed), Mtcnn(torch.device("cpu"))
    order = [(int(who), take) for take in range(4) for who in np.roll(range(len(videos)), -take)]
    framings = [random.permutation(FACES_HIGH) for _ in videos]
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", FPS, {"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = SIZE.tolist()
        for who, take in order:
            info = probe(videos[who])
            with closing(read_frames(info, take * (info.duration - 1.5) / 3)) as source:
                frames = list(islice(source, SHOT))
            faces = np.vstack([finder.scan(f, info.height / 12).boxes for f in frames[::10]])
            face = faces[areas(faces).argmax()]
            size = SIZE / SIZE[1] * framings[who][take] * sizes(face)[1]
            box = around(centres(face) + size * [random.uniform(-0.2, 0.2), 0.08], size)
            gain, mirror = random.uniform(0.75, 1.2), random.choice([1, -1])
            for number in range(SHOT):
                picture = frames[min(number, len(frames) - 1)].rgb(box, *SIZE.tolist())
                picture = (picture[:, ::mirror] * gain).clip(0, 255).astype(np.uint8)
                file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        file.mux(stream.encode(None))
    return [who for who, _ in order]


def pairwise(run: Run, truth: list[int]) -> str:
    """Over pairs of shots. A shot belongs to the person whose face fills most of it."""
    people, found = load_people(run), []
    for shot in range(len(truth)):
        filled = [
            sum(areas(t.faces[np.round(t.times * FPS) // SHOT == shot]).sum() for t in p.tracks)
            for p in people
        ]
        found.append(int(np.argmax(filled)) if any(filled) else -1 - shot)
    same, linked = (np.array([a == b for a, b in combinations(s, 2)]) for s in (truth, found))
    right = (same & linked).sum()
    return (
        f"precision {right / max(linked.sum(), 1):.3f}, recall {right / same.sum():.3f}, "
        f"F1 {2 * right / (same.sum() + linked.sum()):.3f}, {len(set(found))} people"
    )


def main(shared: Path, model: str | None) -> None:
    folders = ("first-impressions", "speakervid", "talkvid")  # those that show the shoulders
    videos = [v for name in folders for v in sorted((shared / "corpus" / name).glob("*.mp4"))]
    unseen = [video for video in videos if split_of(video) == "test"]
    with tempfile.TemporaryDirectory() as scratch:
        out, labelled = Path(scratch), shared / "eval" / "conversation"
        run = Detector(model).detect(labelled / "conversation.mp4", out=out)
        for collar in (0.25, 0.125):
            error = evaluate(labelled / "turns.rttm", run, collar=collar).figures
            print(f"conversation, {collar} s each side, {len(load_people(run))} people: {error}")
        silent, count = Detector(model, no_audio=True), len(unseen) // 5
        for seed in range(count):
            truth = montage(unseen[seed::count][:5], path := out / f"montage-{seed}.mp4", seed)
            print(f"{path.stem}: {pairwise(silent.detect(path, out=out), truth)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else None)
