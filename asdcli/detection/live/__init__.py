"""Who is speaking now: the same pipeline on a source that is still playing."""
