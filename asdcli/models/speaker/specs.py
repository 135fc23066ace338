"""What each model reads and how it is run. A spec travels with its checkpoint. No torch here."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Crop:
    """A crop rule: the box stretched to a square, or a steadied square placed on the box."""

    size: int
    side: float | None = None  # of the box's longer side; None takes the box itself
    drop: float = 0.0  # how far the square's centre lies below the box's, in longer sides
    smooth: bool = True  # False: plain bilinear sampling, as the published models were trained


@dataclass(frozen=True, slots=True, kw_only=True)
class Spec:
    architecture: str
    rate: int  # frames a second
    window: int  # frames decided together
    hop: int  # frames between windows; at least half a window
    context: int  # frames that the encoders see on each side
    audio: Literal["mfcc", "mel"]
    bands: int
    face: Crop
    body: Crop | None = None
    flow: int = 0  # side of the flow field; 0 for none
    threshold: float = 0.5
    smoothing: int = 5  # frames over which logits are averaged
    explains: tuple[str, ...] = ()  # what Network.explain returns
    network: dict[str, Any] = field(default_factory=dict)  # the architecture's own settings

    @property
    def has_synchrony(self) -> bool:
        """Whether the network tells whose voice is heard, and how late."""
        return bool(self.network.get("synchrony"))

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> "Spec":
        stored = json.loads(text)
        crops = {name: stored[name] and Crop(**stored[name]) for name in ("face", "body")}
        return cls(**stored | crops | {"explains": tuple(stored["explains"])})


_BOX = Crop(112, smooth=False)
_MOUTH = Crop(112, side=0.7, drop=0.2, smooth=False)

LR_ASD = Spec(
    architecture="lr-asd",
    rate=25,
    window=175,
    hop=125,
    context=9,
    audio="mfcc",
    bands=13,
    face=_BOX,
)
LR_ASD_TALKSET = replace(LR_ASD, face=_MOUTH)

_PAPER_STREAM = {
    "stem": [64, 7, 2],
    "pool": True,
    "widths": [64, 128, 256, 512],
    "strides": [1, 2, 2, 2],
    "units": 2,
    "blocks": 5,
    "motion": False,
}
BIAS_PAPER = Spec(
    architecture="bias",
    rate=25,
    window=250,  # its authors score whole tracks, which last up to ten seconds in AVA
    hop=200,
    context=2,
    audio="mfcc",
    bands=13,
    face=_BOX,
    body=_BOX,
    explains=(
        *("face_heatmap", "body_heatmap", "importance"),
        *("without_audio", "without_face", "without_body"),
    ),
    network={
        "face": _PAPER_STREAM,
        "body": _PAPER_STREAM,
        "audio": {"widths": [16, 32, 64, 128], "blocks": [3, 4, 6, 3]},
        "embedding": 128,
        "heads": 8,
        "synchrony": 0,
    },
)
_COMPACT_STREAM = {"pool": False, "units": 1, "blocks": 2, "motion": True}
_MOVEMENT = {"still": False}  # a still picture of a body only tells who it is
BIAS_COMPACT = replace(
    BIAS_PAPER,
    window=100,
    hop=70,
    audio="mel",
    bands=40,
    face=Crop(48, side=0.8, drop=0.16),
    body=Crop(64),
    network={
        "face": _COMPACT_STREAM | {"stem": [32, 7, 3], "widths": [64, 128], "strides": [2, 2]},
        "body": _COMPACT_STREAM | {"stem": [16, 7, 4], "widths": [32], "strides": [2]} | _MOVEMENT,
        "audio": {"widths": [8, 16, 32, 64], "blocks": [1, 1, 1, 1]},
        "embedding": 64,
        "heads": 4,
        "synchrony": 64,
    },
)

FLOW = Spec(
    architecture="flow",
    rate=20,
    window=50,
    hop=35,
    context=6,
    audio="mel",
    bands=64,
    face=Crop(128),
    flow=64,
    threshold=0.3,
    explains=("face_heatmap",),
    network={"inputs": ["face", "flow", "audio"], "coupled": True},
)
