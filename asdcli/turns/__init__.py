"""Who spoke when: turns, overlaps and speech from off screen."""

from asdcli.turns.finding import Turn, find_turns
from asdcli.turns.options import TurnOptions

__all__ = ["Turn", "TurnOptions", "find_turns"]
