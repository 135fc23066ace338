"""The active speaker networks, their specs and their checkpoints."""
