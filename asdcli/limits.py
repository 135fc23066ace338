"""The largest input that is accepted."""

MAX_PIXELS = 8192 * 4320
MAX_HOURS = 24
MAX_FACES = 200
