"""Words: from a file or from Whisper, to their speakers, and into every output."""

import json
import re

import numpy as np
import pytest
import webvtt
from conftest import SAMPLE
from made_runs import make_ramps, make_run, track
from praatio import textgrid
from staging import frames_of, make_video

import asdcli
from asdcli import InputError, ModelError
from asdcli.formats.transcripts import read_transcript
from asdcli.outputs.languages import by_language
from asdcli.turns.changing import change_people
from asdcli.turns.timeline import load_timeline
from asdcli.turns.words import find_cues, read_words

SAID = {
    "P1": "Maybe we both look calm but I am speaking now Who will mark both of our boxes by name",
    "P2": "Probably Now my mouth moves and you must be patient A simple program from my old laptop",
}
TIMED = [(1, 2, " Hello"), (2, 3, " there."), (4, 5, " <b>&"), (5, 6, " you?")]
WORDS = [{"start": start, "end": end, "word": text} for start, end, text in TIMED]
FILES = {
    "whisper.json": json.dumps({"segments": [{"start": 1, "end": 6, "words": WORDS}]}),
    "timed.vtt": "WEBVTT\n\nNOTE a note\n\n00:01.000 --> 00:06.000 align:start\n"
    "<v Someone>Hello <00:02.000>there. <00:04.000>&lt;b&gt;&amp; <00:05.000>you?\n",
    "plain.SRT": "\ufeff1\r\n00:00:01,000 --> 00:00:03,000\r\n<i>Hello\r\nthere.</i>\r\n\r\n"
    "2\r\n00:00:04,000 --> 00:00:06,000\r\n&lt;b>& you?\r\n",
}


@pytest.fixture
def run(tmp_path):
    tracks = [track(0, (0, 12), [(1, 3.8)]), track(1, (0, 12), [(4, 6)], (200, 40, 240, 90))]
    return make_run(tmp_path, SAMPLE, tracks)


def give(run, folder, name="whisper.json"):
    (folder / name).write_text(FILES[name], "utf-8", newline="")
    return asdcli.transcribe(run, source=folder / name)


def said(run):
    return [(cue.name, cue.text) for cue in find_cues(load_timeline(run))]


@pytest.mark.parametrize("name", FILES)
def test_a_transcript_is_divided_between_speakers(run, tmp_path, name):
    give(run, tmp_path, name)
    assert said(run) == [("P1", "Hello there."), ("P2", "<b>& you?")]


def test_names_and_corrections_carry_through_to_every_format(run, tmp_path):
    give(run, tmp_path)
    (mine := tmp_path / "mine.csv").write_text("person,start,end\nP1,1,2\nP2,2,6\n")
    asdcli.import_turns(mine, run)
    change_people(run, names={"P2": "Bo"})
    made = {name: asdcli.export(run, format=name) for name in ("vtt", "srt", "txt", "json", "eaf")}
    assert [cue.voice for cue in webvtt.read(made["vtt"])] == ["P1", "Bo"]
    assert "<b>" not in made["vtt"].read_text() + made["srt"].read_text("utf-8")
    assert [(w.start, w.end) for w in read_transcript(made["srt"])] == [(1, 2), (2, 6)]
    assert "[00:00:02] Bo\nthere. <b>& you?" in made["txt"].read_text()
    people = [word["person"] for word in json.loads(made["json"].read_text())["words"]]
    assert people == ["P1", "P2", "P2", "P2"]
    assert "there. &lt;b&gt;&amp; you?" in made["eaf"].read_text()
    grid = textgrid.openTextgrid(str(asdcli.export(run, format="textgrid")), False)
    assert grid.getTier("Bo (words)").entries[0].label == "there. <b>& you?"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.srt", "just prose", "no timed text"),
        ("a.json", '{"text": "hello"}', "segments"),
        ("a.srt", "1\n00:00:05,000 --> 00:00:01,000\nx\n", "runs from"),
        ("a.srt", "1\n01:00:05,000 --> 01:00:06,000\nx\n", "Check its times"),
    ],
)
def test_a_bad_transcript_is_named_and_loses_nothing(run, tmp_path, name, text, cause):
    before = give(run, tmp_path).read_bytes()
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        asdcli.transcribe(run, source=tmp_path / name)
    assert (run.folder / "words.json").read_bytes() == before


def test_edited_words_are_not_replaced(run, tmp_path):
    path = give(run, tmp_path)
    path.write_text(path.read_text().replace("Hello", "Hallo"))
    with pytest.raises(InputError, match="--force"):
        give(run, tmp_path)
    assert said(run)[0][1] == "Hallo there."


@pytest.mark.parametrize("make", [asdcli.render, asdcli.reframe])
def test_subtitles_are_drawn_clear_of_a_face(tmp_path, make):
    video = make_video(tmp_path / "grey.mp4", size=(320, 180))
    run = make_run(tmp_path, video, [track(0, (0, 2), [(0, 2)], (140, 100, 180, 170))])
    options = {"aspect": "16:9"} if make is asdcli.reframe else {}

    def picture(subtitles):
        make(run, output=tmp_path / "made.mp4", subtitles=subtitles, **options)
        return frames_of(tmp_path / "made.mp4")[35].y.astype(int)

    with pytest.raises(InputError, match="asd transcribe"):
        picture(True)
    give(run, tmp_path)
    changed = np.abs(picture(True) - picture(False)) > 30
    assert changed.sum() > 300
    assert not changed[100:170, 140:180].any()


@pytest.fixture(scope="module")
def whisper():
    pytest.importorskip("ctranslate2", reason="needs the 'transcribe' extra")
    from asdcli.models.whisper import Whisper

    try:
        Whisper("openai/whisper-tiny")
    except ModelError as error:
        pytest.skip(f"needs the model hub: {error}")
    return "tiny"


def test_whisper_gives_the_samples_words_to_their_speakers(whisper, sample_run, asd):
    asd("transcribe", "--whisper", whisper)
    for id, text in SAID.items():
        own = " ".join(words for name, words in said(sample_run) if name == id)
        found, known = (re.findall(r"\w+", one.lower()) for one in (own, text))
        assert sum(word in found for word in known) >= 0.8 * len(known)
        assert len(found) <= len(known) + 2


def test_sound_without_speech_has_no_words(whisper, detector, tmp_path):
    run = detector.detect(make_ramps(tmp_path / "beep.mov"), out=tmp_path)
    asdcli.transcribe(run, whisper=whisper)
    assert read_words(run) == []


def test_speech_is_divided_where_the_language_changes():
    people = [
        ([(0, 5), (20, 25)], "en"),
        ([(1, 3), (5.2, 5.8), (6, 10)], "de"),  # within another's turn; an interjection; a turn
        ([(10, 14)], None),  # unclear
        ([(16, 18)], "fr"),  # too brief to tell
    ]
    codes = {turns[0][0]: code for turns, code in people}
    turns = (np.array(own, float) for own, _ in people)
    found = by_language(np.array([(0.0, 8), (9, 30)]), turns, lambda own: codes[own[0, 0]])
    assert [(speech.tolist(), code) for speech, code in found] == [
        ([[0, 5.5]], "en"),
        ([[5.5, 8], [9, 15]], "de"),
        ([[15, 30]], "en"),
    ]


def test_two_languages_are_neither_translated_nor_dropped(whisper, detector, shared, tmp_path):
    run = detector.detect(shared / "eval/multicam/multicam.mp4", out=tmp_path, start=10, end=42)
    asdcli.transcribe(run, whisper=whisper)
    words = set(re.findall(r"\w+", "".join(word.text for word in read_words(run)).lower()))
    assert words >= {"korea", "ich", "bist", "welcome", "going"}
