"""Drawing a run over its video."""
