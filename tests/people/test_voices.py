"""Speech goes to a person by their voice where no face shows it."""

import csv
import json

import numpy as np
import pytest
from conftest import SAMPLE
from forms import pictures_of, save, sound_of
from made_runs import track

import asdcli
from asdcli.core import spans
from asdcli.models.voice import WINDOW, VoiceNetwork
from asdcli.people import load_people
from asdcli.people.linking import unit
from asdcli.people.voices import SAME_VOICE, Voices, settled
from asdcli.turns.changing import change_people
from asdcli.turns.timeline import load_timeline

PICTURES = list(pictures_of(SAMPLE, 480))
SOUND = sound_of(SAMPLE, 16000)


def halves(path, side_at):
    """The sample with one person in view at a time: 0 for the left, 1 for the right."""
    shown = [(time, np.split(picture, 2, 1)[side_at(time)].copy()) for time, picture in PICTURES]
    return save(path, shown, SOUND)


def true_turns(sample_run):
    return [tier.turns for tier in load_timeline(sample_run).people]


def share(found, true):
    return spans.total(spans.intersect(found, true)) / spans.total(true)


def test_a_voice_is_itself_through_noise_and_a_change_of_level(sample_run):
    middles = np.concatenate(true_turns(sample_run)).mean(1)
    windows = np.stack([SOUND[round(t * 16000) - WINDOW // 2 :][:WINDOW] for t in middles])
    noise = np.random.default_rng(0).normal(0, windows.std() / 4, windows.shape)
    network = VoiceNetwork()
    similar = network(windows) @ network(np.float32(0.02 * (windows + noise))).T
    assert min(similar[0, 1], similar[2, 3]) > max(similar[:2, 2:].max(), similar[2:, :2].max())


def test_a_turn_lasts_through_a_reaction_shot(detector, sample_run, tmp_path):
    left, right = true_turns(sample_run)
    # The right person's last turn is heard over the left's face.
    video = halves(tmp_path / "cut", lambda time: int(right[0, 0] - 0.2 < time < right[0, 1] + 0.2))
    run = detector.detect(video, out=tmp_path)
    first, second = load_timeline(run).people
    assert share(second.turns, right[1:]) > 0.8
    assert share(first.turns, right) < 0.1
    assert share(first.turns, left) > 0.8
    with asdcli.export(run).open() as file:
        rows = [row for row in csv.DictReader(file) if row["person"] == second.id]
    assert [rows[0]["evidence"], rows[-1]["evidence"]] == ["seen", "heard"]
    assert 0.5 < float(rows[-1]["confidence"]) <= 1
    assert second.person.tracks[-1].times[-1] < right[1, 0]  # and no row is made up for it


def test_someone_who_is_never_seen_can_be_named_and_merged(detector, sample_run, tmp_path):
    run = detector.detect(halves(tmp_path / "left", lambda _: 0), out=tmp_path)
    seen, unseen = load_timeline(run).people
    assert not unseen.person.tracks
    assert share(unseen.turns, true_turns(sample_run)[1]) > 0.8
    change_people(run, names={unseen.id: "Narrator"})
    assert " Narrator " in asdcli.export(run, format="rttm").read_text()
    change_people(run, merge=[[seen.id, "Narrator"]])
    (both,) = load_timeline(run).people
    assert share(both.turns, spans.union(seen.turns, unseen.turns)) == pytest.approx(1)
    assert all(
        len(row) == 3
        for v in json.loads((run.folder / "heard.json").read_text()).values()
        for row in v
    )


def made_voices(speech, tracks):
    """`speech` lists the start, the end and the number of the voice."""
    times = np.concatenate([np.arange(start + 0.3, end, 0.6) for start, end, _ in speech])
    owners = [next(who for start, end, who in speech if start <= time < end) for time in times]
    noise = np.random.default_rng(0).normal(0, 0.06, (len(times), 128))
    vectors = unit(np.eye(128)[owners] + noise)
    assert vectors[0] @ vectors[1] > SAME_VOICE
    voices = Voices(times, vectors, spans.union([turn[:2] for turn in speech]), tracks, 0.5)
    return voices.speakers([[one] for one in tracks])


def test_a_moment_of_a_strange_voice_is_left_unknown():
    (only,) = made_voices([(0, 5, 0), (7, 8, 1), (10, 12, 0)], [track(0, (0, 6), [(0, 5)])])
    assert only.heard[:, :2].tolist() == [[10, 12]]


def test_a_known_voice_settles_doubtful_frames():
    tracks = [track(n, (0, 20), [(5 * n, 5 * n + 4)]) for n in range(2)]
    for one in tracks:
        one.scores[300:400] = 0.45
    first, second = settled(made_voices([(0, 4, 0), (5, 9, 1), (12, 16, 1)], tracks), 0.5)
    assert second.speaking[300:400].all()
    assert (first.scores[300:400] < 0.45).all()
    assert (first.scores[:100] == np.float32(0.9)).all()


def test_edited_video_of_real_people(shared, detector, tmp_path):
    folder = shared / "eval" / "multicam"
    run = detector.detect(folder / "multicam.mp4", out=tmp_path)
    assert asdcli.evaluate(folder / "multicam.rttm", run).figures["der"] < 0.2
    assert 8 <= len(load_people(run)) <= 10
