"""The plumbing between stages."""

import threading
from contextlib import closing
from itertools import count, islice

import numpy as np
import pytest
from conftest import SAMPLE
from hypothesis import given
from hypothesis import strategies as st

from asdcli.core import geometry
from asdcli.media.video import probe, read_frames
from asdcli.runtime.threads import ahead


@given(st.integers(1, 5), st.integers(1, 20))
def test_a_producer_stays_near_and_has_stopped_when_closed(depth, wanted):
    made, ended = [], []

    def numbers():
        try:
            for number in count():
                made.append(number)
                yield number
        finally:
            ended.append(True)

    threads = threading.active_count()
    with closing(ahead(numbers(), depth)) as items:
        assert list(islice(items, wanted)) == list(range(wanted))
    assert len(made) <= wanted + depth
    assert ended
    assert threading.active_count() <= threads


def test_a_producers_error_follows_its_items():
    items = ahead((1 / number for number in (1, 2, 0, 4)), 3)
    assert list(islice(items, 2)) == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_tiles_are_the_crops_of_their_boxes():
    (frame,) = read_frames(probe(SAMPLE), 0, 0.01, longest_side=640)
    random = np.random.default_rng(0)
    boxes = geometry.around(random.uniform(0, 540, (400, 2)), random.uniform(52, 300, (400, 1)))
    singly = np.array([frame.rgb(box, 24, 24) for box in boxes])
    assert np.abs(frame.tiles(boxes, 24).astype(int) - singly).mean((1, 2, 3)).max() < 1
