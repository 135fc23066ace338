import csv
import json
import os
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
from forms import save
from hypothesis import given
from hypothesis import strategies as st
from made_runs import make_ramps, make_run, source_of, track

from asdcli.core import spans
from asdcli.core.errors import InputError, UsageError
from asdcli.media.sound import Soundtrack
from asdcli.media.sound_choice import find_sound
from asdcli.media.video import probe, read_frames
from asdcli.outputs.editing.data_set import clips
from asdcli.outputs.editing.directing import direct
from asdcli.outputs.editing.framing import frame_faces
from asdcli.outputs.editing.plan import Pane
from asdcli.outputs.editing.reframing import reframe
from asdcli.turns.changing import change_people
from asdcli.turns.timeline import Tier

LEFT, RIGHT = (40, 40, 90, 100), (230, 40, 280, 100)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return make_ramps(tmp_path_factory.mktemp("ramps") / "talk.mov")


@pytest.fixture
def run(tmp_path, video):
    """Left talks, then right, then both; a last shot shows nobody."""
    tracks = [
        track(0, (0, 10), [(0, 3), (7, 10)], LEFT),
        track(1, (0, 10), [(3.2, 10)], RIGHT),
    ]
    return make_run(tmp_path, video, tracks, shots=[0, 10])


def frames_of(path):
    return list(read_frames(probe(path), threads=1))


def beep_in(path):
    with Soundtrack(find_sound(probe(path))) as sound:
        return np.argmax(np.abs(sound.read(0, 12 * 16_000)) > 0.2) / 16_000


def directed(*turns, seen=((0, 20),), hold=1.5):
    cast = [
        Tier(name, name, spans.union(own), spans.union(seen if name == "a" else [(0, 20)]), None)
        for name, own in zip("abc", turns, strict=False)
    ]
    views = direct(cast, (0, 20), hold)
    return [(round(start, 1), "".join(tier.id for tier in shown)) for start, shown in views]


def test_an_interjection_is_ignored_and_a_cut_comes_just_before_the_answer():
    assert directed([(0, 5), (5.8, 10)], [(5, 5.8), (14, 20)]) == [(0, "a"), (13.9, "b")]


def test_only_a_sustained_overlap_splits_the_screen():
    assert directed([(0, 20)], [(5, 6.4)]) == [(0, "a")]
    assert directed([(0, 20)], [(5, 9)]) == [(0, "a"), (4.9, "ab"), (9, "a")]


def test_when_nobody_speaks_the_view_holds_until_its_person_leaves():
    assert directed([], [(0, 3)]) == [(0, "b")]
    assert directed([], seen=[(0, 10)]) == [(0, "a"), (10, "")]


TALK = st.lists(st.tuples(st.floats(0, 20), st.floats(0.1, 5)), max_size=6).map(
    lambda pairs: [(start, start + length) for start, length in pairs]
)


@given(st.lists(TALK, max_size=3), st.sampled_from([1, 1.5, 4]))
def test_no_view_is_shorter_than_the_hold(turns, hold):
    starts = [start for start, _ in directed(*turns, hold=hold)]
    assert starts[0] == 0 and np.diff([*starts, 20]).min() >= hold - 1e-6


@pytest.mark.parametrize(("speed", "width"), [(0, 100), (40, 100), (110, 100), (0, 520)])
def test_the_crop_keeps_the_face_and_moves_only_when_it_must(speed, width):
    times = np.arange(250) / 25
    jitter = np.random.default_rng(0).normal(0, 3, (250, 4))
    faces = np.outer(times, [speed, 0, speed, 0]) + jitter
    faces += [30, 150, 30 + width, 160 + width]
    keys = frame_faces(times, faces, (1280, 720), np.array([404, 720]), split=False)
    boxes = np.array([Pane([], keys).box(time) for time in times])
    assert (boxes[:, :2] <= faces[:, :2]).all() and (boxes[:, 2:] >= faces[:, 2:]).all()
    assert (boxes >= 0).all() and (boxes[:, 2:] <= [1280, 720]).all()
    assert (len(keys) == 1) == (speed == 0)
    assert (np.diff(boxes[:, 0]) >= 0).all()


def test_the_rendered_video_shows_what_the_plan_says(run):
    done = reframe(run)
    views = done.plan.views
    assert [(view.start, [pane.people for pane in view.panes]) for view in views] == [
        (0, [["P1"]]),
        (3.1, [["P2"]]),
        (6.9, [["P1"], ["P2"]]),
        (10, [[]]),
    ]
    frames = frames_of(done.video)
    assert (frames[0].width, frames[0].height) == (100, 180)
    assert [source_of(f, 50, 80)[2] for f in frames] == [n % 30 for n in range(300)]
    middles = [
        source_of(frames[n], 50, y)[0] for n, y in ((77, 90), (78, 90), (249, 45), (249, 135))
    ]
    assert middles == pytest.approx([65, 255, 100, 220], abs=6)  # split panes reach the edges
    last = frames[250]  # the whole frame between bars, from the shot's first frame
    assert [source_of(last, x, 90)[0] for x in (5, 94)] == pytest.approx([16, 302], abs=8)
    assert last.y[:50].max() < 20 and last.y[130:].max() < 20
    assert beep_in(done.video) == pytest.approx(5, abs=0.005)


def test_an_edited_plan_is_rendered_and_kept(run):
    change_people(run, names={"P2": "Bo"})
    path = reframe(run, aspect="1:1", plan_only=True).plan.path
    views = [
        {"start": 4, "panes": [{"keys": [[4, 0, 0, 100, 100], [5, 200, 50, 300, 150]]}]},
        {"start": 5, "panes": [{"people": ["Bo"]}]},
    ]
    path.write_text(text := json.dumps({"end": 6, "views": views}))
    done = reframe(run, aspect="2:2", height=64)
    frames = frames_of(done.video)
    assert done.plan.edited and path.read_text() == text and len(frames) == 50
    assert source_of(frames[10], 32, 32) == pytest.approx((130, 70, 110 % 30), abs=5)
    assert source_of(frames[30], 32, 32)[0] == pytest.approx(230, abs=6)
    assert beep_in(done.video) == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize(
    ("view", "message"),
    [
        ({"start": 7, "panes": [{}]}, "view 1: it must start"),
        ({"start": 0}, "'panes' is missing"),
        ({"start": 0, "panes": [{"keys": [[0, 0, 0, 999, 99]]}]}, "leaves the 320 x 180"),
        ({"start": 0, "panes": [{"keys": [0, 0, 0, 99, 99]}]}, "each key"),
        ({"start": 0, "panes": [{"people": ["Cy"]}]}, "Cy is not seen"),
    ],
)
def test_a_broken_plan_is_explained(run, view, message):
    (run.folder / "reframe-9x16.json").write_text(json.dumps({"end": 6, "views": [view]}))
    with pytest.raises(InputError, match=message):
        reframe(run)


@pytest.mark.parametrize(
    "bad",
    [{"aspect": "1:0"}, {"aspect": "tall"}, {"height": 33}, {"min_hold": 0}, {"output": "a.gif"}],
)
def test_reframe_refuses_bad_options(run, bad):
    with pytest.raises(UsageError):
        reframe(run, **bad)


def test_a_decimal_aspect_is_taken_in_lowest_terms(run):
    assert reframe(run, aspect="1.85:1", plan_only=True).plan.path.name == "reframe-37x20.json"


def test_reframe_never_replaces_its_source(run, video):
    with pytest.raises(UsageError, match="is an input"):
        reframe(run, output=video)


def manifest_of(done):
    return list(csv.DictReader(done.manifest.read_text(encoding="utf-8").splitlines()))


def test_clips_hold_exactly_the_frames_of_one_speaker(run):
    change_people(run, names={"P2": "=Bo"})
    done = clips(run, size=64)
    rows = manifest_of(done)
    assert [(r["name"], r["start"], r["end"], r["frames"]) for r in rows] == [
        ("P1", "0.0", "3.0", "75"),
        ("'=Bo", "3.2", "6.8", "90"),
    ]
    frames = frames_of(done.files[1])
    assert [source_of(f, 32, 32)[2] for f in frames] == [n % 30 for n in range(80, 170)]
    assert source_of(frames[0], 32, 32)[:2] == pytest.approx((255, 70), abs=4)
    assert beep_in(done.files[1]) == pytest.approx(1.8, abs=0.005)
    body = frames_of(clips(run, size=64, crop="body").files[0])[0]
    assert source_of(body, 32, 32)[:2] == pytest.approx((65, 95), abs=4)


def test_clips_end_at_cuts_and_long_ones_part_where_they_are_quietest(tmp_path, video):
    own = track(0, (0, 12), [(0, 12)], LEFT)
    own.scores[175] = 0.6
    rows = manifest_of(clips(make_run(tmp_path, video, [own], shots=[0, 2]), size=32, max_length=6))
    assert [(row["start"], row["end"]) for row in rows] == [
        ("0.0", "2.0"),
        ("2.0", "7.0"),
        ("7.0", "12.0"),
    ]


def test_each_filter_turns_its_clip_away(tmp_path, video):
    tracks = [track(n, (2 * n, 2 * n + 2), [(0, 12)], LEFT) for n in range(5)]
    tracks[0] = track(0, (0, 2), [(0, 0.6)], LEFT)
    tracks[1] = replace(tracks[1], faces=tracks[1].faces / 2)
    tracks[2].scores[:] = 0.55
    run = make_run(tmp_path, video, tracks)
    with pytest.raises(InputError, match="no sound by which to measure"):
        clips(run, min_sync=0.3)
    lines = [f"talk:{n},{2 * n + 1},{0.2 if n == 3 else 0.8}\n" for n in range(5)]
    (run.folder / "sync.csv").write_text("entity_id,frame_timestamp,sync\n" + "".join(lines))
    done = clips(run, size=32)
    assert [(row["track"], row["sync"]) for row in manifest_of(done)] == [("talk:4", "0.8")]
    assert done.refused == {f"--min-{name}": 1 for name in ("length", "face", "confidence", "sync")}


def test_synchrony_is_found_for_guarded_ids_and_yields_to_corrections(tmp_path, video):
    tracks = [replace(track(0, (2 * n, 2 * n + 2), [(0, 12)], LEFT), id=f"@a:{n}") for n in (0, 1)]
    tracks[1].scores[:] = 0.1  # the user marked it as speaking
    run = make_run(tmp_path, video, tracks)
    (run.folder / "sync.csv").write_text("entity_id;frame_timestamp;sync\n'@a:0;1;0,8\n'@a:1;3;0\n")
    assert [row["sync"] for row in manifest_of(clips(run, size=32))] == ["0.8", "1.0"]


def test_a_clip_on_sparse_boxes_holds_no_frame_of_the_next_shot(tmp_path, video):
    own = track(0, (0, 2.2), [(0, 12)], LEFT, fps=5)
    (row,) = manifest_of(clips(make_run(tmp_path, video, [own], shots=[0, 2.12]), size=32))
    assert (row["end"], row["frames"]) == ("2.12", "53")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_clips_of_a_video_whose_name_is_not_utf8(tmp_path, video):
    odd = shutil.copy(video, tmp_path / os.fsdecode(b"caf\xe9.mov"))
    run = make_run(tmp_path, odd, [track(0, (0, 1), [(0, 1)], LEFT)])
    assert manifest_of(clips(run, size=32))[0]["source"].endswith("caf?.mov")


def test_clips_replace_only_their_own_files(run, tmp_path):
    folder = tmp_path / "set"
    assert len(clips(run, output=folder, size=32).files) == 2
    done = clips(run, output=folder, size=32, min_length=3.5)
    assert done.replaced == 2
    assert sorted(folder.iterdir()) == sorted([*done.files, done.manifest, folder / "SHA256SUMS"])
    done.manifest.write_text("with my transcripts")
    with pytest.raises(InputError, match=r"manifest\.csv"):
        clips(run, output=folder)
    assert done.files[0].exists() and done.manifest.read_text() == "with my transcripts"


def test_command_line(run, asd, tmp_path):
    done = asd("reframe", "--aspect", "16:9", "--height", "36", "--output", "wide.mp4")
    assert probe(tmp_path / done.stdout.strip()).width == 64
    done = asd("clips", "--size", "32", "--min-length", "3.5")
    assert "Clips written: 1; 1 left out by --min-length" in done.stderr


def test_a_speaker_in_a_grid_is_framed_within_their_own_tile(tmp_path):
    shades = np.array([[60, 200], [170, 90]], np.uint8).repeat(180, 0).repeat(320, 1)
    grid = save(tmp_path / "grid", [(n / 25, np.dstack([shades] * 3)) for n in range(100)])
    corners = np.array([[0, 0], [320, 0], [0, 180], [320, 180]])
    faces = np.tile(corners, 2) + np.array([135, 50, 185, 110])
    tracks = [track(n, (0, 4), [(0, 4)] * (n == 3), face) for n, face in enumerate(faces)]
    (view,) = reframe(make_run(tmp_path, grid, tracks), plan_only=True).plan.views
    box = view.panes[0].box(1)
    assert (box[:2] >= corners[3]).all()
    assert (box[:2] <= faces[3, :2]).all() and (box[2:] >= faces[3, 2:]).all()
