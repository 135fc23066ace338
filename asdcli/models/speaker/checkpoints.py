"""Loading and saving weights. Loading is strict: a network never keeps a random value."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch

from asdcli.core.errors import ModelError
from asdcli.core.files import sha256, whole_file
from asdcli.models.catalog import MODEL, MODELS, entry, imported
from asdcli.models.speaker.network import Network
from asdcli.models.speaker.specs import Spec
from asdcli.runtime.batching import Tensors

FORMAT = 1
_OLD_TORCH = bytes.fromhex("80028a0a6cfc9c46f9206aa85019")  # its magic number, pickled


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    network: Network
    sha256: str


def build(spec: Spec) -> Network:
    """An untrained network."""
    networks = {entry.spec.architecture: entry.network for entry in MODELS.values()}
    return imported(networks[spec.architecture])(spec)


def load(name: str | None = None, weights: Path | None = None) -> Model:
    """The named model with its own weights, or with those in a file."""
    chosen = entry(name or MODEL)
    path = weights or chosen.path()
    tensors, stored = _read(path)
    if stored and name and stored.architecture != chosen.spec.architecture:
        raise ModelError(
            f"{path} holds a {stored.architecture} model, not {name}. "
            f"Pass --model {stored.architecture}, or leave --model out."
        )
    spec = stored or chosen.spec
    name = name or spec.architecture
    try:
        network = build(spec)
        network.load_state_dict(tensors if stored else _from_published(tensors, network))
    except (RuntimeError, KeyError, TypeError) as error:
        raise ModelError(
            f"{path} does not hold the tensors of a {name} model. "
            f"Name the model that it belongs to with --model ({', '.join(MODELS)})."
        ) from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ModelError(f"{path} holds values that are not finite. Use another checkpoint.")
    return Model(name, network.eval(), sha256(path))


def save(network: Network, path: Path) -> None:
    """Write safetensors with the spec inside. Matrices are stored in half precision."""
    tensors = {
        key: (value.half() if value.ndim > 1 else value).cpu().contiguous()
        for key, value in network.state_dict().items()
    }
    about = json.dumps({"format": FORMAT, "spec": network.spec.to_json()})
    with whole_file(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, {"asdcli": about}))


def _read(path: Path) -> tuple[Tensors, Spec | None]:
    if not path.is_file():
        raise ModelError(f"{path} is not a file. Give a checkpoint with --weights.")
    try:
        with path.open("rb") as header:
            start = header.read(len(_OLD_TORCH))
        if start == _OLD_TORCH:
            raise ModelError(
                f"{path} is in the format of PyTorch before 1.6, which cannot be loaded without "
                "running code from it. If you trust it, load it with torch.load(path, "
                "weights_only=False) and save it again with torch.save."
            )
        if start[8:9] != b"{":  # where safetensors' JSON header begins
            return dict(torch.load(path, "cpu", weights_only=True)), None
        with safetensors.safe_open(path, "pt") as file:
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
            about = json.loads((file.metadata() or {}).get("asdcli", "null"))
        if about and about["format"] > FORMAT:
            raise ModelError(f"{path} was written by a newer asdcli. Upgrade to load it.")
        return tensors, about and Spec.from_json(about["spec"])
    except ModelError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ModelError(
            f"{path} is damaged, or is not a checkpoint of plain tensors. Download it again."
        ) from error


def _from_published(tensors: Tensors, network: Network) -> Tensors:
    """The authors' tensors under our names, without the axes of length one that we do not have."""
    ours = network.state_dict()
    renamed = {"calibration": network.calibration}
    rules = [(re.compile(pattern), new) for pattern, new in network.published_keys]
    for key, tensor in tensors.items():
        key = key.replace("module.", "")  # left by training on several GPUs
        if any(new is None and pattern.search(key) for pattern, new in rules):
            continue
        for pattern, new in rules:
            key = key if new is None else pattern.sub(new, key)
        fits = torch.squeeze(tensor).shape == ours[key].squeeze().shape
        renamed[key] = tensor.reshape(ours[key].shape) if fits else tensor
    return renamed
