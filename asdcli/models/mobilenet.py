"""MobileNetV3-Small with each norm folded into its convolution.

timm, which trains it, is too slow to import.
"""

from torch import Tensor, nn

# For each stage's blocks: hidden, gate and output widths, kernel, stride, and whether Hardswish.
_STAGES = (
    ((16, 8, 16, 3, 2, False),),
    ((72, 0, 24, 3, 2, False), (88, 0, 24, 3, 1, False)),
    ((96, 24, 40, 5, 2, True), (240, 64, 40, 5, 1, True), (240, 64, 40, 5, 1, True)),
    ((120, 32, 48, 5, 1, True), (144, 40, 48, 5, 1, True)),
    ((288, 72, 96, 5, 2, True), (576, 144, 96, 5, 1, True), (576, 144, 96, 5, 1, True)),
)


def mobilenet(stages: int = len(_STAGES)) -> nn.Sequential:
    """The stem and the first stages."""
    layers, width = nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.Hardswish(True)), 16
    for block in (block for stage in _STAGES[:stages] for block in stage):
        layers.append(_block(width, *block))
        width = block[2]
    return layers


class _Gate(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features * super().forward(features.mean((2, 3), keepdim=True))


class Residual(nn.Sequential):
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
    return (Residual if stride == 1 and inputs == outputs else nn.Sequential)(*layers)
