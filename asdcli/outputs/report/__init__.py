"""One offline page that shows what was decided, and why."""
