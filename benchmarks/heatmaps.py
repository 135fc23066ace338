"""Does the heatmap show what the model uses? Cover parts of talking faces and score them again.

python benchmarks/heatmaps.py ../shared/eval [MODEL [WEIGHTS]]

Reads each folder's labels.csv and the videos that it names. A cover is a quarter of one crop's
pixels, set to the crop's mean grey. The body is tested with the face stream left out, since a
visible face decides alone.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from common import heading, row

from asdcli.detection import scoring, streaming
from asdcli.detection.crops import TrackInputs
from asdcli.detection.tracking.bodies import body_stage
from asdcli.detection.tracking.given import replay
from asdcli.formats.ava import read_rows
from asdcli.formats.tracks import to_tracks
from asdcli.media.sound_choice import find_sound
from asdcli.media.source import FileSource
from asdcli.media.video import probe
from asdcli.models.speaker import checkpoints
from asdcli.models.speaker.network import Network, probability
from asdcli.models.speaker.specs import Spec
from asdcli.outputs.overlay.heat import enlarge

CPU = torch.device("cpu")
LEAST = 25  # frames labelled as speaking that make a track a talking face


def talking_faces(labels: Path, spec: Spec) -> Iterator[tuple[TrackInputs, np.ndarray]]:
    """Each track's whole input, and which of its frames are labelled as speaking."""
    rows, bodies = read_rows(labels), body_stage("regressor", CPU)
    for video in dict.fromkeys(rows.video_ids):
        info = probe(labels.with_name(f"{video}.mp4"))
        tracks = to_tracks(rows.select(rows.video_ids == video), info.width, info.height)

        def people(blocks, tracks=tracks):
            return bodies(replay(blocks, tracks), False)

        with streaming.stream(FileSource(info, find_sound(info)), spec, people) as scenes:
            clips = [clip for scene in scenes for clip in scene if len(clip.arrays["sound"])]
        for track in tracks:
            own = [clip for clip in clips if clip.track_id == track.id]
            arrays = {k: np.concatenate([clip.arrays[k] for clip in own]) for k in own[0].arrays}
            times = (own[0].first + np.arange(len(arrays["sound"]))) / spec.rate
            speaking = np.interp(times, track.times, track.speaking) > 0.5
            if speaking.sum() >= LEAST:
                yield TrackInputs(track.id, own[0].first, arrays), speaking


def score(network: Network, clip: TrackInputs, stream: str) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities, and one stream's heatmaps."""
    without = ("face",) if stream == "body" else ()
    pieces = [piece.values for piece in scoring.score(network, [[clip]], without, network.explain)]
    values = {k: torch.from_numpy(np.concatenate([p[k] for p in pieces])) for k in pieces[0]}
    return probability(values).numpy(), values[f"{stream}_heatmap"].numpy()


def covered(clip: TrackInputs, stream: str, heat: np.ndarray) -> TrackInputs:
    """Without the quarter where `heat` is highest. It holds one map, or one for each frame."""
    arrays = dict(clip.arrays)
    for name in arrays.keys() & {stream, "flow"}:
        side = arrays[name].shape[1]
        large = np.array([enlarge(one, side) for one in heat]).reshape(len(heat), -1)
        cover = (large.argsort(1).argsort(1) >= 0.75 * side**2).reshape(-1, side, side)
        if name == stream:
            grey = arrays[name].mean((1, 2), keepdims=True).astype(np.uint8)
            arrays[name] = np.where(cover, grey, arrays[name])
        else:
            arrays[name] = arrays[name] * ~cover[..., None]
    return TrackInputs(clip.track_id, clip.first, arrays)


def changes(network: Network, stream: str, clip: TrackInputs, speaking: np.ndarray) -> list[float]:
    """The mean absolute change in probability under each of the four covers."""
    before, heat = score(network, clip, stream)
    # A cover that moves adds motion of its own, so a still one is measured too.
    still = heat[speaking].mean(0, keepdims=True)
    after = (score(network, covered(clip, stream, c), stream) for c in (still, -still, heat, -heat))
    return [np.abs(scores - before)[speaking].mean() for scores, _ in after]


def main(folder: Path, model: str, weights: Path | None) -> None:
    cv2.setNumThreads(1)
    network = checkpoints.load(model, weights).network.for_inference(CPU, torch.float32)
    files = sorted(folder.glob("*/labels.csv"))
    faces = [face for labels in files for face in talking_faces(labels, network.spec)]
    heading("Stream", "Cover", "Hottest quarter", "Coldest quarter", "People where hottest wins")
    for stream in ("face", "body") if network.spec.body else ("face",):
        found = np.transpose([changes(network, stream, *face) for face in faces]).reshape(2, 2, -1)
        for cover, (hot, cold) in zip(("still", "per frame"), found, strict=True):
            wins = f"{(hot > cold).sum()} of {len(faces)}"
            row(stream, cover, f"{hot.mean():.3f}", f"{cold.mean():.3f}", wins)


if __name__ == "__main__":
    folder, model, weights = (*sys.argv[1:], None, None)[:3]
    main(Path(folder), model or "bias", weights and Path(weights))
