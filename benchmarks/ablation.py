"""Figures on held-out corpus people: BIAS with streams left out, or any checkpoints side by side.

python benchmarks/ablation.py CORPUS CACHE [CHECKPOINT...]
"""

import sys
from dataclasses import replace
from pathlib import Path

import torch
from common import heading, row

from asdcli.models.speaker import checkpoints
from asdcli.models.store import bundled
from asdcli.runtime import devices
from asdcli.training import validation
from asdcli.training.data import prepare
from asdcli.training.options import TrainOptions
from asdcli.training.recipes import plan

STREAMS_LEFT_OUT = ((), ("body",), ("audio",), ("face",), ("face", "body"), ("face", "audio"))

devices.keep_freed_memory()
corpus, cache, *files = map(Path, sys.argv[1:])
heading("Checkpoint", "Left out", "AUC as recorded", "Staged", "Mouth covered", "Class ratio")
for file in files or [bundled("bias.safetensors")]:
    options = TrainOptions(
        weights=file, faces="yunet", cache=cache, hold_out=bundled("held-out.txt")
    )
    recipe = plan(options)[1]
    network = checkpoints.load(weights=file).network.to(devices.find_device("auto"))
    _, pieces = prepare([corpus], network.spec, options, lambda *_: None, lambda _: None)
    sets = [
        validation.held_out_batches(pieces, network.spec, replace(recipe, augment=style), covered)
        for style, covered in (("none", 0), ("robust", 0), ("robust", 1))
    ]
    encoded = [list(validation.encode(network, batches)) for batches in sets]
    for without in STREAMS_LEFT_OUT if network.spec.body else [()]:
        predicted = [validation.predict(network, each, without) for each in encoded]
        covered = torch.cat([batch["cover"][batch["valid"]][:, 3] > 0 for batch in sets[-1]])
        predicted[-1] = {name: values[covered] for name, values in predicted[-1].items()}
        found = [validation.measure(network, each) for each in predicted]
        figures = *(each["auc"] for each in found), found[0]["class_ratio"]
        row(file.parent.name, ", ".join(without), *(f"{x:.3f}" for x in figures))
