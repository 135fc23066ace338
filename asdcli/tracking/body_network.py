"""The body regressor's network: the first stages of MobileNetV3-Small and a voting head."""

import torch
from torch import Tensor, nn

from asdcli.models.network import like

SIDE = 112  # of the input picture
STAGES = 4  # of MobileNet's six: the rest would treble the cost
_WIDTH = 64
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


class _Gate(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features * super().forward(features.mean((2, 3), keepdim=True))


class _Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


def _block(
    inputs: int, hidden: int, gate: int, outputs: int, kernel: int, stride: int, hard: bool
) -> nn.Module:
    activation = nn.Hardswish if hard else nn.ReLU
    layers: list[nn.Module] = []
    if hidden != inputs:
        layers += [nn.Conv2d(inputs, hidden, 1), activation(True)]
    layers += [nn.Conv2d(hidden, hidden, kernel, stride, kernel // 2, 1, hidden), activation(True)]
    if gate:
        squeeze, excite = nn.Conv2d(hidden, gate, 1), nn.Conv2d(gate, hidden, 1)
        layers.append(_Gate(squeeze, nn.ReLU(True), excite, nn.Hardsigmoid()))
    layers.append(nn.Conv2d(hidden, outputs, 1))
    return (_Residual if stride == 1 and inputs == outputs else nn.Sequential)(*layers)


def _folded_mobilenet() -> nn.Module:
    """The backbone with each norm folded into its convolution."""
    return nn.Sequential(
        nn.Conv2d(3, 16, 3, 2, 1),
        nn.Hardswish(True),
        _block(16, 16, 8, 16, 3, 2, False),
        _block(16, 72, 0, 24, 3, 2, False),
        _block(24, 88, 0, 24, 3, 1, False),
        _block(24, 96, 24, 40, 5, 2, True),
        _block(40, 240, 64, 40, 5, 1, True),
        _block(40, 240, 64, 40, 5, 1, True),
        _block(40, 120, 32, 48, 5, 1, True),
        _block(48, 144, 40, 48, 5, 1, True),
    )


class BodyNetwork(nn.Module):
    """Training passes a backbone that still has its norms."""

    def __init__(self, backbone: nn.Module | None = None) -> None:
        super().__init__()
        self.backbone = backbone or _folded_mobilenet()
        self.mean: Tensor
        self.deviation: Tensor
        self.register_buffer("mean", torch.tensor(MEAN), persistent=False)
        self.register_buffer("deviation", torch.tensor(DEVIATION), persistent=False)
        self.look = nn.Conv2d(48, _WIDTH, 1)
        self.place = nn.Sequential(nn.Linear(6, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH))
        context = (
            _Residual(nn.ReLU(), nn.Conv2d(_WIDTH, _WIDTH, 3, padding=reach, dilation=reach))
            for reach in (1, 2, 3, 1)
        )
        self.head = nn.Sequential(*context, nn.ReLU(), nn.Conv2d(_WIDTH, 8, 1))

    def forward(self, pictures: Tensor, faces: Tensor) -> Tensor:
        """(N, SIDE, SIDE, 3) RGB and (N, 4) faces to (N, 4) people, in fractions of the picture."""
        pixels = ((pictures / 255 - self.mean) / self.deviation).permute(0, 3, 1, 2)
        features = self.look(self.backbone(like(pixels, self.backbone)).float())
        side = features.shape[-1]
        steps = (torch.arange(side, device=faces.device) + 0.5) / side
        cells = torch.cartesian_prod(steps, steps).flip(1)
        # Each cell is told where it lies from the face, in face sizes, so as to ignore neighbours.
        centre, size = (faces[:, :2] + faces[:, 2:]) / 2, faces[:, 2:] - faces[:, :2]
        away = ((cells - centre[:, None]) / size[:, None].clamp(min=1e-3)).asinh()
        places = torch.cat(torch.broadcast_tensors(away, 2 * cells - 1, 4 * size[:, None]), -1)
        features = features + self.place(places).transpose(1, 2).unflatten(2, (side, side))
        # Each cell votes for each edge: how sure it is, and how far the edge lies from it.
        weights, offsets = self.head(features).float().flatten(2).chunk(2, 1)
        return (weights.softmax(-1) * (cells.T.repeat(2, 1) + offsets / side)).sum(-1)
