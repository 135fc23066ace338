"""What the recipes share: their arguments, the backbone, and the file that they write."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from asdcli.cli.console import note, progress_bar
from asdcli.core.errors import AsdError, InputError, ModelError, UsageError, missing_extra
from asdcli.core.files import whole_file
from asdcli.media.video import probe
from asdcli.runs.publishing import check_writable

BACKBONE = "mobilenetv3_small_100.lamb_in1k"

Corpus = Annotated[Path, typer.Argument(help="Holds a folder of MP4 videos for each source.")]
Output = Annotated[Path, typer.Argument(help="The safetensors file to write.")]
Steps = Annotated[int, typer.Option(min=20, help="Batches to train on.")]


def run(main: Callable[..., None]) -> None:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(main)
    try:
        app()
    except AsdError as error:
        note(f"Error: {error}")
        raise SystemExit(2 if isinstance(error, UsageError) else 1) from error


def corpus_videos(corpus: Path) -> list[Path]:
    if videos := sorted(corpus.glob("*/*.mp4")):
        return videos
    raise InputError(f"{corpus} has no folders of MP4 videos. Give it one for each source.")


def examined[Found](
    videos: list[Path], examine: Callable[[Path], Found]
) -> Iterator[tuple[Path, Found]]:
    """What is found in each video, without those that cannot be opened."""
    with progress_bar("Reading", "videos") as progress:
        for done, video in enumerate(videos, 1):
            try:
                probe(video)
            except InputError as error:
                note(f"Left out: {error}")
            else:
                yield video, examine(video)
            progress(done, len(videos))


def backbone(pretrained: bool = True) -> Any:
    try:
        import timm
    except ImportError as error:
        raise missing_extra("Remaking the bundled networks", "train") from error
    try:
        return timm.create_model(BACKBONE, pretrained=pretrained)
    except OSError as error:
        raise cannot_download(f"timm/{BACKBONE}", error) from error


def fold_into(plain: nn.Module, trained: nn.Module) -> nn.Module:
    """Give our MobileNet the weights of timm's, which has its norms and is in evaluation mode."""
    sources: list[nn.Conv2d] = []
    for layer in trained.modules():
        if isinstance(layer, nn.Conv2d):
            sources.append(layer)
        elif isinstance(layer, nn.BatchNorm2d):
            sources.append(fuse_conv_bn_eval(sources.pop(), layer))
    targets = (layer for layer in plain.modules() if isinstance(layer, nn.Conv2d))
    for target, source in zip(targets, sources, strict=True):
        target.load_state_dict(source.state_dict())
    return plain


def cannot_download(name: str, error: OSError) -> ModelError:
    return ModelError(
        f"Cannot download {name} ({type(error).__name__}). Connect to the Hugging Face Hub, "
        "or set HF_HOME to a cache that holds it."
    )


def check_output(path: Path) -> None:
    """Before the long work. The suffix keeps a slip from replacing a video."""
    if path.suffix != ".safetensors" or path.is_dir():
        raise UsageError(f"{path} cannot be the output. Give a file name that ends in .safetensors")
    check_writable(path.parent)


def write_weights(tensors: dict[str, Tensor], path: Path) -> None:
    with whole_file(path) as scratch:
        scratch.write_bytes(save({name: t.half().contiguous() for name, t in tensors.items()}))
