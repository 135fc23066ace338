import shutil
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from conftest import SAMPLE
from staging import STEADY, make_run, make_video, set_tracks, track

from asdcli import UsageError
from asdcli.captions.store import Caption, write_captions
from asdcli.media.video import probe, read_frames
from asdcli.outputs.report import explaining, shapes
from asdcli.outputs.report.explaining import explain
from asdcli.outputs.report.findings import gather
from asdcli.people import Person
from asdcli.turns.doubts import find_doubts

FACE = (40, 50, 100, 110)
MARKUP = '</script><img src=x onerror="document.title=1">{{ 7*7 }}&amp;'


@contextmanager
def opened(browser, path):
    """The page with its video ready. It must raise no error and load nothing from elsewhere."""
    page, faults = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True), []
    own = ("blob:", "data:", path.with_suffix("").as_uri())
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
    page.goto(path.as_uri())
    settled_time(page)
    yield page
    page.close()
    assert not faults


def settled_time(page):
    return page.evaluate(
        """() => new Promise((done, fail) => setInterval(() => {
            const video = document.querySelector("video");
            if (video.error || performance.now() > 60000) fail(new Error("no video"));
            if (video.readyState >= 2 && !video.seeking) done(video.currentTime);
        }, 10))"""
    )


def click_lane(page, selector, share):
    lane = page.locator(selector).first
    lane.click(position={"x": share * lane.bounding_box()["width"], "y": 5})
    return settled_time(page)


def test_the_page_stands_alone_and_seeks(sample_run, asd, browser, tmp_path):
    assert asd("explain").stdout.strip() == "asd-out/sample/report.html"
    alone = (sample_run.folder / "report.html").rename(tmp_path / "elsewhere.html")
    duration = sample_run.manifest.span[1]
    shutil.rmtree(sample_run.folder)
    with opened(browser, alone) as page:
        assert page.locator("#timeline .lane").count() == 2
        assert click_lane(page, "#timeline .lane", 0.75) == pytest.approx(0.75 * duration, abs=0.04)
        page.keyboard.press("ArrowLeft")
        assert settled_time(page) == pytest.approx(0.75 * duration - 1, abs=0.04)
        card = page.locator("article").first
        tile = card.locator(".strip button").nth(2)
        tile.click()
        assert settled_time(page) == pytest.approx(
            float(tile.locator("time").inner_text()[2:]), abs=0.06
        )
        assert card.locator(".strip img").count() == 24
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
        gates = card.locator(".importance .number").all_inner_texts()
        assert len(gates) == 3 and all(0 < float(gate) < 1 for gate in gates)
        assert card.locator(".decisions tr + tr td:first-child").all_inner_texts() == [
            *("all streams", "without audio", "without face", "without body")
        ]


@pytest.fixture
def unexplained(monkeypatch):
    """For staged runs, whose model never ran: treat it as one that offers no explanations."""
    monkeypatch.setattr(
        "asdcli.detection.inspector.Inspector", lambda *_: SimpleNamespace(offers=(), caveat=None)
    )


def test_names_file_names_and_captions_stay_text(tmp_path, browser, unexplained):
    name = "<b onmouseover=x> \"&amp;' #1.mp4"
    run = make_run(make_video(tmp_path / name), tmp_path / "run", [])
    set_tracks(run, [track(MARKUP, FACE, 0.6)], [MARKUP])
    write_captions(run, "any", [Caption(MARKUP, 1, MARKUP, "other")])
    with opened(browser, explain(run)) as page:
        assert page.title().startswith(name) and page.inner_text("h1") == name
        for selector in (".who bdi", ".person h2", "h3 bdi", "#doubts bdi", ".captions td + td"):
            assert page.inner_text(selector) == MARKUP
        assert page.locator("b, [onerror]").count() == 0
        assert "lr-asd has no heatmaps" in page.inner_text("header")
        assert "--model bias" in page.inner_text("header")
        assert page.locator("article .strip, article h4").count() == 0


def test_a_long_part_has_its_preview_beside_it(tmp_path, browser, unexplained, monkeypatch):
    monkeypatch.setattr(explaining, "EMBEDDED", 1)
    scores = np.where(STEADY[20:] < 1.4, 0.9, 0.5)
    tracks = [track("a", FACE, scores, STEADY[20:])]
    run = make_run(make_video(tmp_path / "a.mkv"), tmp_path / "run", tracks, start=0.8)
    with opened(browser, explain(run, output=tmp_path / "a #1?.html")) as page:
        assert (tmp_path / "a #1?.preview.mp4").exists()
        assert click_lane(page, ".lane", 0.25) == pytest.approx(0.3, abs=0.01)
        page.get_by_text("0:01.4–0:02.0").click()  # noqa: RUF001
        assert settled_time(page) == pytest.approx(0.6, abs=0.01)


def test_an_empty_run_has_a_page_and_no_input_is_replaced(tmp_path, unexplained):
    run = make_run(make_video(tmp_path / "a.mp4", sound=False), tmp_path / "run", [])
    assert "No one was found" in explain(run).read_text("utf-8")
    with pytest.raises(UsageError, match="is an input"):
        explain(run, output=tmp_path / "a.mp4")


def changed(run, **fields):
    return replace(run, manifest=replace(run.manifest, **fields))


def test_a_doubt_names_its_rows_as_the_csv_has_them(tmp_path, unexplained):
    scores = np.where(STEADY < 1, 0.9, 0.5)
    tracks = [track("talk:7", FACE, scores, STEADY + 900)]
    run = make_run(make_video(tmp_path / "a.mp4"), tmp_path / "run", tracks)
    page = explain(changed(run, clock_offset=900.0)).read_text("utf-8")
    doubts = page.partition('id="doubts"')[2].partition("</section>")[0]
    assert "talk:7" in doubts and "901.00–902.00 s" in doubts  # noqa: RUF001


def test_a_dubbed_video_is_a_warning_until_sync_is_ignored(tmp_path, unexplained):
    run = changed(make_run(make_video(tmp_path / "a.mp4"), tmp_path / "run", []), looks_dubbed=True)
    assert "detect again with <code>--ignore-sync" in explain(run).read_text("utf-8")
    run = changed(run, options=run.manifest.options | {"ignore_sync": True})
    assert "looks dubbed" not in explain(run).read_text("utf-8")


def test_a_run_without_audio_claims_none_and_reports_progress(sample_run):
    set_tracks(sample_run, [sample_run.tracks()[0].select(slice(0, 25))])
    options, steps = sample_run.manifest.options | {"no_audio": True}, []
    run = changed(sample_run, options=options, span=(0, 1), frames=25)
    page = explain(run, progress=lambda *step: steps.append(step)).read_text("utf-8")
    assert "--no-audio" in page and "without face" in page
    assert "without audio" not in page and "all streams" not in page
    assert steps == sorted(steps) and steps[-1] == (25, 25)


def test_doubts_are_lingering_uncorrected_scores():
    scores = np.repeat([0.1, 0.5, 0.9, 0.6, 0.95], [5, 2, 13, 20, 10])
    unsure = track("a", FACE, scores)
    (doubt,) = find_doubts([Person("P1", "P1", [unsure])])
    assert doubt[2:] == pytest.approx((0.8, 1.6, 0.6))
    assert not find_doubts([Person("P1", "P1", [replace(unsure, speaking=scores > 0.7)])])


def test_findings_span_pieces():
    def piece(rows, gates):
        curves = {"score": STEADY < 1, "without_audio": STEADY < 1.6, "without_face": STEADY > 9}
        values = {name: 0.1 + 0.8 * curve[rows] for name, curve in curves.items()}
        values["importance"] = np.tile(gates, (len(STEADY[rows]), 1))
        return SimpleNamespace(track_id="a", times=STEADY[rows], values=values, regions={})

    pieces = [piece(slice(0, 10), [1, 0, 0.5]), piece(slice(10, 50), [0, 0.5, 0.5])]
    found = gather([Person("P1", "P1", [track("a", FACE, 0.9)])], pieces)["a"]
    assert found.importance() == pytest.approx({"audio": 0.2, "face": 0.4, "body": 0.5})
    assert [(d.without, d.speaking.tolist(), d.changed) for d in found.decisions(0.5)] == [
        (None, [[0, 1]], 0),
        ("audio", [[0, 1.6]], 0.3),
        ("face", [], 0.5),
    ]


def test_a_curve_breaks_at_gaps_and_stays_small_for_hours():
    times = np.delete(np.arange(0, 7200, 0.04), slice(1000, 2000))
    path = shapes.curve(Person("P1", "P1", [track("a", FACE, 0.75, times)]), (0, 7200))
    assert path.startswith("M0.00 100 0.00 25 ") and "H40.00V100zM80.00 100" in path
    assert len(path) < 100_000


def test_stills_show_evidence_on_the_speaker_alone(sample_run, tmp_path):
    folder = explain(sample_run, stills=tmp_path / "figures")
    assert len(list(folder.iterdir())) == 6
    arrays = np.load(min(folder.glob("*.npz")))
    speaking = [bool(arrays[f"sample:{n}/score"] > 0.5) for n in range(2)]
    assert sum(speaking) == 1
    (frame,) = read_frames(probe(SAMPLE), arrays["time"] - 0.01, arrays["time"] + 0.01)
    clean = frame.whole_rgb(960, 540)[..., ::-1].astype(int)

    def coloured(kind):
        changed = np.abs(cv2.imread(min(folder.glob(f"*-{kind}.png"))) - clean).max(2) > 25
        return [bool(half.sum() > 200) for half in np.split(changed, 2, axis=1)]

    assert (coloured("evidence"), coloured("se")) == (speaking, [True, True])


def test_keys_play_turns_and_a_narrow_page_fits(tmp_path, browser, unexplained):
    scores = np.where((STEADY >= 0.8) & (STEADY < 1.4), 0.9, 0.1)
    run = make_run(make_video(tmp_path / "a.mp4"), tmp_path / "run", [track("a", FACE, scores)])
    with opened(browser, explain(run)) as page:
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        top = {name: page.locator(name).bounding_box()["y"] for name in ("#doubts", ".person")}
        assert top["#doubts"] < top[".person"]
        page.keyboard.press("n")
        assert settled_time(page) == pytest.approx(0.8, abs=0.01)
        page.keyboard.press(" ")
        page.locator("video").evaluate("v => v.paused || new Promise((done) => (v.onpause = done))")
        assert settled_time(page) == pytest.approx(1.4, abs=0.01)
