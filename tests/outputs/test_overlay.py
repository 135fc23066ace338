import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from staging import STEADY, flash_and_beep, frames_of, make_run, make_video, set_tracks, track

from asdcli import InputError, UsageError, render
from asdcli.captions.store import Caption, write_captions
from asdcli.media.colour import BT709
from asdcli.media.frame import Frame
from asdcli.outputs.overlay import lettering
from asdcli.outputs.overlay.canvas import Canvas, Rect
from asdcli.outputs.overlay.figures import Figures, shown_name
from asdcli.outputs.overlay.heat import Feed, Heat, Sample, coloured, enlarge, steady
from asdcli.outputs.overlay.layout import Layout, mouth_of
from asdcli.outputs.overlay.marks import Marks
from asdcli.outputs.overlay.motion import Motion
from asdcli.outputs.overlay.painter import Painter
from asdcli.outputs.overlay.strip import Strip
from asdcli.people import Person
from asdcli.runs.run import Run

LEFT, RIGHT = (40, 50, 100, 110), (200, 50, 260, 110)
GREY = 120


@pytest.fixture
def run(tmp_path):
    """The left person speaks for the first second, and the right one after."""
    video = make_video(tmp_path / "talk.mp4", flash=1.2)
    first = np.where(STEADY < 1, 0.9, 0.1)
    tracks = [track("a", LEFT, first), track("b", RIGHT, 1 - first)]
    return make_run(video, tmp_path / "asd-out" / "talk", tracks)


def looks_speaking(frame, face):
    """By brightness alone: a speaker's tag is light and a listener's is dark."""
    return np.median(frame.y[face[1] - 18 : face[1] - 6, face[0] : face[0] + 40]) > GREY


def blank(width=320, height=180, time=0.0, y=None):
    chroma = np.full((height // 2, width // 2), 128, np.uint8)
    y = np.full((height, width), GREY, np.uint8) if y is None else y
    return Frame(time, y, chroma, chroma, width, height)


def test_the_speaker_is_marked_without_relying_on_hue(run, asd):
    done = asd("render")
    assert done.stdout.strip() == "asd-out/talk/overlay.mp4"
    frames = frames_of(run.folder / "overlay.mp4")
    for index, left in ((24, True), (25, False)):
        assert [looks_speaking(frames[index], face) for face in (LEFT, RIGHT)] == [left, not left]
    assert np.abs(frames[0].y[60:100, 50:90].astype(int) - GREY).max() <= 2  # the face is untouched
    assert "overlay.mp4" in Run.open(run.folder).manifest.files


@pytest.mark.parametrize("start, end", [(0, None), (0.5, 1.5)])
def test_frames_times_and_sync_are_the_sources(tmp_path, start, end):
    times = np.cumsum([0, *[0.02, 0.07, 0.033] * 16]).round(3)
    video = make_video(tmp_path / "a.mp4", times, (321, 181), flash=times[25])
    run = make_run(video, tmp_path / "run", [track("a", LEFT, 0.9, times)], start=start, end=end)
    overlay, kept = render(run), times[(times >= start) & (times < (end or 9))]
    assert [frame.time for frame in frames_of(overlay)] == pytest.approx(kept - kept[0], abs=1e-6)
    flash, beep = flash_and_beep(overlay)
    assert flash == pytest.approx(times[25] - kept[0])
    assert beep == pytest.approx(flash, abs=0.02)  # the shortest frame


def test_a_corrected_label_is_what_is_drawn(run):
    path = run.folder / "predictions.csv"
    path.write_text(path.read_text().replace("NOT_SPEAKING,b", "SPEAKING_AUDIBLE,b"))
    assert looks_speaking(frames_of(render(run))[5], RIGHT)


def test_a_silent_video_with_no_one_in_it(tmp_path):
    run = make_run(make_video(tmp_path / "a.mp4", sound=False), tmp_path / "run", [])
    assert np.ptp(frames_of(render(run))[0].y) <= 2


def test_a_moved_or_changed_source_is_noticed(run, tmp_path, asd):
    moved = (tmp_path / "talk.mp4").rename(tmp_path / "moved.mp4")
    with pytest.raises(InputError, match="has moved"):
        render(run)
    asd("render", moved)
    make_video(tmp_path / "talk.mp4", flash=0.4)
    with pytest.raises(InputError, match="has changed"):
        render(run)


@pytest.mark.parametrize("name", ["talk.mp4", "asd-out/talk/predictions.csv", "overlay.gif"])
def test_unfit_outputs_are_refused(run, tmp_path, name):
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(UsageError):
        render(run, output=tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_flow_and_stored_captions_are_drawn_without_torch(run):
    write_captions(
        run, "any", [Caption(id, t, "waves", None) for id, t in (("a", 0.5), ("b", 1.5))]
    )
    code = "import sys, asdcli; asdcli.render(sys.argv[1], captions=True, flow=True)"
    check = "assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", f"{code}; {check}", run.folder], check=True)
    frames = frames_of(run.folder / "overlay.mp4")
    for index, captioned in ((5, [True, False]), (40, [False, True])):
        below = [frames[index].y[120:134, face[0] + 15 : face[2] - 15] for face in (LEFT, RIGHT)]
        assert [np.median(panel) < 100 for panel in below] == captioned
    assert frames[5].y[60:100, 114:128].min() > 225  # a still face's flow is white


def test_sparse_boxes_are_interpolated_and_gaps_stay_empty():
    sparse = track("a", LEFT, 0.9, [0, 0.2, 0.4, 0.6, 3, 3.2])
    sparse.faces[1] += 20
    cast = Figures([Person("P1", "P1", [sparse])], 25)
    assert cast.at(0.1)[0].face == pytest.approx(np.add(LEFT, 10))
    assert [len(cast.at(time)) for time in (0.7, 1.5, 2.997, 3.3, 3.5)] == [1, 0, 1, 1, 0]


def test_tags_stay_in_view_and_apart():
    faces = [(0, 0, 20, 20), (10, 4, 30, 24), (300, 160, 340, 200), (310, 150, 330, 170)]
    people = [Person(f"P{n}", "W" * 200, [track(str(n), f, 0.9)]) for n, f in enumerate(faces)]
    covered, canvas = [], Canvas(blank(), (320, 180))
    marks = Marks(canvas, 180, [Rect(*face) for face in faces], {})
    for figure in Figures(people, 25).at(0):
        before = canvas.planes[0].copy()
        marks.tag(figure, canvas.place(figure.face))
        covered.append(canvas.planes[1] != 128)
        canvas.erase(canvas.bounds)
        assert (canvas.planes[0] == before).all()
    assert np.ptp([mask.sum() for mask in covered]) < 0.05 * covered[0].sum()
    assert np.sum(covered, axis=0).max() == 1


def gates_feed(people):
    gates = np.array([0.4, 0.4, 0.2])
    return Feed(iter([Sample(p.tracks[0].id, 0, {}, {}, gates)] for p in people))


def test_in_a_crowd_every_face_stays_visible():
    """The lowest row is behind the strip, and there is no room for everyone's panels."""
    faces = [(x, y, x + 40, y + 40) for x in range(20, 600, 100) for y in (30, 130, 230, 314)]
    people = [Person(f"P{n}", f"P{n}", [track(str(n), f, 0.9)]) for n, f in enumerate(faces)]
    size = 640, 360
    strip = Strip(people, (0, 2), size)
    painter = Painter(size, Figures(people, 25), strip, gates_feed(people), Motion([]))
    y = painter.paint(blank(*size))[0]
    assert [f for f in faces if (y[f[1] : f[3], f[0] : f[2]] != GREY).any()] == []


def test_a_panel_takes_a_free_side_or_none():
    face, under = Rect(100, 20, 140, 60), Rect(100, 80, 140, 120)
    layout = Layout(Rect(0, 0, 220, 130), 130, 4, [face, under])
    found = [layout.panel(face, 70, 50, ("below", "right")) for _ in range(3)]
    assert found[:2] == [("right", (144, top, 214, top + 50)) for top in (20, 72)]
    assert found[2] is None


def test_a_face_that_fills_the_picture_keeps_its_panel_and_its_mouth():
    face = Rect(20, 10, 204, 214)
    _, spot = Layout(Rect(0, 0, 224, 224), 196, 4, [face]).panel(face, 100, 40, ("below", "right"))
    assert not spot.overlaps(mouth_of(face))


def test_a_panel_does_not_hop_back_when_a_neighbour_leaves():
    stays, leaves = track("a", LEFT, 0.9), track("b", (40, 130, 80, 170), 0.1, STEADY[:2])
    people = [Person("P1", "P1", [stays]), Person("P2", "P2", [leaves])]
    painter = Painter((320, 180), Figures(people, 25), feed=gates_feed(people[:1]))
    for time in (0, 0.2):
        assert np.median(painter.paint(blank(time=time))[0][54:86, 126:200]) < 60


def test_silent_people_do_not_fill_the_strip():
    people = [Person(f"P{n}", f"P{n}", [track(str(n), LEFT, 0.9 * (n > 8))]) for n in range(10)]
    assert Strip(people, (0, 2), (1280, 720)).turn_to(0, BT709) > 600


def test_the_strip_turns_pages_and_a_crowd_does_not_fill_the_picture():
    minute = np.arange(0, 60, 0.2)
    people = [Person(f"P{n}", f"P{n}", [track(str(n), LEFT, 0.9, minute)]) for n in range(40)]
    people.append(Person("late", "late", [track("late", LEFT, 1.0 * (minute > 30), minute + 60)]))
    strip, canvas = Strip(people, (0, 180), (640, 360)), Canvas(blank(640, 360), (640, 360))
    assert 0.7 * 360 <= strip.turn_to(10, BT709) < 300
    top = strip.turn_to(61, BT709)
    strip.draw(canvas, 61)
    lane = canvas.planes[0][top + 4]
    assert top > 320 and lane[100:300].max() < 60 and lane[380:620].min() > 140
    assert strip.turn_to(130, BT709) == 360


@pytest.mark.parametrize("name", ["José", "Ждан", "Ελένη", "مريم", "שרה", "田中 Tanaka"])
def test_names_are_drawn_in_their_own_letters(name):
    if not lettering.has_letters(name):
        pytest.skip(f"no installed font has the letters of {name}")
    letters = name.split()[0][-2:]
    shapes = {
        lettering.letter(name.replace(letters, c), 20).tobytes() for c in f"{letters}\U0010fffd"
    }
    assert len(shapes) == 3  # letters that a font lacks would all be the same box


def test_a_name_that_no_font_has_keeps_its_id():
    assert shown_name(Person("P2", "\U0010fffd", [])) == "P2 \U0010fffd"
    assert shown_name(Person("P2", "Ann", [])) == "Ann"


def test_flow_colour_gives_direction_and_stops_at_cuts():
    noise = np.random.default_rng(0).uniform(0, 255, (180, 320))
    texture = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2), None, 16, 235, 32, cv2.CV_8U)
    colours = []
    for shift, cuts in ((3, []), (-3, []), (3, [0.04])):
        motion = Motion(cuts)
        motion.advance(blank(y=texture))
        motion.advance(blank(time=0.04, y=np.roll(texture, shift, axis=1)))
        colours.append(np.median(motion.picture(np.array(LEFT, float))[..., :3], axis=(0, 1)))
    assert np.abs(np.array(colours) - [(255, 0, 0), (0, 255, 255), (255, 255, 255)]).max() < 40


def piece(id, times, maps):
    regions = {"face": np.tile(np.array(LEFT, float), (len(times), 1))}
    values = {"face_heatmap": np.broadcast_to(maps, (len(times), 4, 4))}
    return SimpleNamespace(track_id=id, times=np.array(times), values=values, regions=regions)


def test_maps_are_enlarged_as_the_paper_does():
    import torch

    small = np.random.default_rng(0).normal(size=(4, 4))
    paper = torch.nn.functional.interpolate(torch.tensor(small)[None, None], 112, mode="bicubic")
    assert enlarge(small, 112) == pytest.approx(paper[0, 0].numpy(), abs=1e-4)


def test_heat_lands_on_the_hot_part_of_its_region():
    hot = np.full((4, 4), -7.0)
    hot[3, 0] = -5
    canvas = Canvas(blank(), (320, 180))
    Heat().draw(canvas, next(steady([piece("a", [0], hot)])))
    rows, columns = np.nonzero(np.abs(canvas.planes[0].astype(int) - GREY) > 3)
    drawn = Rect(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    assert drawn.within(Rect(40, 80, 70, 110)) == drawn and drawn.width > 14


@pytest.mark.parametrize("value", [0.0, 3.0, np.nan])
def test_a_flat_or_empty_map_draws_nothing(value):
    canvas = Canvas(blank(), (320, 180))
    Heat().draw(canvas, next(steady([piece("a", [0], value)])))
    assert (canvas.planes[0] == GREY).all()


def test_a_stream_that_the_model_gates_down_is_fainter():
    maps = dict.fromkeys(("face", "body"), np.ones((4, 4)))
    sample = Sample("a", 0, maps, {}, importance=np.array([0.9, 0.6, 0.15]))
    face, body = (coloured(sample, stream)[..., 3].mean() for stream in maps)
    assert face > 150 and body == pytest.approx(face / 4, abs=1)


def test_heat_is_steady_and_faint_noise_is_not_blown_up():
    maps = np.random.default_rng(0).normal(0, 0.1, (50, 4, 4))
    maps[:25, 2, 2] += 1
    pieces = steady([piece("a", STEADY[:20], maps[:20]), piece("a", STEADY[20:], maps[20:])])
    shown = np.array([sample.maps["face"] for samples in pieces for sample in samples])
    assert (
        np.abs(np.diff(shown[:25], axis=0)).mean() < np.abs(np.diff(maps[:25], axis=0)).mean() / 3
    )
    assert shown[:25, 2, 2].min() > 0.8 and shown[38:42].max() < 0.6


def test_the_feed_matches_times_and_never_reads_far_ahead():
    pieces = iter([piece(id, s + STEADY[:25], 0) for s in range(500) for id in "ba"])
    feed = Feed(steady(pieces))
    assert [feed.at(id, 1.03).time for id in "ab"] == pytest.approx([1.04, 1.04])
    assert feed.at("absent", 1.1) is None
    assert feed.at("a", 2.5).track == "a"
    assert next(pieces).times[0] < 100


def test_heatmaps_change_faces_and_bodies_and_detect_nothing(sample_run):
    set_tracks(sample_run, [sample_run.tracks()[0].select(slice(0, 50))])
    (only,) = sample_run.tracks()
    plain = frames_of(render(sample_run, output=sample_run.folder / "plain.mp4"))
    heated = frames_of(render(sample_run, heatmaps=True))
    assert len(heated) == len(plain) == sample_run.manifest.frames

    def change(index, box):
        before, after = (frames[index].rgb(box, 64, 64) for frames in (plain, heated))
        return np.quantile(cv2.absdiff(before, after), 0.97)

    assert change(30, only.faces[30]) > 30
    assert change(30, np.array([600, 0, 960, 400])) < 15  # whose rows were removed
    assert change(100, only.faces[30]) < 15


def test_a_model_without_heatmaps_names_those_with(shared, asd, tmp_path):
    video = make_video(tmp_path / "a.mp4", STEADY[:5], flash=0.04)
    asd("detect", video, "--model", "lr-asd")
    message = asd("render", "--heatmaps", status=1).stderr
    assert "lr-asd, which has no heatmaps" in message and "--model bias or --model flow" in message
    assert not list(tmp_path.glob("asd-out/a/*.mp4"))
