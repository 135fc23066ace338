"""Figures on held-out corpus people: BIAS with streams left out, or any checkpoints side by side.

python benchmarks/ablation.py CORPUS CACHE [CHECKPOINT...]
"""

import sys
from dataclasses import replace
from pathlib import Path

from common import heading, row

from asdcli import devices
from asdcli.models import checkpoints
from asdcli.models.store import bundled
from asdcli.training import validation
from asdcli.training.data import prepare
from asdcli.training.options import TrainOptions
from asdcli.training.recipes import plan

STREAMS_LEFT_OUT = ((), ("body",), ("audio",), ("face",), ("face", "body"), ("face", "audio"))

corpus, cache, *files = map(Path, sys.argv[1:])
heading("Checkpoint", "Left out", "AUC as recorded", "AUC staged", "AP staged", "Class ratio")
for file in files or [bundled("bias.safetensors")]:
    options = TrainOptions(
        weights=file, faces="yunet", cache=cache, hold_out=bundled("held-out.txt")
    )
    recipe = plan(options)[1]
    network = checkpoints.load(weights=file).network.to(devices.find_device("auto"))
    _, pieces = prepare([corpus], network.spec, options, lambda *_: None, print)
    recipes = replace(recipe, augment="none"), recipe
    sets = [validation.held_out_batches(pieces, network.spec, each) for each in recipes]
    for without in [()] if files else STREAMS_LEFT_OUT:
        natural, staged = (
            validation.measure(network, validation.predict(network, batches, without=without))
            for batches in sets
        )
        figures = natural["auc"], staged["auc"], staged["ap"], natural["class_ratio"]
        row(file.parent.name, ", ".join(without), *(f"{x:.3f}" for x in figures))
