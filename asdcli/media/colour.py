"""The matrices between RGB and limited-range YUV, by their code points in ITU-T H.273."""

from functools import cache

import av
import numpy as np

BT709, UNSPECIFIED, BT601 = 1, 2, 6
PQ, HLG = 16, 18  # transfer curves

# The shares of red and blue in luma. Players know all of these.
_SHARES = {
    BT709: (0.2126, 0.0722),
    4: (0.30, 0.11),
    5: (0.299, 0.114),
    BT601: (0.299, 0.114),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
}
_YCGCO, _BT2020, _BT2020_CONSTANT, _ICTCP = 8, 9, 10, 14
_LMS = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096  # ITU-R BT.2100
_CTCP = {
    PQ: [[6610, -13613, 7003], [17933, -17390, -543]],
    HLG: [[3625, -7465, 3840], [9500, -9212, -288]],
}
_LEVELS, _BLACK = np.array([219, 224, 224]), np.array([16, 128, 128])


def matrix_of(frame: av.VideoFrame) -> int:
    """The matrix of the planes that are made from this frame."""
    if frame.color_trc in (PQ, HLG) or unusual_to_bt709(frame) is not None:
        return BT709
    if frame.format.is_rgb or frame.format.has_palette:
        return BT601  # as FFmpeg converts them
    if frame.colorspace == _BT2020_CONSTANT:
        return _BT2020  # they differ only in strong colours
    if frame.colorspace in _SHARES:
        return int(frame.colorspace)
    return BT709 if max(frame.width, frame.height) >= 1280 else BT601  # as players guess


def unusual_to_bt709(frame: av.VideoFrame) -> np.ndarray | None:
    """For YCgCo and ICtCp: (3, 3) from the chromas and 1 to a change of luma and new chromas."""
    if frame.colorspace == _YCGCO:
        from_rgb = np.array([[0.25, 0.5, 0.25], [-0.25, 0.5, -0.25], [0.5, 0, -0.5]])
    elif frame.colorspace == _ICTCP:  # taken as linear, which is close for all but strong colours
        chromas = _CTCP.get(frame.color_trc, _CTCP[PQ])
        from_rgb = np.array([[2048, 2048, 0], *chromas]) / 4096 @ _LMS
    else:
        return None
    change = (_LEVELS[:, None] * _from_rgb(BT709) @ np.linalg.inv(from_rgb) / _LEVELS)[:, 1:]
    return np.column_stack([change, [0, 128, 128] - 128 * change.sum(1)])


@cache
def rgb_to_yuv(matrix: int) -> np.ndarray:
    """(3, 4), for `cv2.transform`."""
    return np.column_stack([_LEVELS[:, None] / 255 * _from_rgb(matrix), _BLACK])


@cache
def yuv_to_rgb(matrix: int) -> np.ndarray:
    """(3, 4), for `cv2.transform`."""
    return np.linalg.inv(np.vstack([rgb_to_yuv(matrix), [0, 0, 0, 1]]))[:3].astype(np.float32)


def _from_rgb(matrix: int) -> np.ndarray:
    red, blue = _SHARES[matrix]
    luma = np.array([red, 1 - red - blue, blue])
    return np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
