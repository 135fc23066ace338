import json
from dataclasses import replace

import numpy as np
import pytest
from conftest import SAMPLE
from hypothesis import given
from hypothesis import strategies as st
from made_runs import make_run, track

from asdcli.core import spans
from asdcli.core.errors import InputError, UsageError
from asdcli.evaluation import evaluate
from asdcli.evaluation.diarization import diarization_errors
from asdcli.media.sound import Soundtrack
from asdcli.media.sound_choice import find_sound
from asdcli.media.video import probe
from asdcli.people import Person
from asdcli.turns import TurnOptions, find_turns
from asdcli.turns.speech import load_voice
from asdcli.turns.timeline import load_timeline

SPANS = st.lists(st.tuples(st.integers(0, 40), st.integers(1, 10)), max_size=6).map(
    lambda pairs: [(start / 2, (start + length) / 2) for start, length in pairs]
)
SAMPLE_SPEECH = [(0.4, 3.6), (4.0, 7.12), (7.52, 9.96), (10.36, 12.92)]


def turns_of(scores, labels=None, **options):
    """At ten rows a second."""
    scores = np.array(scores)
    own = track(0, (0, len(scores) / 10), fps=10)
    own = replace(own, scores=scores, speaking=scores >= 0.5)
    for row, label in (labels or {}).items():
        own.speaking[row] = label
    return find_turns(Person("P1", "P1", [own]), TurnOptions(**options))


@given(SPANS, SPANS)
def test_span_arithmetic_agrees_with_sets(a, b):
    def cells(own):
        return {n for start, end in own for n in range(round(2 * start), round(2 * end))}

    assert cells(spans.union(a, b)) == cells(a) | cells(b)
    assert cells(spans.intersect(a, b)) == cells(a) & cells(b)
    assert cells(spans.subtract(a, b)) == cells(a) - cells(b)
    assert (spans.lengths(spans.gaps(spans.union(a, b))) > 0).all()
    touched = spans.touch(spans.as_array(a), spans.as_array(b))
    assert touched.tolist() == [bool(cells([one]) & cells(b)) for one in a]


def test_hysteresis_carries_a_turn_but_starts_none():
    scores = [0.4] * 5 + [0.1] * 5 + [0.9] * 3 + [0.4] * 5 + [0.9] * 2
    assert turns_of(scores) == [(1.0, 2.0)]
    assert turns_of(scores, hysteresis=0) == [(1.0, 1.3), (1.8, 2.0)]
    assert turns_of(scores, threshold=0.95) == []


def test_short_pauses_are_bridged_and_short_turns_dropped():
    scores = [0.9] * 5 + [0] * 2 + [0.9] * 3 + [0] * 5 + [0.9] + [0] * 4
    assert turns_of(scores) == [(0.0, 1.0)]
    assert turns_of(scores, min_pause=0, min_turn=0) == [(0, 0.5), (0.7, 1.0), (1.5, 1.6)]


def test_a_corrected_label_beats_its_score_and_the_smoothing():
    scores = [0.9] * 10 + [0.1] * 10
    assert turns_of(scores, {4: False, 15: True}) == [(0, 0.4), (0.5, 1.0), (1.5, 1.6)]


def test_a_turn_crosses_a_cut_but_not_a_gap_in_a_track():
    parts = [track(0, (0, 1), [(0, 9)]), track(1, (1, 2), [(0, 9)])]
    assert find_turns(Person("P1", "P1", parts)) == [(0, 2)]
    broken = track(0, None, [(0, 9)], times=np.r_[0:25, 75:100] / 25)
    assert find_turns(Person("P1", "P1", [broken])) == [(0, 1), (3, 4)]


@pytest.mark.parametrize("bad", [{"threshold": 0}, {"hysteresis": 1}, {"min_turn": float("nan")}])
def test_options_out_of_range(bad):
    with pytest.raises(UsageError):
        TurnOptions(**bad)


def test_overlap_off_screen_and_the_three_states(tmp_path):
    tracks = [track(0, (0, 6), [(1, 4)]), track(1, (2, 10), [(3, 5)])]
    run = make_run(tmp_path, SAMPLE, tracks, voice=[(0.8, 5.2), (7, 9)], missing=[(12, 13.28)])
    timeline = load_timeline(run)
    first, second, unseen = timeline.tiers
    assert timeline.overlap(first) == timeline.overlap(second) == 1
    assert unseen.name == "off-screen" and unseen.turns.tolist() == [[7, 9]]
    assert timeline.states(first) == [
        (0, 1, "silent"),
        (1, 4, "speaking"),
        (4, 6, "silent"),
        (6, 12, "not visible"),
    ]


def test_voice_is_found_once_for_a_run_that_lacks_it(tmp_path):
    run = make_run(tmp_path, SAMPLE, [], voice=None)
    heard = load_voice(run)
    assert spans.total(spans.intersect(heard, SAMPLE_SPEECH)) > 10
    assert not spans.depth(heard, np.array([0.1, 3.85, 7.37, 10.2])).any()
    assert json.loads((run.folder / "voice.json").read_text()) == heard.tolist()
    (run.folder / "voice.json").write_text("[[2, 1]]")
    with pytest.raises(InputError, match=r"voice\.json"):
        load_voice(run)


@pytest.fixture
def one_thread():
    """On a busy machine, a pool of threads spins between such small steps."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def test_voice_matches_sileros_own_model_however_it_is_fed(one_thread):
    from importlib.metadata import distribution

    import cv2

    from asdcli.models.voice_activity import VoiceActivity, _silero

    with Soundtrack(find_sound(probe(SAMPLE))) as sound:
        samples = sound.read(0, 400 * 512)[0]
    file = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    theirs, padded = cv2.dnn.readNetFromONNX(str(file)), np.pad(samples, (64, 0))
    theirs.setInput(np.lib.stride_tricks.sliding_window_view(padded, 576)[::512].copy(), "input")
    for state in "hc":
        theirs.setInput(np.zeros((1, 1, 128), np.float32), state)
    expected = theirs.forward("speech_probs").ravel()
    assert _silero()(padded, None)[0] == pytest.approx(expected, abs=1e-4)

    whole, pieces = VoiceActivity(), VoiceActivity()
    whole.feed(samples, 10)
    for first in range(0, len(samples), 7001):  # each repeats the end of the one before
        pieces.feed(samples[first : first + 7500], 10 + first / 16_000)
    once = whole.spans()
    assert once and pieces.spans() == once
    whole.feed(samples, 110)
    assert whole.spans() == pytest.approx(np.r_[once, np.add(once, 100)])


@given(st.lists(SPANS, min_size=1, max_size=3), st.lists(SPANS, max_size=4), st.booleans())
def test_diarization_error_matches_pyannote(truth, found, forgiving):
    from pyannote.core import Annotation, Segment, Timeline
    from pyannote.metrics.diarization import DiarizationErrorRate

    def annotation(speakers):
        result = Annotation()
        for speaker, turns in enumerate(speakers):
            for start, end in turns.tolist():
                result[Segment(start, end), speaker] = f"s{speaker}"
        return result

    truth, found = ([spans.union(turns) for turns in side] for side in (truth, found))
    metric = DiarizationErrorRate(collar=0.4 * forgiving)  # theirs is both sides together
    part = Timeline([Segment(1, 22)])
    theirs = metric(annotation(truth), annotation(found), uem=part, detailed=True)
    ours = diarization_errors(truth, found, (1, 22), 0.2 * forgiving)
    keys = ("missed detection", "false alarm", "confusion", "total")
    assert list(ours) == pytest.approx([theirs[key] for key in keys], abs=1e-6)


RTTM = ";; note\nSPEAKER talk 1 0.0 4 <NA> <NA> a <NA> <NA>\nSPEAKER talk 1 4 6 <NA> <NA> b\n"


@pytest.fixture
def diarized(tmp_path):
    run = make_run(tmp_path, SAMPLE, [track(0, (0, 10), [(0, 6)]), track(1, (0, 10), [(6, 8)])])

    def figures(text, **options):
        (tmp_path / "truth.rttm").write_text(text)
        return evaluate(tmp_path / "truth.rttm", run, collar=0, **options).figures

    return figures


@pytest.mark.parametrize(
    "text",
    [
        RTTM,
        RTTM.replace("SPEAKER", "Speaker", 1).replace("0.0", "0,0"),
        RTTM.replace(" a ", " Speaker 1 ").replace(" b", " Speaker 2 <NA> <NA>"),
    ],
)
def test_diarization_error_of_a_run(diarized, text):
    figures = diarized(text)
    assert [figures[key] for key in ("der", "missed", "confusion", "total")] == [0.4, 2, 2, 10]


def test_the_threshold_shapes_the_turns_that_are_scored(diarized):
    assert diarized(RTTM, threshold=0.95)["missed"] == 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SPEAKER other 1 0 4 <NA> <NA> a", "it has talk, and the labels name other"),
        ("\nSPEAKER talk 1 0 soon <NA> <NA> a", "line 2"),
        ("hello", "no SPEAKER"),
    ],
)
def test_unusable_rttm_is_explained(diarized, text, message):
    with pytest.raises(InputError, match=message):
        diarized(text)
