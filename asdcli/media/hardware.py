"""Decoding on an NVIDIA GPU, with software taking over at the first trouble."""

from contextlib import closing, suppress
from itertools import islice

from av.codec.hwaccel import HWAccel

from asdcli.core.errors import InputError
from asdcli.core.records import VideoInfo
from asdcli.media.decoding import Pictures, timed

# Each picture must be fetched back from the GPU, so software wins while it has cores to spare.
_PIXELS_A_THREAD = 400_000
_SHORTEST = 30.0  # seconds of video that repay starting the GPU's decoder


def is_worthwhile(info: VideoInfo, seconds: float, threads: int) -> bool:
    return seconds >= _SHORTEST and info.width * info.height > _PIXELS_A_THREAD * threads


def on_gpu(info: VideoInfo, start: float, threads: int, gpu: int) -> Pictures:
    """The pictures of `timed`. Only software may call data lost, since a decoder can fail too."""
    given, finished = 0, False
    pictures = timed(info, start, threads, HWAccel("cuda", str(gpu)))
    with suppress(InputError, RuntimeError), closing(pictures):  # no driver, or no decoder
        for time, picture in pictures:
            if picture is None or picture.is_corrupt:
                break
            yield time, picture
            given += 1
        else:
            finished = given > 0
    if not finished:
        # From the start again, because seeking is inexact in just such files.
        with closing(timed(info, start, threads)) as pictures:
            yield from islice(pictures, given, None)
