"""Layers and scalings that several networks share."""

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def fold_norms(network: nn.Module) -> None:
    """Merge each batch norm that directly follows a convolution into that convolution."""
    for layers in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for index in range(len(layers) - 1):
            conv, norm = layers[index], layers[index + 1]
            if isinstance(conv, nn.Conv1d | nn.Conv2d) and isinstance(
                norm, nn.BatchNorm1d | nn.BatchNorm2d
            ):
                layers[index], layers[index + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()


def conv_unit(
    inputs: int,
    outputs: int,
    kernel: int | tuple[int, int],
    stride: int | tuple[int, int] = 1,
    groups: int = 1,
    eps: float = 1e-5,
) -> nn.Sequential:
    """Convolution with "same" padding, batch norm, ReLU."""
    rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
    padding = rows // 2, columns // 2
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs, eps), nn.ReLU(inplace=True))


def like(pictures: Tensor, module: nn.Module) -> Tensor:
    """(N, C, H, W) pictures in the precision and layout that a picture encoder works in."""
    return pictures.to(precision_of(module), memory_format=torch.channels_last)


def precision_of(module: nn.Module) -> torch.dtype:
    return next(module.parameters()).dtype


def published_scale(pixels: Tensor) -> Tensor:
    return (pixels / 255 - 0.4161) / 0.1688


def standardised(pixels: Tensor) -> Tensor:
    """Each picture at zero mean and about unit contrast, so that exposure does not matter."""
    centred = pixels - pixels.mean((-2, -1), keepdim=True)
    return centred / (centred.square().mean((-2, -1), keepdim=True).sqrt() + 4)


def levelled(mel: Tensor, over: int | tuple[int, ...]) -> Tensor:
    """Log-mel (..., steps, bands) within 60 dB of its peak, less its mean: loudness is gone."""
    mel = torch.maximum(mel, mel.amax((-2, -1), keepdim=True) - 14)
    return (mel - mel.mean(over, keepdim=True)) / 2


def neighbours(frames: Tensor, before: int, after: int) -> Tensor:
    """(B, T, ...) to (B, T, ..., before + 1 + after), repeating the first and last frames."""
    count = frames.shape[1]
    index = torch.arange(-before, count + after, device=frames.device).clamp(0, count - 1)
    return frames[:, index].unfold(1, before + 1 + after, 1)


def margin(logits: Tensor) -> Tensor:
    """Two class logits as one: its sigmoid is the softmax of class 1."""
    return logits[..., 1] - logits[..., 0]
