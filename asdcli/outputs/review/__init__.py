"""Correcting a run in a browser."""
