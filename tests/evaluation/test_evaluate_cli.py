import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from conftest import SAMPLE, SAMPLE_LABELS
from made_rows import LEFT, RIGHT, nudged, person, save, save_run

from asdcli.core.errors import InputError
from asdcli.evaluation import evaluate
from asdcli.formats.ava import read_rows

TIMES = np.arange(100) / 25
PEOPLE = person("a", TIMES, LEFT, TIMES < 2, 0.9), person("b", TIMES, RIGHT, 0, 0.1)


@pytest.fixture(autouse=True)
def _labels_and_run(tmp_path):
    save(tmp_path / "gt.csv", *PEOPLE)
    save_run(tmp_path / "asd-out" / "v", *map(nudged, PEOPLE))


def test_labels_alone_score_the_runs_without_torch(asd):
    done = asd("evaluate", "--gt", "gt.csv", "--json", PYTHONPROFILEIMPORTTIME="1")
    result = json.loads(done.stdout)
    assert (result["protocol"], result["ap"], result["detection_recall"]) == ("end-to-end", 0.5, 1)
    assert "End-to-end AP" in done.stderr
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "pyarrow" in imported
    assert not imported & {"torch", "pandas", "matplotlib"}


def test_predictions_side_by_side_with_a_plot(asd, tmp_path):
    name = "_[red]$^$.csv"
    save(tmp_path / name, *(replace(rows, scores=rows.labels) for rows in PEOPLE))
    done = asd("evaluate", "--gt", "gt.csv", "--pred", name, "--pred", "asd-out", "--plot", "c.svg")
    lines = [line.split() for line in done.stdout.splitlines()]
    assert [name, "asd-out"] in lines
    assert ["Official", "AP", "1.0000"] in lines
    assert ["End-to-end", "AP", "0.5000"] in lines
    assert "not comparable" in done.stderr
    assert "asd-out: end-to-end AP 0.5000" in (tmp_path / "c.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--pred", "none.csv"], 1, "no predictions at none.csv"),
        (["--videos", SAMPLE.parent], 1, "has none of the labelled videos (v)"),
        (["--model", "flow"], 2, "need --videos"),
        (["--plot", "gt.csv"], 2, "Cannot plot to gt.csv"),
        (["--frame-size", "720p"], 2, "as in 1280x720"),
    ],
)
def test_mistakes(asd, arguments, status, message):
    done = asd("evaluate", "--gt", "gt.csv", *arguments, status=status)
    assert message in done.stderr
    assert not done.stdout


def test_rttm_gives_the_diarization_error(asd, tmp_path):
    turns = [f"SPEAKER v 1 {start} 2 <NA> <NA> {who} <NA> <NA>\n" for start, who in ("0p", "2q")]
    (tmp_path / "turns.rttm").write_text("".join(turns))
    (tmp_path / "asd-out" / "v" / "voice.json").write_text("[[0, 2]]")
    result = json.loads(asd("evaluate", "--gt", "turns.rttm", "--json").stdout)
    assert result["der"] == pytest.approx(0.5, abs=0.01)
    assert result["missed"] == pytest.approx(1.5, abs=0.03)


def test_videos_are_scored_on_their_boxes_and_resumed(tmp_path):
    rows = read_rows(SAMPLE_LABELS)
    first = rows.times[rows.labels == 1].min()
    rows = rows.select(np.abs(rows.times - first) < 0.6)
    folder, out = tmp_path / "videos", tmp_path / "asd-out"
    folder.mkdir()
    shutil.copy(SAMPLE, folder / "-cut.mp4")
    (folder / "whole.mp4").write_text("not yet downloaded")
    cut = replace(rows, video_ids=np.full(len(rows), "-cut", object), times=rows.times + 900)
    gt = save(
        tmp_path / "gt.csv", cut, replace(rows, video_ids=np.full(len(rows), "whole", object))
    )

    with pytest.raises(InputError, match=r"(?s)1 of 2 videos.*whole\.mp4"):
        evaluate(gt, videos=folder, out=out, device="cpu")
    finished = out / "labelled-bias" / "-cut" / "run.json"
    before = finished.read_text()
    shutil.copy(SAMPLE, folder / "whole.mp4")
    result = evaluate(gt, videos=folder, out=out, device="cpu")

    assert finished.read_text() == before
    assert (result.protocol, result.figures["rows"]) == ("official", 2 * len(rows))
    scores = [read_rows(run / "predictions.csv").scores for run in finished.parents[1].glob("*/")]
    np.testing.assert_allclose(*scores, atol=0.02)


def test_videos_are_listed_worst_first_with_their_rows(asd, tmp_path):
    scores = {"good": TIMES < 2, "bad": TIMES >= 2, "fair": TIMES < 3}
    parts = [person("a", TIMES, LEFT, TIMES < 2, own, video) for video, own in scores.items()]
    save(tmp_path / "all.csv", *parts)
    done = asd("evaluate", "--gt", "all.csv", "--pred", "all.csv", "--pred", "all.csv")
    lines = [line.split() for line in done.stdout.splitlines()]
    assert [line for line in lines if line and line[0] in scores] == [
        [video, *["100", ap] * 2]
        for video, ap in (("bad", "0.5000"), ("fair", "0.6667"), ("good", "1.0000"))
    ]
