"""The exceptions. Each message names the file, the cause and the way out."""

from collections.abc import Iterable


class AsdError(Exception):
    """Something that the user can put right. The command line exits with 1."""


class InputError(AsdError):
    """A video, label file or run folder cannot be used."""


class ModelError(AsdError):
    """Weights, a device or an optional extra is missing or unusable."""


class UsageError(AsdError):
    """The options are out of range or contradict each other. The command line exits with 2."""


def missing_extra(feature: str, extra: str) -> ModelError:
    return ModelError(
        f"{feature} needs the '{extra}' extra. In the asdcli folder, run: pip install '.[{extra}]'"
    )


def some(names: Iterable[object], count: int = 3) -> str:
    """The first few of a list, for a message."""
    names = list(names)
    listed = ", ".join(map(str, names[:count]))
    return listed if len(names) <= count else f"{listed} and {len(names) - count:,} more"
