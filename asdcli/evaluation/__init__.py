"""Scoring predictions against labels."""

from asdcli.evaluation.dispatch import compare, evaluate

__all__ = ["compare", "evaluate"]
