"""One step of training, as a recipe prescribes it."""

import math
from typing import Any

import torch

from asdcli.models.speaker.network import Network
from asdcli.runtime import devices
from asdcli.runtime.batching import Tensors
from asdcli.training.augment import network_inputs
from asdcli.training.losses import Loss
from asdcli.training.recipes import Recipe

_WARM_UP = 0.04  # of the run
_LARGEST_GRADIENT = 5.0


class Learner:
    """A network with its loss and optimiser. A step depends only on the seed and its number."""

    def __init__(self, network: Network, recipe: Recipe, frames: int, seed: int) -> None:
        self.network, self.recipe, self._seed = network, recipe, seed
        self.device = network.calibration.device
        self.epoch = max(frames / recipe.batch_frames, 1)  # in steps
        self.steps = max(round(recipe.epochs * self.epoch), 1)
        torch.manual_seed(seed)  # preparing may have drawn numbers; a full cache does not
        size = network.spec.network.get("embedding", 128 if "teacher" in recipe.losses else 1)
        self._loss = Loss(recipe.losses, size).to(self.device)
        self._parameters = [*network.parameters(), *self._loss.parameters()]
        matrices = [p for p in self._parameters if p.ndim > 1]
        vectors = [p for p in self._parameters if p.ndim <= 1]
        groups = [
            {"params": matrices, "weight_decay": recipe.weight_decay},
            {"params": vectors, "weight_decay": 0.0},
        ]
        optimiser = getattr(torch.optim, recipe.optimiser)
        self._optimiser = optimiser(groups, recipe.learning_rate, foreach=True)
        self._parts = {"network": network, "loss": self._loss, "optimiser": self._optimiser}
        self._mixed = devices.trains_in_bfloat16(self.device)

    def learn(self, step: int, stored: Tensors) -> torch.Tensor:
        """The batch's loss; or zero if it overflowed, and nothing was learned. Steps begin at 1."""
        torch.manual_seed(self._seed * 1_000_003 + step)
        batch = {name: devices.upload(t, self.device) for name, t in stored.items()}
        for group in self._optimiser.param_groups:
            group["lr"] = self._learning_rate(step)
        keep = torch.rand(len(batch["label"]), 3) >= torch.tensor(self.recipe.dropout)
        keep[:, 1] |= ~keep[:, 2]  # face and body are never both dropped
        kept = devices.upload(keep.float(), self.device)
        style = "paper" if stored["plain"] else self.recipe.augment
        inputs = network_inputs(batch, self.network.spec, style)
        inputs = {name: tensor.nan_to_num(0, 0, 0) for name, tensor in inputs.items()}
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._mixed):
            outputs = self.network.train().learn(self.network.encode(inputs), kept)
        loss = self._loss(outputs, batch, kept)
        self._optimiser.zero_grad()
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(self._parameters, _LARGEST_GRADIENT).isfinite():
            return torch.zeros_like(loss)  # one overflow must not cost the whole run
        self._optimiser.step()
        return loss.detach()

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts.items():
            part.load_state_dict(state[name])

    def _learning_rate(self, step: int) -> float:
        peak, decay = self.recipe.learning_rate, self.recipe.decay
        if decay is not None:
            return peak * decay ** ((step - 1) // self.epoch)
        share = (step - 0.5) / self.steps
        return peak * min(share / _WARM_UP, (1 + math.cos(math.pi * share)) / 2)
