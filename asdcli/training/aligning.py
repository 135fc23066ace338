"""Taking each training video's own sound offset out, with a network that can already measure it.

A tenth of published clips are three frames or more out of step. Left so, they teach the synchrony
branch that loose timing is still the speaker's own voice.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from asdcli.models.speaker.network import Network
from asdcli.models.speaker.synchrony import REACH, total_support
from asdcli.training.augment import network_inputs
from asdcli.training.cache import Piece, record_layout


@torch.no_grad()
def aligned(network: Network, pieces: list[Piece]) -> list[Piece]:
    layout, device = record_layout(network.spec), network.calibration.device
    videos: dict[Path, np.ndarray] = defaultdict(lambda: np.zeros(2 * REACH + 1))
    for piece in pieces:
        records = piece.read(layout, 0, piece.length)
        batch = {
            name: torch.from_numpy(records[name].astype("f4"))[None].to(device)
            for name in ("face", "body", "sound", "label")
        }
        outputs = network.eval().decide(network.encode(network_inputs(batch, network.spec, "none")))
        videos[piece.file] += total_support(outputs["lags"][0].cpu().numpy())
    delays = {file: _likeliest(support) for file, support in videos.items()}
    return [replace(piece, delay=delays[piece.file]) for piece in pieces]


def _likeliest(support: np.ndarray) -> float:
    """The delay in frames, drawn toward zero as far as the evidence is weak."""
    delays = np.arange(-REACH, REACH + 1)
    belief = support - 1.5 * np.log1p(delays**2)
    near = np.abs(delays - delays[belief.argmax()]) <= 1
    return float(np.average(delays, weights=np.exp(belief - belief.max()) * near))
