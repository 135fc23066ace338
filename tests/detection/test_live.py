"""Live input: from a pipe, from a stream on loopback, and pushed from Python."""

import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from threading import Thread

import numpy as np
import pytest
from conftest import SAMPLE
from forms import Form, pictures_of, resave, sound_of

import asdcli
from asdcli import Answer, InputError, LiveSource, Missing, UsageError
from asdcli.detection.live import reading
from asdcli.runs.run import list_runs

PICTURES = list(pictures_of(SAMPLE, 480))
SOUND = sound_of(SAMPLE, 16000)
PATIENT = 5.0  # a latency at which a busy machine drops nothing


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    return resave(SAMPLE, tmp_path_factory.mktemp("stream") / "talk", Form(".ts"), 480, 6)


def pushed(pictures=PICTURES, paced=False):
    source = LiveSource()

    def push():
        for number, (at, picture) in enumerate(pictures):
            source.push_frame(picture, at)
            source.push_sound(SOUND[640 * number : 640 * (number + 1)], at)
            time.sleep(0.04 * paced)
        source.close()

    Thread(target=push, daemon=True).start()
    return source


def started(tmp_path, *arguments, stdin=subprocess.PIPE):
    command = [sys.executable, "-m", "asdcli", "live", "-", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=tmp_path, stdin=stdin, **pipes)


@pytest.mark.parametrize("latency", [1.0, 3.0])
def test_pushed_frames_are_answered_much_as_detection_answers_them(sample_run, latency):
    answers = list(asdcli.live(pushed(), latency=latency))
    assert [answer.time for answer in answers] == pytest.approx([at for at, _ in PICTURES])
    for id, track in zip(("P1", "P2"), sample_run.tracks(), strict=True):
        speaking = [any(p.speaking for p in answer.people if p.id == id) for answer in answers]
        assert (speaking == track.speaking).mean() > 0.85


def test_people_keep_their_ids_through_an_absence():
    pictures = [(at, picture * (not 2 < at < 4)) for at, picture in PICTURES[:150]]
    answers = list(asdcli.live(pushed(pictures), latency=2))
    ids = [[p.id for p in sorted(answers[n].people, key=lambda p: p.box)] for n in (30, 75, 140)]
    assert ids == [["P1", "P2"], [], ["P1", "P2"]]


def test_frames_are_dropped_and_named_when_the_reader_is_slow():
    events = []
    for event in asdcli.live(pushed(PICTURES[:200], paced=True)):
        time.sleep(3 * (len(events) == 5))
        events.append(event)
    lost = [event.span for event in events if isinstance(event, Missing)]
    answered = [event.time for event in events if isinstance(event, Answer)]
    assert lost
    assert not any(start <= at < end for at in answered for start, end in lost)
    assert len(answered) + sum(25 * (end - start) for start, end in lost) == pytest.approx(
        200, abs=2
    )


def test_a_pipe_gives_json_lines_and_leaves_an_ordinary_run(stream, tmp_path):
    with stream.open("rb") as file:
        process = started(tmp_path, "--out", "kept", "--latency", PATIENT, stdin=file)
        printed, errors = process.communicate()
    assert process.returncode == 0, errors
    lines = [json.loads(line) for line in printed.splitlines()]
    assert len(lines) == 150
    assert list(lines[25]) == ["time", "people"]
    first, second = lines[25]["people"]
    assert list(first) == ["id", "box", "score", "speaking"]
    assert (first["speaking"], second["speaking"]) == (True, False)
    assert 0 < first["box"][0] < first["box"][2] < 0.5
    (run,) = list_runs(tmp_path / "kept")
    assert run.manifest.frames == 150
    assert run.tracks()[0].speaking[25]
    assert asdcli.render(run).is_file()


def test_ctrl_c_leaves_a_run_while_the_pipe_is_still_open(stream, tmp_path):
    with started(tmp_path, "--out", "kept") as process:
        process.stdin.write(stream.read_bytes())
        process.stdin.flush()
        assert process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.wait(60)
        assert b"Traceback" not in process.stderr.read()
    (run,) = list_runs(tmp_path / "kept")
    assert len(run.tracks()) == 2


def test_a_closed_output_ends_it_quietly(stream, tmp_path):
    with stream.open("rb") as file, started(tmp_path, stdin=file) as process:
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


@contextmanager
def serving(*bodies):
    """A server on loopback that gives each connection the next body, and promises more."""
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            for body in bodies:
                with suppress(OSError), server.accept()[0] as connection:
                    connection.recv(65536)
                    connection.sendall(
                        b"HTTP/1.1 200 OK\r\nContent-Length: 99999999\r\n\r\n" + body
                    )
            server.close()

        Thread(target=serve, daemon=True).start()
        yield f"http://ada:hunter2@127.0.0.1:{server.getsockname()[1]}/talk.ts?key=hunter2"


def test_a_broken_stream_is_retried_and_its_password_kept_out(
    stream, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(reading, "_WAIT", 0.05)
    monkeypatch.delenv("http_proxy", raising=False)
    caplog.set_level("INFO", "asdcli")
    events = []
    with serving(*[stream.read_bytes()] * 2) as address, pytest.raises(InputError) as raised:
        events.extend(asdcli.live(address, latency=PATIENT, out=tmp_path))
    times = [event.time for event in events if isinstance(event, Answer)]
    assert len(times) > 280
    assert (np.diff(times) > 0).all()
    assert caplog.text.count("Trying again") == 3
    assert "127.0.0.1" in str(raised.value)
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"entity_id" in written
    assert b"hunter2" not in written + f"{raised.value}{caplog.text}".encode()


def test_a_stalled_stream_is_given_up(monkeypatch):
    monkeypatch.setattr(reading, "_TIMEOUT", 0.3)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(InputError, match="nothing came"),
    ):
        next(asdcli.live(f"tcp://127.0.0.1:{silent.getsockname()[1]}"))


@pytest.mark.parametrize("source", [str(SAMPLE), f"file://{SAMPLE}", "concat:a|b"])
def test_a_file_is_not_a_live_source(source):
    with pytest.raises(UsageError, match="asd detect"):
        next(asdcli.live(source))
