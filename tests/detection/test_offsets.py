"""Sound that is out of step: finding it, and allowing for it in every output."""

import numpy as np
import pytest
from conftest import SAMPLE
from forms import Form, agreement, pictures_of, save, sound_of
from hypothesis import given
from hypothesis import strategies as st
from made_runs import make_ramps, make_run, track
from staging import flash_and_beep

import asdcli
from asdcli import InputError, UsageError
from asdcli.core import spans
from asdcli.core.clock import Offsets
from asdcli.formats.rttm import read_rttm

RATE = 16000
PICTURES = list(pictures_of(SAMPLE, 480))
SOUND = sound_of(SAMPLE, RATE)
TIMES = np.arange(len(SOUND) + 2 * RATE) / RATE


AHEAD = 0.08  # seconds by which real lips lead their sound further than the sample's drawn ones


def delayed(path, late, pictures=PICTURES):
    """The sample, with sound that is `late` by some seconds at each of TIMES."""
    samples = np.interp(TIMES - late - AHEAD, TIMES[: len(SOUND)], SOUND, 0, 0)
    return save(path, pictures, samples.astype(np.float32), Form(".mov", sound_codec="pcm_s16le"))


def offsets_while_speaking(run, reference):
    """For each track, the offsets at the times when it speaks in the reference."""
    pairs = zip(run.tracks(), reference.tracks(), strict=True)
    return [run.offsets().of(own.id).at(true.times[true.speaking]) for own, true in pairs]


@pytest.mark.parametrize("late", [1.6, -0.6])
def test_a_constant_offset_is_found_in_one_pass(detector, sample_run, tmp_path, late):
    counts = []
    video = delayed(tmp_path / "late", late)
    run = detector.detect(video, out=tmp_path, progress=lambda done, _: counts.append(done))
    assert run.manifest.audio_offset_applied == pytest.approx(late, abs=0.081)
    assert agreement(sample_run, run) > 0.9
    assert counts == sorted(set(counts))


def test_sound_that_is_in_step_is_left_alone(detector, tmp_path):
    offsets = detector.detect(delayed(tmp_path / "in-step", 0), out=tmp_path).offsets()
    assert offsets.extremes() == (0, 0)
    assert offsets.describe() is None


@pytest.mark.parametrize("late", [0.03 * TIMES, 0.6 * (TIMES > 6.6)], ids=["drift", "slip"])
def test_an_offset_that_changes_is_followed(detector, sample_run, tmp_path, late):
    run = detector.detect(video := delayed(tmp_path / "changing", late), out=tmp_path)
    ignored = detector.detect(video, out=tmp_path / "ignored", audio_offset=0)
    early, later = run.offsets().at(np.array([2, 11]))
    assert later - early > 0.2
    assert agreement(sample_run, run) > max(agreement(sample_run, ignored) + 0.05, 0.8)
    assert "varies" in run.offsets().describe()


def test_each_tile_of_a_call_has_its_own_offset(detector, sample_run, tmp_path):
    pictures = [
        (time, np.hstack([picture[:, :240], PICTURES[max(n - 8, 0)][1][:, 240:]]))
        for n, (time, picture) in enumerate(PICTURES)
    ]
    run = detector.detect(delayed(tmp_path / "call", 0, pictures), out=tmp_path)
    left, right = map(np.median, offsets_while_speaking(run, sample_run))
    assert (left, right) == pytest.approx((0, -0.32), abs=0.081)
    for own, true in zip(run.tracks(), sample_run.tracks(), strict=True):
        assert own.speaking.mean() > 0.8 * true.speaking.mean()


def test_an_offset_can_be_given_by_hand(detector, sample_run, tmp_path):
    video = save(tmp_path / "late", PICTURES, np.pad(SOUND, (round((5 + AHEAD) * RATE), 0)))
    run = detector.detect(video, out=tmp_path, audio_offset=5)
    assert run.offsets().extremes() == (5, 5)
    assert agreement(sample_run, run) > 0.95
    with pytest.raises(UsageError, match="--audio-offset"):
        detector.detect(video, out=tmp_path, audio_offset=float("nan"))


def test_turns_for_listeners_are_on_the_sounds_clock(tmp_path):
    tracks = [track(0, (0, 12), [(1, 3)]), track(1, (0, 12), [(6, 8)], (200, 40, 240, 90))]
    run = make_run(tmp_path, SAMPLE, tracks)
    own = {"talk:0": np.array([[0, 0.5]]), "talk:1": np.array([[0, -1.0]])}
    Offsets(np.array([[0, 0.5], [4, -1]]), own).write(run.folder / "offsets.json")
    heard = read_rttm(asdcli.export(run, format="rttm"))
    assert heard == {"talk": {"P1": [(1.5, 3.5)], "P2": [(5, 7)]}}


def test_clips_and_reframed_video_are_in_step(tmp_path):
    video = make_ramps(tmp_path / "ramps.mov")  # with a beep at 5 s
    tracks = [track(0, (0, 12), [(3, 7)], (100, 40, 160, 110))]
    run = make_run(tmp_path, video, tracks, audio_offset_applied=0.8)
    assert flash_and_beep(asdcli.reframe(run).video)[1] == pytest.approx(4.2, abs=0.01)
    assert flash_and_beep(asdcli.clips(run).files[0])[1] == pytest.approx(1.2, abs=0.01)


def test_damaged_offsets_are_named(tmp_path):
    run = make_run(tmp_path, SAMPLE, [track(0, (0, 2))])
    (run.folder / "offsets.json").write_text('{"scene": [[0]], "tracks": {}}')
    with pytest.raises(InputError, match=r"offsets\.json cannot be read"):
        asdcli.export(run, format="rttm")


@given(st.lists(st.integers(0, 99), max_size=10, unique=True), st.integers(-20, 20))
def test_what_is_heard_leads_back_to_what_was_seen(edges, tenths):
    seen = spans.as_array(np.sort(edges)[: len(edges) // 2 * 2])
    offsets = Offsets.constant(tenths / 10)
    np.testing.assert_allclose(offsets.seen(offsets.heard(seen)), seen, atol=1e-5)


def test_a_strangers_voice_finds_no_offset(shared, detector, tmp_path):
    folder = shared / "eval" / "two-up"
    for video in sorted(folder.glob("*.mp4"))[:3]:
        run = detector.detect(video, out=tmp_path, boxes=folder / "labels.csv")
        assert np.abs(run.offsets().extremes()).max() < 0.1
