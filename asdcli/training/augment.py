"""From a stored batch to a network's inputs, distorted as a recipe asks, on the training device."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from asdcli.media.sound import SAMPLE_RATE
from asdcli.models.speaker.audio import audio_features
from asdcli.models.speaker.specs import Crop, Spec
from asdcli.runtime.batching import Tensors
from asdcli.training.cache import MARGIN
from asdcli.training.covering import inside, within


class Dice:
    """One draw for each window of a batch."""

    def __init__(self, count: int, device: torch.device, frames: int = 1) -> None:
        self.count, self.device, self.frames = count, device, frames

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(self.count, *shape, device=self.device).uniform_(low, high)

    def chance(self, share: float, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape) < share

    def wander(self, steps: int, *shape: int, knots: int = 5) -> Tensor:
        """(count, prod(shape), steps) smooth curves within -1 and 1."""
        points = self.uniform(-1, 1, math.prod(shape), knots)
        return F.interpolate(points, steps, mode="linear", align_corners=True)


def network_inputs(batch: Tensors, spec: Spec, style: str) -> Tensors:
    dice, inputs = Dice(len(batch["label"]), batch["label"].device, batch["label"].shape[1]), {}
    batch = batch | _covered(dice, batch, style) if "cover" in batch else batch
    for name, rule in (("face", spec.face), ("body", spec.body)):
        if rule:
            moves = _moves(dice, rule, style, name == "face")
            pictures = _warp(batch[name][:, :, None].float(), moves, rule.size)[:, :, 0]
            inputs[name] = _degrade(dice, pictures) if style == "robust" else pictures
            if name == "face" and spec.flow:
                fields = _warp(batch["flow"].permute(0, 1, 4, 2, 3).float(), moves, spec.flow)
                turn = torch.linalg.inv_ex(moves[..., :2])[0]  # vectors turn with the picture
                inputs["flow"] = torch.einsum("btij,btjhw->bthwi", turn, fields)
    sound = other_room(dice, batch["sound"]) if style == "robust" else batch["sound"]
    audio = audio_features(sound, spec)
    inputs["audio"] = (
        _other_throat(dice, audio) if (style, spec.audio) == ("robust", "mel") else audio
    )
    return inputs


def _covered(dice: Dice, batch: Tensors, style: str) -> Tensors:
    """The pictures with their covers drawn, which are mid-grey unless the style is robust."""
    covers, changed, robust = {"face": batch["cover"]}, {}, style == "robust"
    if "body" in batch:
        # The body stream is to learn gestures, so it seldom sees the lips.
        others = batch["cover"].new_tensor([-0.6, -0.3, 0.6, 1]) * dice.chance(0.8 * robust, 1, 1)
        cover = torch.where(batch["cover"][..., 3:] > 0, batch["cover"], others)
        covers["body"] = within(cover, batch["head"].float())
    shade = dice.uniform(0, 1, 1, 1, 1) if robust else 0.5
    for name, boxes in covers.items():
        pictures = batch[name].float()
        fill = 2 * shade * pictures.mean((1, 2, 3), keepdim=True)
        if robust:  # or another window's picture, upside down
            fill = torch.where(dice.chance(0.5, 1, 1, 1), pictures[:, :1].roll(1, 0).flip(2), fill)
        changed[name] = torch.where(inside(boxes, pictures.shape[-1]), fill.clamp(0, 255), pictures)
    if "flow" in batch:
        changed["flow"] = batch["flow"] * ~inside(batch["cover"], batch["flow"].shape[2])[..., None]
    return changed


def _moves(dice: Dice, rule: Crop, style: str, is_face: bool) -> Tensor:
    """(B, T, 2, 3) affine maps from output to stored coordinates."""
    one = torch.ones(dice.count, device=dice.device)
    scale, aspect, angle, shear, flip = one, one, 0 * one, 0 * one, one
    shift = torch.zeros(dice.count, dice.frames, 2, device=dice.device)
    if style == "paper":  # one of: nothing, flip, crop, rotation
        kind = dice.uniform(0, 4).floor()
        flip = torch.where(kind == 1, -1.0, 1.0)
        scale = torch.where(kind == 2, dice.uniform(0.7, 1), 1.0)
        shift += (1 - scale[:, None, None]) * dice.uniform(-1, 1, 1, 2)
        angle = (kind == 3) * dice.uniform(-15, 15).deg2rad()
    elif style == "robust":
        flip = torch.where(dice.chance(0.5), -1.0, 1.0)
        scale, aspect = dice.uniform(-0.2, 0.2).exp(), dice.uniform(-0.12, 0.18).exp()
        angle, shear = dice.uniform(-15, 15).deg2rad(), dice.uniform(-0.15, 0.15)
        shift += dice.uniform(-0.16, 0.16, 1, 2) + 0.06 * dice.wander(dice.frames, 2).mT
        shake = dice.chance(0.3, 1, 1) * dice.uniform(0, 0.03, 1, 1)
        shift += shake * torch.randn_like(shift)
        if is_face:
            nods = dice.wander(dice.frames, 2, knots=dice.frames // 5 + 2).mT
            shift += dice.chance(0.3, 1, 1) * dice.uniform(0, 0.08, 1, 1) * nods
            # In profile, a mouth is narrow and lies at one side of its box.
            turn = dice.chance(0.2) * dice.uniform(-1, 1)
            aspect = aspect * (1 + 0.5 * turn.abs())
            shift[..., 0] += 0.55 * turn[:, None]
    cos, sin, across = angle.cos(), angle.sin(), aspect * flip
    linear = torch.stack([cos * across, shear - sin, sin * across, cos], -1) * scale[:, None]
    linear = linear.view(-1, 1, 2, 2).expand(-1, dice.frames, -1, -1)
    return torch.cat([linear, shift[..., None]], -1) / (MARGIN if rule.side else 1)


def _warp(pictures: Tensor, moves: Tensor, size: int) -> Tensor:
    line = (torch.arange(size, device=moves.device) + 0.5) * 2 / size - 1
    maps = moves.flatten(0, 1)[:, None, None]
    grid = maps[..., 0] * line[:, None] + (maps[..., 1] * line[:, None, None] + maps[..., 2])
    warped = F.grid_sample(pictures.flatten(0, 1), grid, "bilinear", "border", align_corners=False)
    return warped.unflatten(0, pictures.shape[:2])


def _degrade(dice: Dice, pictures: Tensor) -> Tensor:
    """Other light, flashes, things in the way, small faces and sensor noise."""
    size = pictures.shape[-1]
    # Dark footage is raised first, or the darkening below would leave nothing of it.
    pictures = pictures * 0.45 / (pictures.mean((1, 2, 3), keepdim=True) + 4)
    pictures = pictures.clamp_min(1e-3) ** dice.uniform(-0.6, 0.6, 1, 1, 1).exp()
    light = F.interpolate(dice.uniform(-0.5, 0.5, 1, 3, 3), size, mode="bicubic")
    pictures = pictures * light.exp() * dice.uniform(0.4, 1.1, 1, 1, 1)
    # Another person's first frame, laid thinly over this one, hides who it is but not what moves.
    still = pictures[:, :1].roll(1, 0)
    pictures = torch.lerp(
        pictures, still, dice.chance(0.3, 1, 1, 1) * dice.uniform(0, 0.4, 1, 1, 1)
    )

    line = torch.linspace(-1, 1, size, device=dice.device)
    centre = dice.uniform(-0.8, 0.8, 2, 1) + 0.3 * dice.wander(dice.frames, 2)
    near = (line - centre[..., None]).abs() < dice.uniform(0.15, 0.6, 2, 1, 1)
    covered = near[:, 0, :, :, None] & near[:, 1, :, None] & dice.chance(0.15, 1, 1, 1)
    pictures = torch.where(covered, still.mT, pictures)

    # Windows come in random order, so the first few serve as well as any.
    few = round(0.3 * dice.count)
    side = round(min(size, 64) * float(torch.empty(()).uniform_(0.3, 0.7)))
    coarse = F.interpolate(pictures[:few], side, mode="bilinear", antialias=True)
    pictures[:few] = F.interpolate(coarse, size, mode="bilinear")
    flashes = dice.chance(0.12, 1, 1, 1) & dice.chance(0.06, dice.frames, 1, 1)
    pictures = pictures + flashes * dice.uniform(0.2, 0.8, 1, 1, 1)
    grain = dice.chance(0.4, 1, 1, 1) * dice.uniform(0, 0.015, 1, 1, 1)
    return (pictures + grain * torch.randn_like(pictures)).clamp(0, 1).mul(255).round()


def other_room(dice: Dice, sound: Tensor) -> Tensor:
    """Another microphone, reverberation, and noise of any colour that swells and fades."""
    samples = sound.flatten(1)
    count = samples.shape[1]
    seconds = torch.arange(SAMPLE_RATE // 2, device=dice.device) / SAMPLE_RATE
    echo = dice.uniform(-1, 1, len(seconds)) * (-seconds / dice.uniform(0.02, 0.1, 1)).exp()
    echo *= dice.chance(0.35, 1) * dice.uniform(0, 1, 1) / echo.norm(dim=1, keepdim=True)
    spectrum = torch.fft.rfft(samples) * (1 + torch.fft.rfft(echo, count))
    bins = spectrum.shape[1]
    hertz = torch.linspace(0, SAMPLE_RATE / 2, bins, device=dice.device)
    narrow = dice.chance(0.15, 1) & (hertz > dice.uniform(3400, 7000, 1))
    spectrum *= dice.wander(bins, 1, knots=9)[:, 0].exp() * torch.where(narrow, 1e-3, 1.0)
    samples = torch.fft.irfft(spectrum, count)

    slope = (hertz + 50) ** dice.uniform(-1.2, 0, 1)
    colour = slope * (1.5 * dice.wander(bins, 1, knots=30)[:, 0]).exp()
    noise = torch.fft.irfft(torch.randn_like(spectrum) * colour, count)
    noise *= (dice.chance(0.5, 1) * 2 * dice.wander(count, 1, knots=16)[:, 0]).exp()
    level = samples.std(1, keepdim=True).clamp_min(1e-3) * 10 ** (-dice.uniform(3, 45, 1) / 20)
    samples = samples + dice.chance(0.7, 1) * noise * level / noise.std(1, keepdim=True)
    return (samples * 10 ** dice.uniform(-0.7, 0.3, 1)).view_as(sound)


def _other_throat(dice: Dice, audio: Tensor) -> Tensor:
    """Stretch the mel axis, as a longer or shorter vocal tract does, and flatten a few bands."""
    bands = torch.arange(audio.shape[-1], device=dice.device)
    source = (bands * dice.uniform(0.9, 1.1, 1) + dice.uniform(-1, 1, 1)).clamp(0, len(bands) - 1)
    audio = audio @ (1 - (bands[:, None] - source[:, None]).abs()).clamp_min(0)[:, None]
    centre, reach = dice.uniform(0, len(bands), 1), dice.uniform(-0.1, 0.1, 1) * len(bands)
    hidden = (bands - centre).abs() < reach
    return torch.where(hidden[:, None, None], audio.mean((1, 2), keepdim=True), audio)
