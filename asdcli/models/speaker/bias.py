"""BIAS (Roxo et al.): audio, face and body streams joined by an SE gate, at any size."""

from collections.abc import Collection

import torch
from torch import Tensor, nn

from asdcli.models.layers import levelled, margin
from asdcli.models.speaker.bias_streams import AudioStream, VisualStream, gate
from asdcli.models.speaker.network import Network, probability
from asdcli.models.speaker.specs import Spec
from asdcli.models.speaker.synchrony import Synchrony
from asdcli.runtime.batching import Tensors

STREAMS = ("audio", "face", "body")


def _stream_keys(suffix: str, stream: str) -> tuple[tuple[str, str], ...]:
    return (
        (rf"^model\.visualFrontend{suffix}\.frontend3D\.", f"{stream}.front.0."),
        (rf"^model\.visualFrontend{suffix}\.resnet\.se\.fc\.", f"{stream}.gate."),
        (rf"^model\.visualFrontend{suffix}\.resnet\.layer", f"{stream}.front."),
        (rf"^model\.visualTCN{suffix}\.net\.(\d)\.net\.", rf"{stream}.blocks.\1."),
        (rf"^model\.visualConv1D{suffix}\.net\.", f"{stream}.reduce."),
    )


class Bias(Network):
    published_keys = (
        (r"^model\.(cross(A2V|V2A)|self(AV|ABV|Comb)|comb_att_2)\.", None),
        (r"^(se\.fc_comb|lossFBA)\.|resnet\.layer1\.downsample", None),
        *_stream_keys("", "face"),
        *_stream_keys("Body", "body"),
        *(
            (rf"(front\.\d)\.{theirs}{letter}\.", rf"\1.{ours.format(unit)}.")
            for unit, letter in enumerate("ab")
            for theirs, ours in (
                ("conv1", "units.{}.0"),
                ("bn1", "units.{}.1"),
                ("conv2", "units.{}.3"),
                ("outbn", "norms.{}"),
            )
        ),
        (r"\.downsample\.", ".project."),
        (r"\.gamma$", ".weight"),
        (r"\.beta$", ".bias"),
        (r"^model\.audioEncoder\.conv1\.", "audio.stem.0."),
        (r"^model\.audioEncoder\.bn1\.", "audio.stem.1."),
        (r"^model\.audioEncoder\.", "audio.stages."),
        (r"\.conv1\.", ".layers.0."),
        (r"\.bn1\.", ".layers.2."),
        (r"\.conv2\.", ".layers.3."),
        (r"\.bn2\.", ".layers.4."),
        (r"\.se\.fc\.", ".gate."),
        (r"^se\.fc\.", "gate."),
        (r"^model\.a_att\.", "attention.audio."),
        (r"^model\.v_att\.", "attention.face."),
        (r"^model\.vb_att\.", "attention.body."),
        (r"^model\.comb_att\.", "attention.fused."),
        (r"^lossA\.FC\.", "heads.audio."),
        (r"^lossV\.FC\.", "heads.face."),
        (r"^lossVB\.FC\.", "heads.body."),
        (r"^lossComb\.FC\.", "heads.fused."),
    )

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        settings = spec.network
        size = settings["embedding"]
        self.audio = AudioStream(**settings["audio"])
        self.face = VisualStream(size, **settings["face"])
        self.body = VisualStream(size, **settings["body"])
        widths = dict.fromkeys(STREAMS, size) | {"fused": 3 * size}
        self.attention = nn.ModuleDict(
            {
                name: nn.TransformerEncoderLayer(
                    width, settings["heads"], 4 * width, batch_first=True
                )
                for name, width in widths.items()
            }
        )
        self.gate = gate(3 * size)
        self.heads = nn.ModuleDict({name: nn.Linear(width, 2) for name, width in widths.items()})
        sync = settings["synchrony"]
        self.synchrony = Synchrony(self.face.width, spec.bands, sync) if sync else None

    def picture_encoders(self) -> list[nn.Module]:
        return [self.face.front, self.body.front]

    def bears_padding(self) -> bool:
        return self.face.motion and self.body.motion

    def encode(self, inputs: Tensors) -> Tensors:
        # The audio encoder's gates take means over the window, so it runs in `decide`.
        codes = {"audio": inputs["audio"]} if "audio" in inputs else {}
        for name, stream in (("face", self.face), ("body", self.body)):
            maps = stream.maps(inputs[name])
            codes |= {name: maps.mean((-2, -1), dtype=torch.float32), f"{name}_maps": maps}
        return codes

    def decide(self, codes: Tensors, without: Collection[str] = ()) -> Tensors:
        outputs = self._fuse(self.embed(codes), without)
        if "audio" in without or "face" in without:
            return outputs
        return outputs | self._listen(codes, outputs["talk"])

    def offset_evidence(self, codes: Tensors) -> Tensor:
        assert self.synchrony
        # The face's own head says when it talks, since the sound's place is not yet known.
        seen = self.heads["face"](self.attention["face"](self.face(codes["face"])))
        talking = margin(seen).sigmoid()[..., None]
        return self.synchrony.search(codes["face"], self._steps(codes)) * talking

    def learn(self, codes: Tensors, keep: Tensor) -> Tensors:
        streams = self.embed(codes)
        talk = margin(self.fuse(streams, keep)[0])
        outputs = {name: margin(self.heads[name](streams[name])) for name in STREAMS}
        return outputs | {"talk": talk, "embedding": streams["face"]} | self._listen(codes, talk)

    def explain(
        self,
        codes: Tensors,
        without: Collection[str] = (),
        ignore_sync: bool = False,
        ablations: bool = True,
    ) -> Tensors:
        streams = self.embed(codes)
        gates = self.fuse(streams, self._keep(without))[1].unflatten(-1, (3, -1)).mean(-1)
        values = {
            "importance": gates.expand(-1, codes["face"].shape[1], -1),
            "face_heatmap": self.face.heatmap(codes["face_maps"], codes["face"]),
            "body_heatmap": self.body.heatmap(codes["body_maps"], codes["body"]),
        }
        for name in STREAMS if ablations else ():
            outputs = self._fuse(streams, {name, *without})
            if name == "body" and "audio" not in without:
                outputs |= self._listen(codes, outputs["talk"])
            values[f"without_{name}"] = probability(self.calibrated(outputs), ignore_sync)
        return values

    def embed(self, codes: Tensors) -> Tensors:
        streams = {
            "audio": self.audio(self._steps(codes)),
            "face": self.face(codes["face"]),
            "body": self.body(codes["body"]),
        }
        return {name: self.attention[name](streams[name]) for name in STREAMS}

    def fuse(self, streams: Tensors, keep: Tensor) -> tuple[Tensor, Tensor]:
        """Both classes' logits, and the fusion gate. A dropped stream cannot steer the gate."""
        mask = keep.repeat_interleave(streams["face"].shape[-1], -1)[:, None]
        joined = torch.cat([streams[name] for name in STREAMS], -1) * mask
        gates = self.gate(joined.mean(1, keepdim=True)) * mask
        return self.heads["fused"](self.attention["fused"](joined * gates)), gates

    def _fuse(self, streams: Tensors, without: Collection[str]) -> Tensors:
        return {"talk": margin(self.fuse(streams, self._keep(without))[0])}

    def _keep(self, without: Collection[str]) -> Tensor:
        return self.calibration.new_tensor([[name not in without for name in STREAMS]])

    def _steps(self, codes: Tensors) -> Tensor:
        steps = codes["audio"].flatten(1, 2)
        return levelled(steps, over=1) if self.spec.audio == "mel" else steps

    def _listen(self, codes: Tensors, talk: Tensor) -> Tensors:
        if self.synchrony is None:
            return {}
        return self.synchrony(codes["face"], self._steps(codes), talk.detach().float().sigmoid())
