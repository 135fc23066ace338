"""Finding people with Ultralytics' YOLO11n, for `--bodies yolo`."""

import os
from typing import Any

import numpy as np
import torch

from asdcli.core import geometry
from asdcli.core.errors import missing_extra
from asdcli.core.limits import MAX_FACES
from asdcli.media.frame import Frame
from asdcli.models.catalog import YOLO

# Ultralytics reads these as it is imported. Offline stops its analytics, crash reports, update
# checks and connectivity probe.
_SWITCHES = {
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "ULTRALYTICS_SAFE_LOAD": "true",
}
_LONGEST_SIDE, _STRIDE = 640, 32
_PERSON, _SCORE, _OVERLAP = 0, 0.4, 0.6  # COCO's class; the least score; for suppression


def import_ultralytics() -> tuple[Any, Any]:
    """Its checkpoint loader and its suppression, imported without a word to the network.

    Its predictor is left alone: that sends analytics and resets PyTorch's thread count.
    """
    os.environ.update(_SWITCHES)
    threads = os.environ.get("OMP_NUM_THREADS")
    try:
        with np.printoptions():  # which the import would change for the whole process
            from ultralytics.nn.tasks import load_checkpoint
            from ultralytics.utils.nms import non_max_suppression
    except ImportError as error:
        raise missing_extra("--bodies yolo", "yolo") from error
    finally:
        if threads is None:  # the import sets it to 1, which would hold decoding to one core
            os.environ.pop("OMP_NUM_THREADS", None)
    return load_checkpoint, non_max_suppression


class Yolo:
    def __init__(self, device: torch.device) -> None:
        from unittest.mock import patch  # slow to import

        load, self._suppress = import_ultralytics()
        # Its search for the file would drop an apostrophe from the path, and download another.
        with patch("ultralytics.utils.downloads.attempt_download_asset", str):
            self._network, _ = load(YOLO.fetch(), device, fuse=True)
        self._device = device

    @torch.inference_mode()
    def __call__(self, frame: Frame) -> np.ndarray:
        """(N, 4) boxes of people, in displayed pixels."""
        scale = _LONGEST_SIDE / max(frame.width, frame.height)
        width, height = (max(round(side * scale), 1) for side in (frame.width, frame.height))
        picture = torch.from_numpy(frame.whole_rgb(width, height)).to(self._device)
        padding = (0, -width % _STRIDE, 0, -height % _STRIDE)
        pixels = torch.nn.functional.pad(picture.permute(2, 0, 1) / 255, padding, value=114 / 255)
        (found,) = self._suppress(
            self._network(pixels[None]), _SCORE, _OVERLAP, classes=[_PERSON], max_det=MAX_FACES
        )
        return geometry.clip(found[:, :4].cpu().numpy() / scale, frame.width, frame.height)
