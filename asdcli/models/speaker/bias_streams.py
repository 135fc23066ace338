"""The encoders of BIAS: one design for face and body, one for audio."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from asdcli.models.layers import conv_unit, precision_of, published_scale, standardised

_EPS = 1e-3
_DEPTH = 5  # frames under the first convolution
_MOTION_GAIN = 4  # brings frame differences to about the picture's contrast
_TOP_TENTH = 1.282  # standard deviations above the mean, for a normal distribution


def gate(width: int, reduction: int = 16, bias: bool = False) -> nn.Sequential:
    """Squeeze and excitation: from each channel's mean to its weight."""
    hidden = max(width // reduction, 2)
    return nn.Sequential(
        nn.Linear(width, hidden, bias), nn.ReLU(), nn.Linear(hidden, width, bias), nn.Sigmoid()
    )


class _Projection(nn.Conv2d):
    """A strided 1 x 1 convolution. PyTorch's own crashes in backward on narrow CPU inputs."""

    def __init__(self, inputs: int, outputs: int, step: int) -> None:
        super().__init__(inputs, outputs, 1, bias=False)
        self.step = step

    def forward(self, pictures: Tensor) -> Tensor:
        sampled = pictures[..., :: self.step, :: self.step]
        return super().forward(sampled.contiguous(memory_format=torch.channels_last))


class _Stage(nn.Module):
    """Residual units whose shortcut is the running sum, taken before its norm."""

    def __init__(self, inputs: int, width: int, stride: int, units: int) -> None:
        super().__init__()
        same = stride == 1 and inputs == width
        self.project = nn.Identity() if same else _Projection(inputs, width, stride)
        self.units = nn.ModuleList(
            nn.Sequential(
                *conv_unit(width if unit else inputs, width, 3, 1 if unit else stride, eps=_EPS),
                nn.Conv2d(width, width, 3, padding=1, bias=False),
            )
            for unit in range(units)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(width, _EPS) for _ in range(units))

    def forward(self, pictures: Tensor) -> Tensor:
        total = self.project(pictures)
        for unit, norm in zip(self.units, self.norms, strict=True):
            total = unit(pictures).add_(total)
            pictures = norm(total).relu_()
        return pictures


class VisualStream(nn.Module):
    def __init__(
        self,
        embedding: int,
        widths: Sequence[int],
        strides: Sequence[int],
        units: int,
        stem: Sequence[int],
        pool: bool,
        blocks: int,
        motion: bool,
        still: bool = True,
    ) -> None:
        """With `motion` it reads the steps between frames; with `still`, the middle frame too."""
        super().__init__()
        self.motion, self.still, self.pool, self.width = motion, still, pool, (width := widths[-1])
        # The paper's 3-D convolution is this 2-D one over five stacked frames.
        self.front = nn.Sequential(
            conv_unit(_DEPTH, stem[0], stem[1], stem[2], eps=_EPS),  # width, kernel, stride
            *(
                _Stage(inputs, outputs, stride, units)
                for inputs, outputs, stride in zip(
                    [stem[0], *widths], widths, strides, strict=False
                )
            ),
        )
        self.gate = gate(width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.ReLU(),
                nn.BatchNorm1d(width),
                nn.Conv1d(width, width, 3, padding=1, groups=width, bias=False),
                nn.PReLU(),
                nn.GroupNorm(1, width, eps=1e-8),
                nn.Conv1d(width, width, 1, bias=False),
            )
            for _ in range(blocks)
        )
        self.reduce = nn.Sequential(
            nn.Conv1d(width, 2 * embedding, 5, padding=2),
            nn.BatchNorm1d(2 * embedding),
            nn.ReLU(),
            nn.Conv1d(2 * embedding, embedding, 1),
        )

    def maps(self, pixels: Tensor) -> Tensor:
        """(B, T, H, W) pixels to (B, T, C, h, w) features, before the gate."""
        half, count, (stem, *stages) = _DEPTH // 2, pixels.shape[1], self.front
        if self.motion:
            pictures = standardised(pixels)
            steps = pictures.diff(dim=1, prepend=pictures[:, :1]) * _MOTION_GAIN
            steps = F.pad(steps, (0, 0, 0, 0, half, half))
            planes = [steps[:, n : n + count] for n in range(_DEPTH)]
            planes[0] = pictures if self.still else planes[0]
        else:
            pictures = F.pad(published_scale(pixels), (0, 0, 0, 0, half, half))
            planes = [pictures[:, n : n + count] for n in range(_DEPTH)]
        stacks = pictures.new_empty(*pixels.shape, _DEPTH, dtype=precision_of(stem))
        for n, plane in enumerate(planes):  # several times quicker than torch.stack on a last axis
            stacks[..., n] = plane.to(stacks.dtype)
        maps = stem(stacks.flatten(0, 1).permute(0, 3, 1, 2))
        maps = F.max_pool2d(maps, 3, 2, 1) if self.pool else maps
        for stage in stages:
            maps = stage(maps)
        return maps.unflatten(0, pixels.shape[:2])

    def forward(self, pooled: Tensor) -> Tensor:
        """(B, T, C) map means to embeddings. Gating after the mean equals gating before it."""
        features = (pooled * self.gate(pooled.mean(1, keepdim=True))).mT
        for block in self.blocks:
            features = features + block(features)
        return self.reduce(features).mT

    def heatmap(self, maps: Tensor, pooled: Tensor) -> Tensor:
        """The mean of the gated maps whose gates are in the top tenth, or of the top one."""
        gates = self.gate(pooled.mean(1))
        spread, mean = torch.std_mean(gates, -1, correction=0, keepdim=True)
        chosen = (gates > mean + _TOP_TENTH * spread) | (gates == gates.amax(-1, keepdim=True))
        weights = gates * chosen / chosen.sum(-1, keepdim=True)
        return torch.einsum("btchw,bc->bthw", maps.float(), weights)


class _AudioBlock(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(inputs, width, 3, stride, 1, bias=False),
            nn.ReLU(),
            nn.BatchNorm2d(width),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
        )
        self.gate = gate(width, 8, bias=True)
        self.project = nn.Sequential()
        if stride != 1 or inputs != width:
            self.project.extend([_Projection(inputs, width, stride), nn.BatchNorm2d(width)])

    def forward(self, sound: Tensor) -> Tensor:
        features = self.layers(sound)
        gates = self.gate(features.mean((2, 3)))[..., None, None]
        return torch.addcmul(self.project(sound), features, gates).relu_()


class AudioStream(nn.Module):
    def __init__(self, widths: Sequence[int], blocks: Sequence[int]) -> None:
        super().__init__()
        self.stem = conv_unit(1, widths[0], 7, (2, 1))
        plan = zip([widths[0], *widths], widths, (1, 2, 2, 1), blocks, strict=False)
        self.stages = nn.ModuleDict(
            {
                f"layer{number}": nn.Sequential(
                    _AudioBlock(inputs, width, stride),
                    *(_AudioBlock(width, width, 1) for _ in range(count - 1)),
                )
                for number, (inputs, width, stride, count) in enumerate(plan, 1)
            }
        )

    def forward(self, steps: Tensor) -> Tensor:
        """(B, 4T, bands) to (B, T, C)."""
        sound = self.stem(steps.mT[:, None]).contiguous(memory_format=torch.channels_last)
        for stage in self.stages.values():
            sound = stage(sound)
        return sound.mean(2).mT
