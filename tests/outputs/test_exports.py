"""Every format is read back by the library that its users would choose."""

import csv
import json
import shutil
import subprocess
import sys
import wave
from itertools import accumulate

import av
import pytest
from conftest import SAMPLE
from made_runs import make_run, track

from asdcli.core.errors import InputError, UsageError
from asdcli.outputs.editing.reframing import reframe
from asdcli.outputs.exports import FORMATS, export
from asdcli.turns.changing import change_people

A, B = '"Ada" <b>&amp; --> Löve', "=SUM(1, 2)"
TURNS = [(1, 4, A), (3, 5, B), (7, 8, "off-screen"), (9, 10, A)]
STATES = {
    A: [(0, 1, "silent"), (1, 4, "speaking"), (4, 6, "silent"), (6, 9, "not visible")],
    B: [(0, 2, "not visible"), (2, 3, "silent"), (3, 5, "speaking"), (5, 12, "silent")],
    "off-screen": [(7, 8, "speaking")],
}
STATES[A] += [(9, 10, "speaking"), (10, 12, "silent")]


@pytest.fixture
def run(tmp_path):
    tracks = [
        track(0, (0, 6), [(1, 4)], face=(150, 90, 300, 260)),
        track(1, (2, 12), [(3, 5)], face=(650, 90, 800, 260)),
        track(2, (9, 12), [(9, 10)], face=(150, 90, 300, 260)),
    ]
    run = make_run(tmp_path, SAMPLE, tracks, [[0, 2], [1]], [(7, 8)], span=(0, 12), shots=[0, 9])
    change_people(run, names={"P1": A, "P2": B})
    return run


def test_rttm(run):
    from pyannote.database.util import load_rttm

    def read():
        turns = load_rttm(export(run, format="rttm"))["talk"].itertracks(yield_label=True)
        return [(segment.start, segment.end, name) for segment, _, name in turns]

    labels = {A: '_"Ada"_<b>&amp;_-->_Löve', B: "=SUM(1,_2)"}
    assert read() == [(start, end, labels.get(name, name)) for start, end, name in TURNS]
    change_people(run, names={"P1": "a b", "P2": "a_b"})
    assert len({name for *_, name in read()}) == 3


def test_eaf(run):
    from pympi import Eaf

    document = Eaf(export(run, format="eaf"))
    tiers = {name: document.get_annotation_data_for_tier(name) for name in document.tiers}
    assert tiers == {
        name: [(1000 * start, 1000 * end, state) for start, end, state in own]
        for name, own in STATES.items()
    }
    (media,) = document.get_linked_files()
    assert (media["MEDIA_URL"], media["MIME_TYPE"]) == (f"file://{SAMPLE}", "video/mp4")
    assert (run.folder / media["RELATIVE_MEDIA_URL"]).samefile(SAMPLE)


def test_elan_gets_plain_paths_and_its_name_for_wav(tmp_path):
    from pympi import Eaf

    with wave.open(str(sound := tmp_path / "my sound.wav"), "w") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
    options = {"audio": str(sound), "audio_stream": None, "no_audio": False}
    run = make_run(tmp_path, SAMPLE, [track(0, (0, 2))], options=options)
    media = Eaf(export(run, format="eaf")).get_linked_files()[1]
    assert media["MEDIA_URL"].endswith("/my sound.wav")
    assert (run.folder / media["RELATIVE_MEDIA_URL"]).samefile(sound)
    assert media["MIME_TYPE"] == "audio/x-wav"


def test_the_turn_flags_are_keywords(run):
    assert export(run, format="rttm").read_text(encoding="utf-8").count("Ada") == 2
    assert export(run, format="rttm", min_turn=2).read_text(encoding="utf-8").count("Ada") == 1


def test_textgrid(run):
    from praatio.textgrid import openTextgrid

    path = export(run, format="textgrid")
    grid = openTextgrid(path, includeEmptyIntervals=False)
    assert {tier.name: list(map(tuple, tier.entries)) for tier in grid.tiers} == STATES
    unseen = openTextgrid(path, includeEmptyIntervals=True).getTier("off-screen")
    assert list(map(tuple, unseen.entries)) == [(0, 7, ""), (7, 8, "speaking"), (8, 12, "")]


def test_vtt(run):
    import webvtt

    cues = webvtt.read(export(run, format="vtt"))
    assert [(c.start_in_seconds, c.end_in_seconds, c.text) for c in cues] == TURNS
    assert [cue.voice for cue in cues] == [name for *_, name in TURNS]


def test_json(run):
    document = json.loads(export(run, format="json").read_bytes())
    first = document["people"][0]
    assert (first["name"], first["tracks"]) == (A, ["talk:0", "talk:2"])
    assert (first["turns"], first["not_visible"]) == ([[1, 4], [9, 10]], [[6, 9]])
    assert (document["off_screen"], document["overlaps"]) == ([[7, 8]], [[3, 4]])


def test_turns_keep_a_formula_as_text(run):
    rows = list(csv.DictReader(export(run).read_text(encoding="utf-8").splitlines()))
    assert [(row["name"], row["start"], row["overlap"]) for row in rows] == [
        (A, "1.0", "1.0"),
        (f"'{B}", "3.0", "1.0"),
        ("off-screen", "7.0", "0.0"),
        (A, "9.0", "0.0"),
    ]


def otio_tracks(path):
    """The clips of each kind of track."""
    return {t["kind"]: t["children"] for t in json.loads(path.read_bytes())["tracks"]["children"]}


def frames_in(time_range):
    return time_range["start_time"]["value"], time_range["duration"]["value"]


def test_otio(run):
    tracks = otio_tracks(export(run, format="otio"))
    assert [clip["name"] for clip in tracks["Video"]] == [A, B, "whole frame", A]
    starts, lengths = zip(*(frames_in(c["source_range"]) for c in tracks["Video"]), strict=True)
    assert [*starts, 300] == [0, *accumulate(lengths)]  # nothing is left out or shown twice
    assert starts[-1] == 225
    assert {c["media_reference"]["target_url"] for c in tracks["Video"]} == {SAMPLE.as_uri()}
    assert [frames_in(clip["source_range"]) for clip in tracks["Audio"]] == [(0, 300)]


def test_otio_counts_from_the_medias_timecode(tmp_path):
    with av.open(SAMPLE) as source, av.open(video := tmp_path / "camera.mov", "w") as file:
        picture = file.add_stream_from_template(source.streams.video[0])
        file.metadata["timecode"] = "01:00:00:05"
        picture.codec_context.framerate = 25
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = picture
                file.mux(packet)
    run = make_run(tmp_path, video, [track(0, (0, 2))])
    clip = otio_tracks(export(run, format="otio"))["Video"][0]
    ranges = clip["source_range"], clip["media_reference"]["available_range"]
    assert [frames_in(one)[0] for one in ranges] == [90_005, 90_005]


@pytest.mark.skipif(not shutil.which("otioconvert"), reason="needs OpenTimelineIO's tools on PATH")
def test_opentimelineio_reads_what_we_write(run, tmp_path):
    """Its library has no build for our Pythons, so its own command saves the file again."""
    ours, theirs = export(run, format="otio"), tmp_path / "theirs.otio"
    subprocess.run(["otioconvert", "-i", ours, "-o", theirs], check=True)
    for kind, clips in otio_tracks(ours).items():
        for clip, again in zip(clips, otio_tracks(theirs)[kind], strict=True):
            (media,) = again["media_references"].values()
            assert {key: again[key] for key in ("name", "source_range")}.items() <= clip.items()
            assert clip["media_reference"].items() <= media.items()


def test_otio_has_the_cuts_of_a_reframing_with_another_hold(run):
    views = reframe(run, min_hold=5, plan_only=True).plan.views
    clips = otio_tracks(export(run, format="otio", min_hold=5))["Video"]
    starts = [frames_in(clip["source_range"])[0] / 25 for clip in clips]
    assert starts == [view.start for view in views] == [0, 9]


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"captions", "srt", "txt"}))
def test_a_run_with_nobody_exports(tmp_path, format):
    assert export(make_run(tmp_path, SAMPLE, []), format=format).name == FORMATS[format][0]


def test_captions_must_have_been_made(run):
    with pytest.raises(InputError, match="has no captions"):
        export(run, format="captions")


def test_neither_inputs_nor_edits_are_overwritten(run):
    path = export(run, format="eaf")
    assert export(run, format="eaf") == path
    path.write_text("an afternoon's annotation")
    with pytest.raises(InputError, match="changes that asd did not make"):
        export(run, format="eaf")
    assert path.read_text() == "an afternoon's annotation"
    for name in ("predictions.csv", "people.json", "voice.json"):
        with pytest.raises(UsageError, match="is an input"):
            export(run, output=run.folder / name)


def test_command_line(run, asd, tmp_path):
    done = asd("export", "--format", "rttm", "--min-turn", "1.5", "--output", "out/a.rttm")
    assert done.stdout.strip() == "out/a.rttm"
    assert len((tmp_path / "out" / "a.rttm").read_text(encoding="utf-8").splitlines()) == 2
    assert "Warning" not in done.stderr
    assert "Did you mean --format eaf?" in asd("export", "--output", "b.eaf").stderr
    assert "textgrid" in asd("export", "--format", "docx", status=2).stderr


def test_exports_and_the_summary_import_nothing_slow(run):
    script = (
        "import sys; from asdcli import export, find_run;"
        "from asdcli.cli.summary import print_summary; run = find_run(sys.argv[1]);"
        "print_summary(run); export(run, format='eaf');"
        "assert not {'torch', 'scipy', 'pandas', 'av', 'cv2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, run.folder], check=True, capture_output=True)
