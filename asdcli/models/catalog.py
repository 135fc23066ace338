"""The catalogue: every model that users can name. No torch here.

A class is given as "module:Class" within this package, and is imported when it is needed.
"""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from asdcli.core.errors import UsageError
from asdcli.models.speaker import specs
from asdcli.models.store import Download, bundled

MODEL = "bias"  # the default

_LR_ASD = (
    "https://raw.githubusercontent.com/Junhua-Liao/LR-ASD/"
    "1b6dcd2d8fc2895683de6508ec6294ec47d388ca/weight/"
)
YUNET = Download(
    "yunet_n_dynamic.onnx",
    "https://raw.githubusercontent.com/ShiqiYu/libfacedetection.train/"
    "0047ac24afb1a50a0c6105001c89d1b5b805dbf1/onnx/yunet_n_dynamic.onnx",
    "104ee26c71d5c270ce79a6b3dced91c91013260d29a6bf18f9296c5b8c4c2b12",
)
DLIB = Download(
    "dlib_face_recognition_resnet_model_v1.dat.bz2",
    "https://github.com/davisking/dlib-models/raw/fd81b6308a6a73d4ce08859eb2f4b628a21e27a2/"
    "dlib_face_recognition_resnet_model_v1.dat.bz2",
    "abb1f61041e434465855ce81c2bd546e830d28bcbed8d27ffbe5bb408b11553a",
)
YOLO = Download(
    "yolo11n.pt",
    "https://github.com/ultralytics/assets/releases/download/v8.3.0/yolo11n.pt",
    "0ebbc80d4a7680d14987a577cd21342b65ecfd94632bd9a8da63ae6417644ee1",
)


@dataclass(frozen=True, slots=True)
class Entry:
    summary: str
    network: str  # a `Network`
    weights: str | Download  # a bundled file's name, or where to get one
    spec: specs.Spec  # what `asd train` builds, and how a checkpoint without a spec is read
    together: bool = False  # whether a scene's faces are judged together, or left as published

    def path(self) -> Path:
        return bundled(self.weights) if isinstance(self.weights, str) else self.weights.fetch()


MODELS = {
    "bias": Entry(
        "face, body and audio, with lip synchrony",
        "speaker.bias:Bias",
        "bias.safetensors",
        specs.BIAS_PAPER,
        together=True,
    ),
    "flow": Entry(
        "face, optical flow and audio",
        "speaker.flow:Flow",
        "flow.safetensors",
        specs.FLOW,
        together=True,
    ),
    "lr-asd": Entry(
        "LR-ASD, its authors' AVA weights",
        "speaker.lr_asd:LrAsd",
        Download(
            "lr-asd-ava.model",
            _LR_ASD + "pretrain_AVA.model",
            "85e6c77fc981595234790d1e128ebb60352d37726b2445e0ef8891e2512fe9e3",
        ),
        specs.LR_ASD,
    ),
    "lr-asd-talkset": Entry(
        "LR-ASD, its authors' TalkSet weights",
        "speaker.lr_asd:LrAsd",
        Download(
            "lr-asd-talkset.model",
            _LR_ASD + "finetuning_TalkSet.model",
            "6b4ef53694e874e96cf630198dc479c78aebb3993bbf166aee3d926dfe7d9342",
        ),
        specs.LR_ASD_TALKSET,
    ),
}


FACE_DETECTORS = {"mtcnn": "faces.mtcnn:Mtcnn", "yunet": "faces.yunet:Yunet"}  # each a `FaceFinder`

# The other downloads that `asd models` lists. Those that are not MIT-like are fetched only by name.
HELPERS = {
    "yunet": ("the face detector of --faces yunet", YUNET),
    "dlib": ("the face recogniser of --recognize-faces", DLIB),
    "yolo": ("the person detector of --bodies yolo (AGPL)", YOLO),
}
BY_NAME_ONLY = {"yolo"}


WHISPER = "small"  # the default size
_WHISPER_SIZES = r"(tiny|base|small|medium)(\.en)?|large(-v2|-v3|-v3-turbo)?"


def whisper_name(given: str) -> str:
    """A size stands for OpenAI's model on the hub, unless there is a folder of that name."""
    is_size = re.fullmatch(_WHISPER_SIZES, given) and not Path(given).is_dir()
    return f"openai/whisper-{given}" if is_size else given


def imported(name: str) -> Any:
    module, _, attribute = name.partition(":")
    return getattr(import_module(f"asdcli.models.{module}"), attribute)


def entry(name: str) -> Entry:
    if name not in MODELS:
        raise UsageError(f"There is no model '{name}'. Choose one of: {', '.join(MODELS)}.")
    return MODELS[name]


def own_weights(weights: Path | None, model: str | None) -> str | None:
    """The model that `--weights` names, if it gives a model's name and not a file."""
    if weights is None or str(weights) not in MODELS or weights.is_file():
        return None
    if model not in (None, str(weights)):
        raise UsageError(
            f"--weights {weights} does not go with --model {model}. Leave out --model."
        )
    return str(weights)
