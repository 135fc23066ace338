"""The optical-flow model: face, dense flow and audio embeddings into an LSTM."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from asdcli.models.layers import conv_unit, levelled, like, margin, neighbours, standardised
from asdcli.models.speaker.network import Network
from asdcli.models.speaker.specs import Spec
from asdcli.runtime.batching import Tensors

_CHANNELS = {"face": 10, "flow": 5 * 2}
_AUDIO_STEPS = 48
_PIECE = 12  # frames that a CPU encodes at once
_EMBEDDING, _UNITS = 128, 512
_TABLE_1 = ((64, 1), (64, 2), (64, 1), (64, 2), (128, 1), (128, 2))  # width, stride
_AUDIO_LAYERS = ((64, 2), (64, 1), (128, 2), (128, 1))


def mobilenet(channels: int, layers: Sequence[tuple[int, int]]) -> nn.Sequential:
    """A strided convolution, then pairs of depthwise and pointwise ones."""
    units, inputs = [conv_unit(channels, 32, 3, 2)], 32
    for width, stride in layers:
        units += [conv_unit(inputs, inputs, 3, stride, groups=inputs), conv_unit(inputs, width, 1)]
        inputs = width
    return nn.Sequential(*units)


class Flow(Network):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        inputs = spec.network["inputs"]
        seen = [name for name in _CHANNELS if name in inputs]
        groups = [seen] if spec.network["coupled"] and seen else [[name] for name in seen]
        self.visual = nn.ModuleDict(
            {
                "_".join(group): mobilenet(sum(map(_CHANNELS.__getitem__, group)), _TABLE_1)
                for group in groups
            }
        )
        self.audio = None
        if "audio" in inputs:
            # A last convolution as large as the map, where a mean would lose when things happen.
            whole = (_AUDIO_STEPS // 8, spec.bands // 8)
            self.audio = nn.Sequential(
                mobilenet(1, _AUDIO_LAYERS),
                nn.Conv2d(_EMBEDDING, _EMBEDDING, whole, groups=_EMBEDDING, bias=False),
                nn.BatchNorm2d(_EMBEDDING),
                conv_unit(_EMBEDDING, _EMBEDDING, 1),
            )
        width = _EMBEDDING * (len(groups) + ("audio" in inputs))
        self.encoder = nn.LSTM(width, _UNITS, batch_first=True)
        self.decoder = nn.LSTM(width, _UNITS, batch_first=True)
        self.head = nn.Linear(_UNITS, 2)
        self.face_head = nn.Linear(_EMBEDDING * len(groups), 2) if groups else None

    def picture_encoders(self) -> list[nn.Module]:
        return [self.visual]

    def encode(self, inputs: Tensors) -> Tensors:
        # Each stack of ten frames stands for its middle one: four before it, five after.
        shape = inputs["audio"].shape[:2]
        codes = {}
        if self.visual:
            maps = torch.cat([self._maps(inputs, names) for names in self.visual], 2)
            codes = {"face": maps.mean((-2, -1), dtype=torch.float32), "face_maps": maps}
        if self.audio is not None:
            steps = neighbours(inputs["audio"], 4, 5).permute(0, 1, 4, 2, 3).flatten(2, 3)
            patches = levelled(steps[:, :, :_AUDIO_STEPS].flatten(0, 1), over=(1, 2))
            codes["audio"] = self.audio(like(patches[:, None], self.audio)).float().view(*shape, -1)
        return codes

    def decide(self, codes: Tensors, without: Collection[str] = ()) -> Tensors:
        if "audio" in without and "audio" in codes and self.face_head:
            return {"talk": margin(self.face_head(codes["face"]))}
        features = torch.cat([codes[name] for name in ("face", "audio") if name in codes], -1)
        return {"talk": margin(self.head(self.decoder(features, self.encoder(features)[1])[0]))}

    def learn(self, codes: Tensors, keep: Tensor) -> Tensors:
        outputs = self.decide(codes) | {"penalty": self.head.weight.square().sum()}
        if self.face_head:
            # Independent embeddings are averaged, to have the audio embedding's size.
            seen = codes["face"].unflatten(-1, (-1, _EMBEDDING)).mean(-2)
            outputs |= {"face": margin(self.face_head(codes["face"])), "embedding": seen}
        if self.face_head and self.audio:
            outputs["distances"] = torch.cdist(
                F.normalize(seen, dim=-1), F.normalize(codes["audio"], dim=-1)
            )
        return outputs

    def explain(
        self,
        codes: Tensors,
        without: Collection[str] = (),
        ignore_sync: bool = False,
        ablations: bool = True,
    ) -> Tensors:
        """The class activation map of "speaking", through the visual-only classifier."""
        if not self.face_head:
            return {}
        weights = margin(self.face_head.weight.T)
        return {"face_heatmap": torch.einsum("btchw,c->bthw", codes["face_maps"].float(), weights)}

    def _maps(self, inputs: Tensors, names: str) -> Tensor:
        """(B, T, C, h, w) features from one visual network."""
        stacks, maps = [self._stack(inputs, name) for name in names.split("_")], []
        for piece in self.pieces(stacks[0], _PIECE):
            pictures = torch.cat([stack[:, piece].flatten(4) for stack in stacks], -1)
            found = self.visual[names](pictures.flatten(0, 1).permute(0, 3, 1, 2))
            maps.append(found.unflatten(0, pictures.shape[:2]))
        return torch.cat(maps, 1)

    def _stack(self, inputs: Tensors, name: str) -> Tensor:
        """(B, T, H, W, ...): ten faces, or the five flows that end on the last five of them."""
        if name == "face":
            faces = like(standardised(inputs["face"]), self.visual).contiguous()
            return neighbours(faces, 4, 5)
        fields = _tamed(inputs["flow"]).flatten(0, 1).permute(0, 3, 1, 2).contiguous()
        fields = F.interpolate(fields, self.spec.face.size, mode="bilinear")
        fields = like(fields, self.visual).permute(0, 2, 3, 1)
        fields = fields.unflatten(0, inputs["flow"].shape[:2])
        return neighbours(fields, 0, 5)[..., 1:]


def _tamed(flow: Tensor) -> Tensor:
    """asinh, which keeps jolts small. PyTorch's own is ten times slower on a CPU."""
    return (flow.abs() + (flow.square() + 1).sqrt()).log().copysign(flow)
