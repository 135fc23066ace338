"""How each architecture is trained: as its paper says, or to cope with little, unlabelled data."""

from dataclasses import dataclass, field, replace
from typing import Literal

from asdcli.core.errors import UsageError
from asdcli.models.catalog import MODEL, entry
from asdcli.models.speaker import checkpoints, specs
from asdcli.models.speaker.network import Network
from asdcli.training.options import FLOW_INPUTS, TrainOptions


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe:
    optimiser: Literal["Adam", "Adamax", "AdamW"]
    learning_rate: float
    decay: float | None  # of the rate, each epoch; None: warm up, then a cosine down to zero
    weight_decay: float = 0.0
    epochs: float
    batch_frames: int
    lengths: tuple[int, ...]  # of windows, in frames, rising
    stride: int = 1  # between the frames on which a window may start
    augment: Literal["none", "paper", "robust"]
    easing: float = 0.0  # the share of the run over which augmentation fades in
    dropout: tuple[float, float, float] = (0, 0, 0)  # of the audio, face and body streams
    losses: dict[str, float] = field(default_factory=dict)  # beside the main one


_BIAS = Recipe(
    optimiser="Adam",
    learning_rate=1e-4,
    decay=0.95,
    epochs=25,
    batch_frames=1500,
    lengths=(25, 50, 100, 250),
    augment="paper",
    losses={"audio": 0.4, "face": 0.4, "body": 0.4},
)
_LR_ASD = replace(_BIAS, learning_rate=1e-3, losses={"face": 0.5})
_FLOW = Recipe(
    optimiser="Adamax",
    learning_rate=0.002,
    decay=1.0,
    epochs=50,
    batch_frames=960,
    lengths=(60,),
    stride=40,
    augment="none",
    losses={"face": 0.4, "contrastive": 0.4, "penalty": 0.01},
)
_ROBUST_BIAS = Recipe(
    optimiser="AdamW",
    learning_rate=2e-3,
    decay=None,
    weight_decay=0.1,
    epochs=80,
    batch_frames=1300,
    lengths=(32, 64, 100),
    augment="robust",
    easing=0.3,
    dropout=(0.1, 0.15, 0.25),
    losses=_BIAS.losses | {"synchrony": 2.0, "own": 1.0, "teacher": 1.0},
)
_RECIPES = {
    ("bias", "paper"): _BIAS,
    ("bias", "robust"): _ROBUST_BIAS,
    ("lr-asd", "paper"): _LR_ASD,
    ("lr-asd", "robust"): replace(
        _ROBUST_BIAS, batch_frames=1200, epochs=50, losses=_LR_ASD.losses
    ),
    ("flow", "paper"): _FLOW,
    ("flow", "robust"): replace(_FLOW, decay=None, stride=1, augment="robust", easing=0.3),
}


def plan(options: TrainOptions) -> tuple[Network, Recipe]:
    """The network to start from, and how to train it."""
    name = options.recipe or ("paper" if options.gt else "robust")
    if options.weights:
        network = checkpoints.load(options.model, options.weights).network
        network.calibration.copy_(network.calibration.new_tensor([1, 0]))
        if network.spec.has_synchrony:
            name = "robust"  # only its swapped voices keep that branch in step with the rest
    else:
        network = checkpoints.build(_spec(options, name))
    if options.recipe not in (None, name):
        raise UsageError(f"{options.weights} has a synchrony branch: it needs --recipe robust.")
    recipe = _RECIPES.get((network.spec.architecture, name), _RECIPES["lr-asd", name])
    if options.weights:
        recipe = replace(recipe, learning_rate=min(recipe.learning_rate, 2e-4), epochs=10, easing=0)
    losses = {k: v for k, v in recipe.losses.items() if options.contrastive or k != "contrastive"}
    given = {key: getattr(options, key) for key in ("epochs", "learning_rate", "batch_frames")}
    return network, replace(recipe, losses=losses, **{k: v for k, v in given.items() if v})


def _spec(options: TrainOptions, recipe: str) -> specs.Spec:
    spec = entry(options.model or MODEL).spec
    if options.size and spec is not specs.BIAS_PAPER:
        raise UsageError("--size is for --model bias.")
    if (options.inputs or options.embedding) and spec is not specs.FLOW:
        raise UsageError("--inputs and --embedding are for --model flow.")
    if spec is specs.FLOW:
        inputs = [name for name in FLOW_INPUTS if name in (options.inputs or FLOW_INPUTS)]
        return replace(
            spec,
            network={"inputs": inputs, "coupled": options.embedding != "independent"},
            flow=spec.flow if "flow" in inputs else 0,
            explains=spec.explains if inputs != ["audio"] else (),
        )
    size = options.size or ("compact" if recipe == "robust" else "full")
    if spec is not specs.BIAS_PAPER or size == "full":
        return spec
    compact = specs.BIAS_COMPACT
    if recipe == "robust":
        return compact
    return replace(compact, network=compact.network | {"synchrony": 0})  # it needs swapped voices
