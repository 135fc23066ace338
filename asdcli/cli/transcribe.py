"""asd transcribe"""

from pathlib import Path
from typing import Annotated

from typer import Option

from asdcli.cli.console import note, progress_bar, say
from asdcli.cli.flags import RunArgument, take_run
from asdcli.models.catalog import WHISPER
from asdcli.outputs.transcribing import transcribe
from asdcli.turns.words import read_words


def command(
    run: RunArgument = None,
    source: Annotated[
        Path | None, Option("--from", help="Your own SRT, WebVTT or Whisper JSON. Needs no model.")
    ] = None,
    whisper: Annotated[
        str | None, Option(help=f"A size, a hub name or a folder. Default: {WHISPER}.")
    ] = None,
    language: Annotated[str | None, Option(help="A code such as en. Default: found.")] = None,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    force: Annotated[bool, Option("--force", help="Replace words that you have edited.")] = False,
) -> None:
    """This gives the words that are spoken. To describe the picture, use --captions."""
    taken = take_run(run)
    with progress_bar("Transcribing", "seconds") as progress:
        path = transcribe(
            taken,
            source=source,
            whisper=whisper,
            language=language,
            device=device,
            force=force,
            progress=progress,
        )
    count = sum(len(word.text.split()) for word in read_words(taken))
    note(f"Stored {count:,} words. To read them by speaker, run: asd export --format txt")
    say(str(path))
