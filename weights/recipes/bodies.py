"""Make the body regressor's weights: `python -m weights.recipes.bodies CORPUS OUT`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer

from asdcli.cli.console import note, progress_bar, say
from asdcli.core.errors import InputError
from weights.recipes import common
from weights.recipes.body_fitting import fit, trainable
from weights.recipes.body_labels import Example, Labeller, label_video


def main(
    corpus: common.Corpus,
    out: common.Output,
    hold_out: Annotated[
        str, typer.Option(help="Sources that only choose the checkpoint, with commas between.")
    ] = "mer2023,talkvid",
    cache: Annotated[Path, typer.Option(help="Where labels are kept.")] = Path("asd-train/bodies"),
    steps: common.Steps = 4000,
    seed: Annotated[int, typer.Option(min=0, help="Decides the start and every batch.")] = 0,
) -> None:
    """Label a corpus with DETR, and train the body regressor on it."""
    common.check_output(out)
    examples, held_out = _label(corpus, hold_out.split(","), cache)
    note(f"{len(examples)} examples to train on, {len(held_out)} held out")
    torch.manual_seed(seed)
    checked, random = [], np.random.default_rng(seed)
    with progress_bar("Training", "steps") as progress:
        for network, iou in fit(trainable(), examples, held_out, steps, random, progress):
            note(f"Held-out mean IoU {iou:.3f}")
            checked.append((network, iou))
    best, iou = max(checked, key=lambda pair: pair[1])
    # Only now, so that a stopped run leaves the bundled file as it was.
    common.write_weights(best.state_dict(), out)
    say(f"Wrote {out}, with held-out mean IoU {iou:.3f}")


def _label(corpus: Path, hold_out: list[str], cache: Path) -> tuple[list[Example], list[Example]]:
    """Whole sources are held out, since one person recurs in many videos of a source."""
    one_sided = InputError(
        f"{corpus} needs MP4 videos of people both in the folders {', '.join(hold_out)} and "
        "in others. Name some of its folders with --hold-out."
    )
    videos = common.corpus_videos(corpus)
    if not 0 < sum(video.parent.name in hold_out for video in videos) < len(videos):
        raise one_sided
    examples: list[Example] = []
    held_out: list[Example] = []
    label = partial(label_video, labeller=Labeller(), cache=cache)
    for video, found in common.examined(videos, label):
        (held_out if video.parent.name in hold_out else examples).extend(found)
    if not examples or not held_out:
        raise one_sided
    return examples, held_out


if __name__ == "__main__":
    common.run(main)
