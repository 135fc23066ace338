"""The version. Raise it when results change: batches and training caches go by it."""

VERSION = "0.3.0"
