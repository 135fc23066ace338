"""The commands that remake the bundled weights. They need the train extra, and a clone."""
