"""The losses. A network's outputs and a recipe's weights together say which apply."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from asdcli.models.speaker.synchrony import SLACK, diagonals
from asdcli.runtime.batching import Tensors
from asdcli.training.labels import TEACHER_CODE

_MARGIN = 1.0
_OUT_OF_STEP = (-15, -10, -5, 5, 10, 15)  # frames by which the contrastive loss shifts the sound


def targets(batch: Tensors, with_own: bool) -> dict[str, tuple[Tensor, Tensor]]:
    """The target and the weight of each frame, for the logits "talk" and "own"."""
    valid = batch["valid"].float()
    if not with_own:
        return {"talk": (batch["label"], valid)}
    talk = torch.where(batch["own"], batch["label"], batch["lips"] * batch["voice"])
    return {"talk": (talk, valid), "own": (batch["own"].float(), valid * talk)}


def cross_entropy(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    return _mean(F.binary_cross_entropy_with_logits(logits, target, reduction="none"), weight)


class Loss(nn.Module):
    def __init__(self, weights: dict[str, float], embedding: int) -> None:
        super().__init__()
        self.weights = weights | {"talk": 1.0}
        self.to_teacher = nn.Linear(embedding, TEACHER_CODE)

    def forward(self, outputs: Tensors, batch: Tensors, keep: Tensor) -> Tensor:
        outputs = {name: tensor.float() for name, tensor in outputs.items()}
        wanted, valid = targets(batch, "own" in outputs), batch["valid"].float()
        heard, seen = keep[:, :1], keep[:, 1:2]
        talk = torch.lerp(batch["lips"], wanted["talk"][0], heard)  # without sound, lips alone
        terms = {"talk": cross_entropy(outputs["talk"], talk, valid)}
        # The papers train every stream's head on the label. Where sound has been swapped, each
        # is asked only for what it can perceive.
        alone = {"face": batch["lips"], "body": batch["lips"]}
        alone["audio"] = batch["voice"] if "own" in outputs else batch["label"]
        terms |= {
            k: cross_entropy(outputs[k], target, valid)
            for k, target in alone.items()
            if k in outputs
        }
        if "own" in outputs:
            own, weight = wanted["own"]
            terms["own"] = cross_entropy(outputs["own"], own, weight * heard * seen)
            terms["synchrony"] = _synchrony(
                outputs["matches"], batch["label"] * valid, batch["delay"]
            )
        if "distances" in outputs:
            terms["contrastive"] = _contrastive(outputs["distances"], batch["label"], valid)
        if "penalty" in outputs:
            terms["penalty"] = outputs["penalty"]
        if "teacher" in self.weights and "embedding" in outputs:
            terms["teacher"] = self._imitation(outputs["embedding"], batch, valid)
        return torch.stack(
            [self.weights[k] * v for k, v in terms.items() if k in self.weights]
        ).sum()

    def _imitation(self, embedding: Tensor, batch: Tensors, valid: Tensor) -> Tensor:
        """The teacher's face embedding tells more of what it learned than its score does."""
        code = batch["teacher"].float()
        taught = code.abs().amax(-1) > 0  # labelled data has none
        code = (code - code.mean((0, 1))) / (code.std((0, 1)).mean() + 1e-3)
        error = (self.to_teacher(embedding) - code).square().mean(-1)
        return _mean(error, valid * batch["natural"] * taught * (batch["cover"][..., 3] == 0))


def _mean(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).sum() / weight.sum().clamp_min(1)


def _synchrony(matches: Tensor, speaking: Tensor, delay: Tensor) -> Tensor:
    """Each frame's lips must pick their own moment out of the window's sound, and the reverse.

    Published clips are often a frame or two out of step, so each window's lag is inferred too.
    """
    reach = 2 * SLACK
    fits, inside = diagonals(matches.log_softmax(1) + matches.log_softmax(2), reach)
    weight = speaking * inside.all(-1)
    by_lag = (fits / 2 * weight[..., None]).sum(1) / weight.sum(1, keepdim=True).clamp_min(1)
    lags = torch.arange(-reach, reach + 1, device=matches.device)
    belief = (8 * by_lag.detach() - (lags - delay[:, None]).square()).softmax(-1)
    return -_mean((belief * by_lag).sum(-1), weight.sum(1))


def _contrastive(distances: Tensor, label: Tensor, valid: Tensor) -> Tensor:
    """Pull a speaker's face and voice together; push every other pair out to the margin."""
    reach = max(_OUT_OF_STEP)
    band, inside = diagonals(distances, reach)
    apart = (_MARGIN - band).clamp_min(0).square() / 2
    now = torch.lerp(apart[..., reach], band[..., reach].square() / 2, label)
    shifts = [reach + shift for shift in _OUT_OF_STEP]
    shifted = _mean(apart[..., shifts], (label * valid)[..., None] * inside[:, shifts])
    return _mean(now, valid) + shifted * _mean(label, valid)
