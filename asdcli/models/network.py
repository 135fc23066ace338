"""What every active speaker network offers, and the layers that they share."""

import math
from collections.abc import Collection
from itertools import pairwise
from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from asdcli import devices
from asdcli.models.specs import Spec

Tensors = dict[str, Tensor]
"""Named tensors, each shaped (tracks, frames, ...)."""

_SHORTEST_PIECE = 12  # frames


class Network(nn.Module):
    """Runs in two steps, so that overlapping windows share the costly one."""

    # Patterns and replacements that turn the authors' key names into ours; None drops a key.
    published_keys: ClassVar[tuple[tuple[str, str | None], ...]] = ()

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        # Scale and shift for the logits "talk" and "own", fitted on held-out people.
        self.calibration: Tensor
        self.register_buffer("calibration", torch.tensor([[1.0, 0.0], [1.0, 0.0]]))

    def encode(self, inputs: Tensors) -> Tensors:
        """Codes for each frame, from no more than `spec.context` frames on either side.

        Inputs are "face", "body" (0 to 255), "flow" and "audio". Codes whose names end in
        "_maps" are large, and kept only for `explain`.
        """
        raise NotImplementedError

    def decide(self, codes: Tensors, without: Collection[str] = ()) -> Tensors:
        """Logits for one window, leaving out the streams in `without`.

        "talk": the person speaks audibly. With a synchrony branch, "talk" ignores whose voice it
        is, "own" says that it is theirs, and "lags" holds the evidence for each sound delay.
        """
        raise NotImplementedError

    def offset_evidence(self, codes: Tensors) -> Tensor:
        """With a synchrony branch: (tracks, frames, delays) evidence for each sound delay.

        "audio" reaches as many frames before "face" as after it, and so sets the delays.
        """
        raise NotImplementedError

    def learn(self, codes: Tensors, keep: Tensor) -> Tensors:
        """`decide`, with what the training losses need as well.

        `keep` is (tracks, 3): 0 where audio, face or body is to be dropped.
        """
        raise NotImplementedError

    def explain(
        self,
        codes: Tensors,
        without: Collection[str] = (),
        ignore_sync: bool = False,
        ablations: bool = True,
    ) -> Tensors:
        """The values named in `spec.explains`. Those that begin "without_" are the ablations."""
        return {}

    def picture_encoders(self) -> list[nn.Module]:
        """The parts that hold nearly all the arithmetic, and bear half precision."""
        raise NotImplementedError

    def pieces(self, frames: Tensor, most: int) -> list[slice]:
        """Spans of time in which to encode (B, T, ...) frames, `most` of them at once on a CPU.

        There, large feature maps leave the cache, and their memory is mapped afresh each time.
        """
        tracks, count = frames.shape[:2]
        whole = self.training or devices.is_gpu(frames.device)  # batch norms learn from all of it
        number = 1 if whole else math.ceil(count / max(most // tracks, _SHORTEST_PIECE))
        edges = (count * n // number for n in range(number + 1))
        return [slice(*pair) for pair in pairwise(edges)]

    def calibrated(self, outputs: Tensors) -> Tensors:
        pairs = zip(("talk", "own"), self.calibration, strict=True)
        return outputs | {key: outputs[key] * a + b for key, (a, b) in pairs if key in outputs}

    def for_inference(self, device: torch.device, precision: torch.dtype) -> Self:
        """Fold norms and move to the device, in place. It can no longer be trained or saved."""
        fold_norms(self.eval().requires_grad_(False))
        for encoder in self.picture_encoders():
            encoder.to(dtype=precision, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self.to(device)


def probability(outputs: Tensors, ignore_sync: bool = False) -> Tensor:
    talk = outputs["talk"].sigmoid()
    return talk * outputs["own"].sigmoid() if "own" in outputs and not ignore_sync else talk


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
