"""Finding the videos in folders."""

from collections.abc import Iterable
from pathlib import Path

from asdcli.errors import InputError

VIDEO_SUFFIXES = frozenset(
    ".mp4 .m4v .mov .mkv .webm .avi .ts .mts .m2ts .mpg .mpeg .flv .wmv .ogv .mxf .3gp".split()  # noqa: SIM905
)


def list_videos(paths: Iterable[Path]) -> list[Path]:
    """Files as given, and the videos under each folder, each once.

    Hidden files, links to folders and our own run folders, which hold overlays, are passed over.
    """
    found: dict[Path, Path] = {}
    for path in paths:
        videos = _under(path) if path.is_dir() else [path]
        if not videos:
            raise InputError(f"{path} holds no videos. Give a video, or a folder that has some.")
        for video in videos:
            found.setdefault(video.resolve(), video)
    return list(found.values())


def read_lines(path: Path) -> list[str]:
    """A list file's lines, without blank ones and comments."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read ({error}). Give a UTF-8 text file.") from error
    return [line.strip() for line in lines if line.strip() and not line.startswith("#")]


def _under(folder: Path) -> list[Path]:
    try:
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise InputError(
            f"{folder} cannot be searched ({error.strerror}). "
            "Change its permissions, or give the other folders by name."
        ) from error
    videos = []
    for path in entries:
        if path.is_dir():
            if not path.is_symlink() and not _is_run(path):
                videos += _under(path)
        elif path.suffix.lower() in VIDEO_SUFFIXES:
            videos.append(path)
    return videos


def _is_run(folder: Path) -> bool:
    """Other tools write a run.json too."""
    return all((folder / name).exists() for name in ("run.json", "predictions.csv"))
