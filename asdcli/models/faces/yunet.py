"""YuNet through OpenCV, which runs it on the CPU."""

import cv2
import numpy as np

from asdcli.core import geometry
from asdcli.media.frame import Frame
from asdcli.models.catalog import YUNET
from asdcli.models.faces.finder import Faces, Where, everywhere

_SMALLEST = 15  # pixels of face width that it finds reliably
_TILE, _CONTEXT = 96, 2.0  # a followed face is looked for in a tile of twice its size


class Yunet:
    likely, certain = 0.6, 0.8

    def __init__(self, device: object = None) -> None:
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        self._detector = cv2.FaceDetectorYN.create(str(YUNET.fetch()), "", (_TILE, _TILE), 0.3)

    def scan(self, frame: Frame, min_face: float, where: Where = everywhere) -> Faces:
        scale = _SMALLEST / min_face
        picture = frame.whole_rgb(
            max(round(frame.width * scale), 1), max(round(frame.height * scale), 1)
        )
        faces = self._detect(picture)
        faces = faces.select(faces.scores >= self.likely)
        return Faces(faces.boxes / scale, faces.scores, faces.landmarks / scale)

    def follow(self, frame: Frame, boxes: np.ndarray) -> Faces:
        result = Faces(boxes.copy(), np.zeros(len(boxes)), np.zeros((len(boxes), 5, 2)))
        if not len(boxes):
            return result
        squares = geometry.squares(boxes, _CONTEXT)
        faces = self._detect(np.vstack([frame.rgb(square, _TILE, _TILE) for square in squares]))
        tiles = geometry.centres(faces.boxes)[:, 1] // _TILE
        for index, square in enumerate(squares):
            near = faces.select(tiles == index)
            scale = (square[2] - square[0]) / _TILE
            origin = square[:2] - [0, index * _TILE * scale]
            placed = near.boxes * scale + np.tile(origin, 2)
            overlaps = geometry.iou(placed, boxes[index])
            if overlaps.max(initial=0) > 0.2:
                best = overlaps.argmax()
                result.boxes[index], result.scores[index] = placed[best], near.scores[best]
                result.landmarks[index] = near.landmarks[best] * scale + origin
        return result

    def _detect(self, rgb: np.ndarray) -> Faces:
        self._detector.setInputSize((rgb.shape[1], rgb.shape[0]))
        rows = self._detector.detect(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1]
        if rows is None:
            return Faces.none()
        rows = rows.astype(float)
        boxes = np.column_stack([rows[:, :2], rows[:, :2] + rows[:, 2:4]])
        return Faces(boxes, rows[:, 14], rows[:, 4:14].reshape(-1, 5, 2))
