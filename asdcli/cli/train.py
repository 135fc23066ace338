"""asd train"""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from asdcli.cli.console import note, progress_bar, say
from asdcli.cli.flags import Device
from asdcli.core.errors import UsageError
from asdcli.models.catalog import MODEL
from asdcli.training.options import Embedding, RecipeName, Size, TrainOptions

_DEFAULT = TrainOptions()
_SHARED = ("epochs", "learning_rate", "seed", "device")  # with the captioner


def command(
    videos: Annotated[list[Path], Argument(metavar="VIDEO|FOLDER", help="What to learn from.")],
    model: Annotated[
        str | None, Option(help=f"See asd models; or captioner. Default: {MODEL}.")
    ] = None,
    weights: Annotated[
        Path | None, Option(help="A checkpoint to fine-tune, or a model's name.")
    ] = None,
    gt: Annotated[
        Path | None, Option(help="AVA or WASD labels. Without them, a teacher labels.")
    ] = None,
    body_boxes: Annotated[Path | None, Option(help="WASD's body CSV, to go with --gt.")] = None,
    teacher: Annotated[
        str, Option(help="The model that labels unlabelled video.")
    ] = _DEFAULT.teacher,
    faces: Annotated[str, Option(help="The face detector for unlabelled video.")] = _DEFAULT.faces,
    out: Annotated[
        Path, Option(help="Where checkpoints go. A run found here resumes.")
    ] = _DEFAULT.out,
    cache: Annotated[Path | None, Option(help="Where crops are kept. Default: OUT/cache.")] = None,
    hold_out: Annotated[
        Path | None, Option(help="A file of path patterns, one a line: the videos to validate on.")
    ] = None,
    recipe: Annotated[
        RecipeName | None, Option(help="How to train. Default: paper with --gt, else robust.")
    ] = None,
    size: Annotated[
        Size | None, Option(help="Of BIAS. Default: full for the paper recipe, else compact.")
    ] = None,
    epochs: Annotated[
        float | None, Option(help="Passes over the data. Default: the recipe's.")
    ] = None,
    learning_rate: Annotated[
        float | None, Option(help="At its peak. Default: the recipe's.")
    ] = None,
    batch_frames: Annotated[
        int | None, Option(help="Frames in a batch; fewer need less memory. Default: the recipe's.")
    ] = None,
    inputs: Annotated[
        str | None, Option(help="What the flow model reads. Default: face,flow,audio.")
    ] = None,
    embedding: Annotated[
        Embedding | None, Option(help="How the flow model embeds face and flow. Default: coupled.")
    ] = None,
    contrastive: Annotated[bool, Option(help="The flow model's contrastive loss.")] = True,
    seed: Annotated[
        int, Option(help="Decides the split, the start and every batch.")
    ] = _DEFAULT.seed,
    device: Device = _DEFAULT.device,
    jobs: Annotated[int, Option(help="Processes that prepare videos.")] = _DEFAULT.jobs,
    caption_model: Annotated[str | None, Option(help="Captioner: where training starts.")] = None,
    decoder: Annotated[
        str | None, Option(help="Captioner: a language model to join to a ViT.")
    ] = None,
    images: Annotated[
        Path | None, Option(help="Captioner: the folder of the JSON's images.")
    ] = None,
    test: Annotated[Path | None, Option(help="Captioner: a second JSON to score on.")] = None,
    batch_size: Annotated[int | None, Option(help="Captioner: captions in a batch.")] = None,
) -> None:
    """With --model captioner, give one COCO-captions JSON, or a CSV of images and actions."""
    options = TrainOptions(
        model=model,
        weights=weights,
        gt=gt,
        body_boxes=body_boxes,
        teacher=teacher,
        faces=faces,
        out=out,
        cache=cache,
        hold_out=hold_out,
        recipe=recipe,
        size=size,
        epochs=epochs,
        learning_rate=learning_rate,
        batch_frames=batch_frames,
        inputs=inputs,
        embedding=embedding,
        contrastive=contrastive,
        seed=seed,
        device=device,
        jobs=jobs,
    )
    own = {"caption_model": caption_model, "decoder": decoder, "images": images, "test": test}
    given = {k: v for k, v in (own | {"batch_size": batch_size}).items() if v is not None}
    if model == "captioner":
        for name, value in asdict(options).items():
            if name not in ("model", "out", *_SHARED) and value != getattr(_DEFAULT, name):
                raise UsageError(f"{_flag(name)} is not for --model captioner. Leave it out.")
        shared = {name: value for name in _SHARED if (value := getattr(options, name)) is not None}
        _captioner(videos, out, given | shared)
        return
    if given:
        raise UsageError(f"{_flag(next(iter(given)))} is for --model captioner.")
    from asdcli.training.loop import Watchers, fit
    from asdcli.training.validation import describe

    def validated(figures: dict[str, float]) -> None:
        note(describe(figures))

    with progress_bar("Preparing", "videos") as preparing, progress_bar("Training") as training:
        best = fit(videos, options, Watchers(preparing, training, validated, note))
    say(f"Wrote {best}. Use it with: asd detect VIDEO --weights {best}")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _captioner(files: list[Path], out: Path, keywords: dict[str, Any]) -> None:
    from asdcli.captions import DEFAULT, build_coco, finetune

    if len(files) != 1:
        raise UsageError("--model captioner takes one file: COCO-captions JSON, or a CSV.")
    (captions,) = files
    if captions.suffix.lower() != ".json":
        built = captions.with_suffix(".json")
        if built.exists():
            raise UsageError(f"{built} would be overwritten. Train on it, or move it away.")
        captions = build_coco(captions, built)
        say(f"Wrote {captions}")
    keywords["model"] = keywords.pop("caption_model", DEFAULT)
    if "epochs" in keywords:
        keywords["epochs"] = math.ceil(keywords["epochs"])
    with progress_bar("Training", "captions") as progress:
        tuned = finetune(captions, out, progress=progress, **keywords)
    say("  ".join(f"{name} {value:.3f}" for name, value in tuned.scores.items()))
    say(f"Wrote {out}. Use it with: asd detect VIDEO --captions --caption-model {out}")
