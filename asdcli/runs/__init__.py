"""The run folder: reading it, publishing it, and writing outputs from it."""
