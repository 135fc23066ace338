"""Judging a scene's faces together."""

import cv2
import numpy as np
from conftest import SAMPLE
from forms import agreement, pictures_of, save, sound_of

import asdcli
from asdcli.detection.together import Face, judge
from asdcli.formats.ava import write_rows

VOICE = np.ones(100)


def face(talk, own=None, first=0):
    return Face(first, np.zeros(100) + talk, np.zeros(100) + (talk if own is None else own), VOICE)


def test_a_doubtful_face_loses_to_a_clear_talker():
    (alone,) = judge([face(1.5)], 25)
    doubtful, clear = judge([face(1.5), face(5)], 25)
    assert doubtful.max() < 0 < min(alone.min(), clear.min())


def test_real_overlap_survives():
    assert min(logits.min() for logits in judge([face(5), face(5)], 25)) > 0


def test_faces_that_are_never_seen_together_do_not_compete():
    (alone,) = judge([face(1.5)], 25)
    np.testing.assert_allclose(judge([face(1.5), face(5, first=100)], 25)[0], alone, atol=1e-6)


def test_a_turn_outlasts_a_moment_of_doubt():
    talk = np.where(abs(np.arange(100) - 50) < 3, -2, 4)
    assert judge([face(talk, 4)], 25)[0].min() > 0


def test_a_strangers_voice_is_rejected():
    assert judge([face(5, own=-4)], 25)[0].max() < 0


def test_raw_scores_take_no_other_face_into_account(detector, sample_run, tmp_path):
    rows = sample_run.rows()
    write_rows(alone := tmp_path / "alone.csv", rows.select(rows.entity_ids == "sample:0"))
    for judging, same in ((asdcli.Detector(raw_scores=True), True), (detector, False)):
        both, one = (
            judging.detect(SAMPLE, out=tmp_path, boxes=given).tracks()[0].scores
            for given in (sample_run.folder / "predictions.csv", alone)
        )
        assert np.allclose(both, one, atol=0.01) == same


def test_flashes_do_not_silence_a_speaker(detector, sample_run, tmp_path):
    pictures = [
        (time, cv2.add(picture, (150,) * 3) if n % 20 == 10 else picture)
        for n, (time, picture) in enumerate(pictures_of(SAMPLE, 480))
    ]
    video = save(tmp_path / "flashes", pictures, sound_of(SAMPLE, 16000))
    assert agreement(sample_run, detector.detect(video, out=tmp_path)) > 0.93
