"""Opening media files, as local files and nothing else."""

from pathlib import Path

import av
from av.container import InputContainer
from av.video import VideoStream

from asdcli.core.errors import InputError

# Playlists (HLS, concat, DASH, SDP) are left out: they would open other files or the network.
CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,mxf,dv,rm,nut,ivf,gif,yuv4mpegpipe,h264,hevc,m4v,"
    "mpegvideo,wav,w64,aiff,caf,flac,mp3,aac,ac3,eac3,amr,au"
)

RESTART = 1.0  # seconds: a clock that falls back further has restarted, as in joined recordings


def open_media(path: Path) -> InputContainer:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file.")
    if not path.is_file():
        cause = "is a pipe or a device" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}. Give the path of a local file.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Copy or download it again.")
    options = {"protocol_whitelist": "file", "format_whitelist": CONTAINERS}
    try:
        return av.open(f"file:{path.absolute()}", "r", options=options)
    except PermissionError as error:
        raise InputError(f"{path} cannot be read. Check its permissions.") from error
    except av.FFmpegError as error:
        raise InputError(
            f"{path} is not a video or sound file, or its header is damaged. "
            "Check that it plays, or save it again as MP4."
        ) from error


def is_untimed(container: InputContainer) -> bool:
    """AVI stores no display times: frames follow one another from the start, as its sound does."""
    return container.format.name == "avi"


def has_picture(container: InputContainer) -> bool:
    return bool(_pictures(container))


def picture_stream(container: InputContainer, path: Path) -> VideoStream:
    """The moving picture: the largest video stream that is not cover art."""
    if not (streams := _pictures(container)):
        raise InputError(f"{path} has no video stream that can be decoded. Give a video file.")
    return max(streams, key=lambda s: s.codec_context.width * s.codec_context.height)


def _pictures(container: InputContainer) -> list[VideoStream]:
    cover = av.stream.Disposition.attached_pic
    return [s for s in container.streams.video if s.codec_context and not s.disposition & cover]
