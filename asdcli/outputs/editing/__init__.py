"""New videos from a run: one that follows the speaker, and single-speaker clips."""
