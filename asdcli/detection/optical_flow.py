"""Dense optical flow around a face."""

import cv2
import numpy as np

from asdcli.media.frame import Frame

FLOW_LAG = 5  # frames between the two pictures


def face_flow(before: Frame, after: Frame, box: np.ndarray, size: int) -> np.ndarray:
    """(size, size, 2) Farneback flow, right and down, in pixels of the field.

    Both pictures are cut by the same box, so the box's own movement adds nothing.
    """
    field = np.zeros((size, size, 2), np.float32)
    if before is after:
        return field
    return cv2.calcOpticalFlowFarneback(
        before.grey(box, size),
        after.grey(box, size),
        field,
        pyr_scale=0.5,
        levels=2,
        winsize=9,
        iterations=2,
        poly_n=5,
        poly_sigma=1.1,
        flags=0,
    )
