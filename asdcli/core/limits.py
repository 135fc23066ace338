"""The largest input that is accepted."""

MAX_PIXELS = 8192 * 4320
MAX_HOURS = 24
MAX_FACES = 200
MAX_OFFSET = 3600  # seconds between sound and picture, given by hand
