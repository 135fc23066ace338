"""Meet a fine-tuned BIAS halfway: `python -m weights.recipes.halfway START TUNED OUT`.

On scenes staged from held-out people, the mean of the two does better than the fine-tuned one.
"""

from pathlib import Path

from asdcli.models.speaker import checkpoints
from weights.recipes import common

_BODY = ("body.", "attention.body.", "heads.body.")  # taken whole from the fine-tuned network


def main(start: Path, tuned: Path, out: common.Output) -> None:
    """Average a checkpoint with the one that it was fine-tuned from."""
    common.check_output(out)
    earlier, network = (checkpoints.load(weights=file).network for file in (start, tuned))
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point() and not name.startswith(_BODY):
            tensor.lerp_(earlier.state_dict()[name], 0.5)
    checkpoints.save(network, out)


if __name__ == "__main__":
    common.run(main)
