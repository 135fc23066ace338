"""LR-ASD, with its 3-D convolutions written as faster 2-D ones."""

from collections.abc import Collection
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from asdcli.models.layers import conv_unit, like, margin, published_scale
from asdcli.models.speaker.network import Network
from asdcli.models.speaker.specs import Spec
from asdcli.runtime.batching import Tensors

_WIDTHS = (1, 32, 64, 128)
_EPS = 1e-3
_REACH = 3  # frames that a block sees on each side
_PIECE = 36  # frames that a CPU takes through the first block at once


class _VisualBlock(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.s_1 = conv_unit(inputs, width // 2, 5, stride=2 if inputs == 1 else 1, eps=_EPS)
        self.s_2 = conv_unit(width // 2, width, 3, eps=_EPS)
        self.t_1 = conv_unit(width, width, (5, 1), eps=_EPS)
        self.t_2 = conv_unit(width, width, (3, 1), eps=_EPS)

    def forward(self, frames: Tensor) -> Tensor:
        """(B, T, H, W, C) to the same, pooled: to half the size, or at last to one pixel."""
        pictures = self.s_1(like(frames.flatten(0, 1).permute(0, 3, 1, 2), self.s_1))
        pictures = self.s_2(like(pictures, self.s_2))
        count, width, rows, columns = pictures.shape
        # With channels last, (frames, pixels) is a picture too: no copy is made either way.
        strips = pictures.permute(0, 2, 3, 1).reshape(len(frames), -1, rows * columns, width)
        strips = self.t_2(self.t_1(strips.permute(0, 3, 1, 2)))
        maps = strips.permute(0, 2, 3, 1).reshape(count, rows, columns, width).permute(0, 3, 1, 2)
        maps = F.max_pool2d(maps, rows) if width == _WIDTHS[-1] else F.max_pool2d(maps, 3, 2, 1)
        return maps.permute(0, 2, 3, 1).unflatten(0, frames.shape[:2])

    def part(self, frames: Tensor, span: slice) -> Tensor:
        """The output for a span of time alone."""
        first = max(span.start - _REACH, 0)
        return self(frames[:, first : span.stop + _REACH])[
            :, span.start - first : span.stop - first
        ]


class _AudioBlock(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.m_1 = conv_unit(inputs, width // 2, (5, 1), eps=_EPS)
        self.m_2 = conv_unit(width // 2, width, (3, 1), eps=_EPS)
        self.t_1 = conv_unit(width, width, (1, 5), eps=_EPS)
        self.t_2 = conv_unit(width, width, (1, 3), eps=_EPS)

    def forward(self, sound: Tensor) -> Tensor:
        return self.t_2(self.t_1(self.m_2(self.m_1(sound))))


class _Gate(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(nn.Conv1d(width, width, 1, bias=False), nn.BatchNorm1d(width, _EPS))

    def weigh(self, first: Tensor, second: Tensor) -> Tensor:
        both = torch.cat([first, second], -1)
        return both * self(both.mT).mT.sigmoid()


class LrAsd(Network):
    published_keys = (
        (r"^model\.(visual|audio)Encoder\.block(\d)\.(\w)_(\d)\.", r"\1.block\2.\3_\4.0."),
        (r"^model\.(visual|audio)Encoder\.block(\d)\.(\w)_norm_(\d)\.", r"\1.block\2.\3_\4.1."),
        (r"^model\.detector\.gru_", "gru_"),
        (r"^model\.detector\.attention\.", "merge."),
        (r"^model\.fusion\.", "fusion."),
        (r"\.attention\.", ".0."),
        (r"\.bn\.", ".1."),
        (r"^lossAV\.FC", "head"),
        (r"^lossV\.FC", "face_head"),
    )

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        blocks = {f"block{n}": widths for n, widths in enumerate(pairwise(_WIDTHS), 1)}
        self.visual = nn.ModuleDict({name: _VisualBlock(*w) for name, w in blocks.items()})
        self.audio = nn.ModuleDict({name: _AudioBlock(*w) for name, w in blocks.items()})
        self.fusion, self.merge = _Gate(256), _Gate(128)
        self.gru_forward = nn.GRU(256, 64, batch_first=True)
        self.gru_backward = nn.GRU(256, 64, batch_first=True)
        self.head, self.face_head = nn.Linear(128, 2), nn.Linear(128, 2)

    def picture_encoders(self) -> list[nn.Module]:
        # All but the first layer: rounding its input to bfloat16 moves scores by up to 0.02.
        return [layer for block in self.visual.values() for layer in block.children()][1:]

    def encode(self, inputs: Tensors) -> Tensors:
        first, *later = self.visual.values()
        assert isinstance(first, _VisualBlock)
        face = published_scale(inputs["face"])[..., None]
        face = torch.cat([first.part(face, span) for span in self.pieces(face, _PIECE)], 1)
        for block in later:
            face = block(face)
        sound = inputs["audio"].flatten(1, 2).mT[:, None]
        for index, block in enumerate(self.audio.values()):
            sound = block(F.max_pool2d(sound, (1, 3), (1, 2), (0, 1)) if index else sound)
        return {"face": face.flatten(2).float(), "audio": sound.mean(2).mT}

    def logits(self, codes: Tensors) -> Tensor:
        """Both classes' logits, as the authors' code gives them."""
        fused = self.fusion.weigh(codes["audio"], codes["face"])
        backward = self.gru_backward(fused.flip(1))[0].flip(1)
        return self.head(self.merge.weigh(self.gru_forward(fused)[0], backward))

    def decide(self, codes: Tensors, without: Collection[str] = ()) -> Tensors:
        logits = self.face_head(codes["face"]) if "audio" in without else self.logits(codes)
        return {"talk": margin(logits)}

    def learn(self, codes: Tensors, keep: Tensor) -> Tensors:
        kept = {
            name: codes[name] * keep[:, n, None, None] for n, name in enumerate(("audio", "face"))
        }
        face = codes["face"]
        return self.decide(kept) | {"face": margin(self.face_head(face)), "embedding": face}
