"""Text files in the encodings that Windows and spreadsheets save."""

from pathlib import Path

from charset_normalizer import from_bytes

from asdcli.core.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    # No sample is judged as prose: by their look, some ids in UTF-8 pass for Windows-1252.
    match = from_bytes(data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{path} is not a text file. Save it as plain text or CSV, in UTF-8.")
    return str(match)
