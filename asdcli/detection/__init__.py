"""From a video to a run: tracking, cropping, scoring and sound offsets."""
