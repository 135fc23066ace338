"""The plain pipeline, from our own parts: YuNet on every frame, then LR-ASD on the tracks.

python benchmarks/plain.py VIDEO
"""

import sys
from pathlib import Path

import numpy as np

from asdcli.core import geometry
from asdcli.core.records import Track
from asdcli.detection.scoring import score
from asdcli.detection.streaming import stream_tracks
from asdcli.media.sound_choice import find_sound
from asdcli.media.video import probe, read_frames
from asdcli.models.faces.yunet import Yunet
from asdcli.models.speaker import checkpoints
from asdcli.runtime import devices

info, finder, trails = probe(Path(sys.argv[1])), Yunet(), []
for frame in read_frames(info):
    recent = [trail for trail in trails if frame.time - trail[-1][0] < 0.4]
    for box in finder.scan(frame, 15 * info.width / 640).boxes:  # the picture at 640 pixels wide
        near = [t for t in recent if t[-1][0] < frame.time and geometry.iou(t[-1][1], box) > 0.4]
        if near:
            near[0].append((frame.time, box))
        else:
            trails.append([(frame.time, box)])
tracks = [
    Track.of_faces(str(number), *map(np.array, zip(*trail, strict=True)))
    for number, trail in enumerate(trails)
    if len(trail) >= 10
]
# With the folded norms, precision and allocator that `asd detect` gets.
devices.keep_freed_memory()
cpu = devices.find_device("cpu")
network = checkpoints.load("lr-asd").network.for_inference(cpu, devices.precision(cpu))
with stream_tracks(info, find_sound(info), network.spec, tracks) as clips:
    print(sum(len(scores.values["talk"]) for scores in score(network, clips)), "faces")
