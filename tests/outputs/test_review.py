"""The review page, in a real browser and against the real server."""

import csv
import http.client
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
from conftest import SAMPLE
from made_runs import make_ramps, make_run, track

import asdcli
from asdcli.turns.changing import change_people

MARKUP = '</script><img src=x onerror="document.title=1">&amp;'
LEFT, RIGHT = (175, 89, 309, 260), (650, 100, 790, 270)


@pytest.fixture
def run(tmp_path):
    tracks = [
        track(0, (0, 6), [(1, 3)], LEFT),
        track(1, (0, 12), [(4, 6)], RIGHT),
        track(2, (6, 12), [(7, 9)], LEFT),
    ]
    tracks[1].scores[250:275] = 0.4
    return make_run(tmp_path, SAMPLE, tracks, [[0], [1], [2]], span=(0, 12))


@contextmanager
def served(run):
    command = [sys.executable, "-m", "asdcli", "review", run.folder, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGINT)
            server.wait(20)


class Page:
    """It must raise no error and load nothing from elsewhere."""

    def __init__(self, browser, address, width=1300):
        self.page, self.faults = browser.new_page(viewport={"width": width, "height": 800}), []
        self.page.on("pageerror", lambda error: self.faults.append(error))
        own = (address, "blob:", "data:")
        self.page.on("request", lambda r: r.url.startswith(own) or self.faults.append(r.url))
        self.page.goto(address)
        self.page.get_by_text("Ready").wait_for()
        self.settle()

    def close(self):
        self.page.close()
        assert not self.faults

    def settle(self):
        """Wait for every action so far, or for its question, and for the video."""
        self.page.evaluate(
            """() => new Promise((done, fail) => {
                let idle = false;
                queue.then(() => (idle = true));
                const began = performance.now();
                const timer = setInterval(() => {
                    const ready = player.video.readyState >= 2 && player.wanted === null;
                    if (performance.now() > began + 30000) fail(new Error("it never settled"));
                    if (!ready || !(idle || document.querySelector("dialog[open]"))) return;
                    clearInterval(timer);
                    requestAnimationFrame(done);
                }, 10);
            })"""
        )

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def answer(self, key, text):
        self.press(key)
        self.page.keyboard.type(text)
        self.press("Enter")
        self.settle()

    def place(self, lane, time):
        box = self.page.locator(".row canvas").nth(lane).bounding_box()
        return box["x"] + box["width"] * time / 12, box["y"] + 12

    def click(self, lane, time):
        self.page.mouse.click(*self.place(lane, time))
        self.settle()

    def drag(self, lane, start, end):
        self.page.mouse.move(*self.place(lane, start))
        self.page.mouse.down()
        self.page.mouse.move(*self.place(lane, end), steps=3)
        self.page.mouse.up()
        self.settle()

    def names(self):
        return self.page.locator(".row bdi").all_inner_texts()


def exported(run):
    with asdcli.export(run.folder).open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    return [(r["name"], round(float(r["start"]), 1), round(float(r["end"]), 1)) for r in rows]


def test_each_correction_of_a_turn_outlives_the_server(run, browser):
    with served(run) as address, closing(Page(browser, address)) as page:
        page.drag(0, 3, 3.5)  # an edge
        page.drag(0, 10, 11)  # a new turn
        page.click(0, 2)
        page.press("s")
        page.click(1, 5)
        page.answer("r", "P3")
        page.click(2, 8)
        page.press("x", "z", "y", "z")
        page.press("ArrowLeft", "ArrowRight", "i")
    wanted = [("P1", 1, 2), ("P1", 2, 3.5), ("P3", 4, 6), ("P3", 8, 9), ("P1", 10, 11)]
    assert exported(run) == wanted
    with served(run) as address, closing(Page(browser, address)) as page:
        page.press("n", "x")
    assert exported(run) == wanted[1:]


def test_people_and_doubts_by_keyboard_alone(run, browser):
    with served(run) as address, closing(Page(browser, address)) as page:
        page.answer("e", MARKUP)
        page.answer("m", "P3")
        assert page.names() == [MARKUP, "P2", "off-screen"]
        assert page.page.locator("img").count() == 0
        assert exported(run) == [(MARKUP, 1, 3), ("P2", 4, 6), (MARKUP, 7, 9)]
        page.press("n", "n", "n", "t")
        assert exported(run)[-1] == ("P3", 7, 9)
        page.answer("w", "Narrator")
        page.press("a", "d")
        assert page.page.evaluate("player.time") == pytest.approx(10, abs=0.05)
        page.press("c")
    with served(run) as address, closing(Page(browser, address)) as page:
        page.press("d")
        assert "No later doubts" in page.page.inner_text("#status")
    assert ("Narrator", 7, 8) in exported(run)


def test_newer_work_is_not_overwritten(run, browser):
    with served(run) as address, closing(Page(browser, address)) as page:
        change_people(run, names={"P1": "Ada"})
        page.answer("e", "Bo")
        assert "Not saved" in page.page.inner_text("#status")
        assert page.names()[0] == exported(run)[0][0] == "Ada"


def test_a_narrow_window_and_a_source_that_browsers_cannot_play(tmp_path, browser):
    video = make_ramps(tmp_path / "ramps.mov")
    run = make_run(tmp_path, video, [track(0, (0, 12), [(5, 5.4)])], span=(0, 12))
    with served(run) as address, closing(Page(browser, address, 390)) as page:
        assert page.page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.page.locator("video").get_attribute("src").startswith("blob:")
        page.press("n", " ")
        page.page.locator("video").evaluate(
            "video => video.paused || new Promise((done) => (video.onpause = done))"
        )
        assert page.page.evaluate("player.time") == pytest.approx(5.4, abs=0.01)
        page.page.get_by_role("button", name="Delete turn").click()
        page.settle()
    assert exported(run) == []


def test_the_server_answers_only_its_own_page(run):
    with served(run) as address:
        _, host, secret, *_ = urlsplit(address)

        def status(method, path, **headers):
            with closing(http.client.HTTPConnection(host)) as connection:
                connection.request(method, path, "{}" if method == "POST" else None, headers)
                return connection.getresponse().status

        assert host.startswith("127.0.0.1:")
        assert status("GET", f"{secret}state") == 200
        assert status("GET", "/") == status("GET", "/state") == status("GET", "/x/state") == 403
        assert status("GET", f"{secret}state", Host="example.com") == 403
        assert status("POST", f"{secret}change", Origin="http://example.com") == 403
        assert status("POST", f"{secret}change") == 403
        assert status("POST", f"{secret}change", Origin=f"http://{host}") == 409
        assert status("GET", f"{secret}run.json") == status("GET", f"{secret}../run.json") == 404
