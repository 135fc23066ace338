"""voice.json: when a voice is heard in a run. Reading it needs neither torch nor the video."""

import json
from pathlib import Path

import numpy as np

from asdcli.core import spans
from asdcli.core.errors import InputError
from asdcli.core.files import whole_file
from asdcli.runs.run import VOICE, Run


def write_voice(folder: Path, voice: spans.Spans) -> None:
    with whole_file(folder / VOICE) as scratch:
        scratch.write_text(json.dumps(spans.as_array(voice).tolist()) + "\n", encoding="utf-8")


def load_voice(run: Run) -> np.ndarray:
    """(N, 2) spans on the video's clock. A run without the file gets it now, from its sound."""
    path = run.folder / VOICE
    if not path.exists():
        if run.manifest.options.get("no_audio") or not (sound := run.sound()):
            return spans.union()
        from asdcli.models.voice_activity import listen

        write_voice(run.folder, listen(sound, run.manifest.span))
        run.record(path)
    try:
        voice = spans.as_array(json.loads(path.read_bytes()))
        if not (spans.lengths(voice) >= 0).all():
            raise ValueError("a span ends before it starts")
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"{path} is not a list of [start, end] pairs ({error}). Delete it to make it again."
        ) from error
    return spans.union(voice)
