"""What every active speaker network offers."""

import math
from collections.abc import Collection
from itertools import pairwise
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from asdcli.models.layers import fold_norms
from asdcli.models.speaker.specs import Spec
from asdcli.runtime import devices
from asdcli.runtime.batching import Tensors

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

    def outputs(self, codes: Tensors, without: Collection[str] = ()) -> Tensors:
        """What `decide` gives for each frame, calibrated."""
        outputs = self.decide(codes, without)
        outputs.pop("matches", None)  # frame against frame
        return self.calibrated(outputs)

    def with_evidence(self, codes: Tensors, without: Collection[str] = ()) -> Tensors:
        """The outputs, and as "evidence" where the face's features raise the logit of talking.

        That is their gradient times their maps.
        """
        # cuDNN cannot take gradients through a recurrent layer that is not training.
        with torch.inference_mode(False), torch.enable_grad(), torch.backends.cudnn.flags():
            inputs = {k: v.clone() for k, v in codes.items() if not k.endswith("_maps")}
            face = inputs["face"].requires_grad_()
            outputs = self.outputs(inputs, without)
            (weights,) = torch.autograd.grad(outputs["talk"].sum(), face)
        evidence = torch.einsum("btchw,btc->bthw", codes["face_maps"].float(), weights).relu()
        return {name: tensor.detach() for name, tensor in outputs.items()} | {"evidence": evidence}

    def bears_padding(self) -> bool:
        """Whether the codes stay the same when the last picture is held a while, in silence."""
        return False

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
    """That a face speaks: it talks while a voice is heard, and the voice is its own."""
    talk = outputs["talk"].sigmoid()
    return talk * outputs["own"].sigmoid() if "own" in outputs and not ignore_sync else talk
