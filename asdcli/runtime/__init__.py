"""Devices, threads, processes, batching and timing."""
