"""Finding the videos in folders."""

import logging
import mimetypes
from collections.abc import Iterable
from pathlib import Path

from asdcli.core.errors import InputError, some
from asdcli.core.files import is_run

VIDEO_SUFFIXES = frozenset(
    ".mp4 .m4v .mov .qt .mkv .webm .avi .divx .ts .mts .m2ts .m2t .mpg .mpeg .vob .mod .tod .flv "  # noqa: SIM905
    ".f4v .wmv .asf .ogv .mxf .3gp .3g2 .dv .rm .rmvb .nut .y4m".split()
)
# Media that the system's list of types may lack. Most are picture alone, or a camera's own format.
_OTHER_MEDIA = (".gif", ".h264", ".264", ".hevc", ".h265", ".m2v", ".ivf", ".r3d", ".braw", ".wtv")

_log = logging.getLogger(__name__)


def list_videos(paths: Iterable[Path]) -> list[Path]:
    """Files as given, and the videos under each folder, each once.

    Hidden files and our own run folders, which hold overlays, are passed over in silence. Other
    media files and links to folders are passed over with a warning.
    """
    found: dict[Path, Path] = {}
    for path in paths:
        others: list[Path] = []
        videos = _under(path, others) if path.is_dir() else [path]
        if others:
            _log.warning(
                "Passed over %s. Give a video or a link by name to use it.", some(others, 20)
            )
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


def _under(folder: Path, others: list[Path]) -> list[Path]:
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
            if path.is_symlink():
                others.append(path)
            elif not is_run(path):
                videos += _under(path, others)
        elif path.suffix.lower() in VIDEO_SUFFIXES:
            videos.append(path)
        elif _is_media(path):
            others.append(path)
    return videos


def _is_media(path: Path) -> bool:
    kind = mimetypes.guess_type(path.name)[0] or ""
    return kind.startswith(("video/", "audio/")) or path.suffix.lower() in _OTHER_MEDIA
