import os
import sys
from dataclasses import replace

import numpy as np
import pytest
from made_rows import CORNER, LEFT, RIGHT, nudged, person, save, save_run

from asdcli.core.errors import InputError, UsageError
from asdcli.core.files import fingerprint
from asdcli.evaluation import compare, evaluate

TIMES = np.arange(10) / 25
SPEAKER = person("a", TIMES, LEFT, speaking=1, score=0.9)
LISTENER = person("b", TIMES, RIGHT, score=0.1)


@pytest.fixture
def gt(tmp_path):
    return save(tmp_path / "gt.csv", SPEAKER, LISTENER)


@pytest.fixture
def pred(tmp_path):
    return lambda *parts: save(tmp_path / "pred.csv", *parts)


def sizes(result, kind):
    return {group: figures["rows"] for group, figures in result.breakdowns[kind].items()}


def test_inaudible_speech_is_negative_and_ids_belong_to_their_video(tmp_path, pred):
    rows = person("a", [0], speaking=1, score=0.5), person("a", [0], LEFT, 2, 0.9, video="w")
    result = evaluate(save(tmp_path / "gt.csv", *rows), pred(*rows))
    assert (result.protocol, result.ap) == ("official", 0.5)


@pytest.mark.parametrize(
    ("listener", "cause"),
    [
        (LISTENER.select(slice(1, None)), r"no prediction: 1 \(b at 0.0 s in v\)"),
        (person("b", [*TIMES, 7], RIGHT, score=0), r"no label: 1 \(b at 7.0 s in v\)"),
        (replace(LISTENER, times=TIMES + 0.001), r"no prediction: 10 .*no label: 10 \(b at 0.001"),
        (replace(LISTENER, boxes=LISTENER.boxes + 1e-8), r"boxes differ: 10 \(b at 0.0 s"),
    ],
)
def test_rows_that_do_not_join_are_named(gt, pred, listener, cause):
    with pytest.raises(InputError, match=rf"pred\.csv does not join.*{cause}"):
        evaluate(gt, pred(SPEAKER, listener))


def test_wrong_times_throughout_do_not_change_the_protocol(gt, pred):
    late = pred(*(replace(rows, times=TIMES + 0.001) for rows in (SPEAKER, LISTENER)))
    with pytest.raises(InputError, match="does not join"):
        evaluate(gt, late)
    assert evaluate(gt, late, protocol="end-to-end").ap == 1


@pytest.mark.parametrize(
    ("labels", "scores", "threshold", "recall"),
    [
        ([1, 0, 0, 0], [0.9] * 4, None, 0.25),  # decided labels, perhaps corrected by hand
        ([1] * 4, [0.1, 0.2, 0.5, 0.9], None, 0.5),
        ([1] * 4, [-1, 0.2, 0.5, 3], None, 0.75),
        ([1, 0, 0, 0], [0.9] * 4, 0.8, 1),
    ],
)
def test_decisions(tmp_path, pred, labels, scores, threshold, recall):
    gt = save(tmp_path / "gt.csv", person("a", range(4), speaking=1))
    result = evaluate(gt, pred(person("a", range(4), LEFT, labels, scores)), threshold=threshold)
    assert result.figures["recall"] == recall
    assert result.figures["auc"] is None


def test_labels_without_positives_get_a_message(tmp_path, pred):
    with pytest.raises(InputError, match=r"gt\.csv has no SPEAKING_AUDIBLE rows"):
        evaluate(save(tmp_path / "gt.csv", LISTENER), pred(LISTENER))


def test_detections_that_share_the_labels_ids_are_still_end_to_end(gt, pred):
    result = evaluate(gt, pred(nudged(SPEAKER), nudged(LISTENER)))
    assert (result.protocol, result.ap, result.figures["detection_recall"]) == ("end-to-end", 1, 1)


def test_missed_speakers_count_against_the_score(gt, pred):
    result = evaluate(gt, pred(nudged(SPEAKER.select(slice(6))), nudged(LISTENER)))
    expected = {"ap": 0.6, "recall": 0.6, "detection_recall": 0.8, "missed_speakers": 4}
    assert {name: result.figures[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("box", [CORNER, np.add(LEFT, 0.02)], ids=["nobody", "a second box"])
def test_false_people_count_against_the_score(gt, pred, box):
    ghost = person("c", TIMES, box, speaking=1, score=0.95)
    result = evaluate(gt, pred(ghost, nudged(SPEAKER), nudged(LISTENER)))
    assert (result.ap, result.figures["precision"], result.figures["false_faces"]) == (0.5, 0.5, 10)


def test_false_people_count_in_empty_frames_but_not_beyond_the_labels(tmp_path, pred):
    times = np.arange(120) / 30
    labelled = person("a", np.r_[times[30:40], times[70:80]].round(2), speaking=1)
    seen = nudged(person("x", times, speaking=1, score=0.9))
    result = evaluate(save(tmp_path / "gt.csv", labelled), pred(seen))
    assert sizes(result, "faces_in_frame") == {"0": 30, "1": 20}


@pytest.mark.parametrize("label_rate", [10, 23.976, 29.97, 60])
@pytest.mark.parametrize("rate", [12, 25, 29.97, 50])
def test_rounding_and_frame_rates_do_not_break_the_match(tmp_path, pred, label_rate, rate):
    labelled = (900 + np.arange(int(3 * label_rate)) / label_rate).round(2)
    gt = save(tmp_path / "gt.csv", person("a", labelled, LEFT, 1), person("b", labelled, RIGHT))
    times = 900 + np.arange(int(4 * rate)) / rate
    before, after = np.array_split(times, 2)  # a new track after a cut is no second person
    found = [person(id, part, LEFT, 1, 0.9) for id, part in (("x", before), ("y", after))]
    figures = evaluate(gt, pred(*found, person("z", times, RIGHT, 0, 0.1))).figures
    assert (figures["ap"], figures["missed_faces"], figures["false_faces"]) == (1, 0, 0)


def test_people_stamped_slightly_apart_share_a_frame(tmp_path, pred):
    gt = save(tmp_path / "gt.csv", SPEAKER, replace(LISTENER, times=TIMES + 0.01))
    result = evaluate(gt, pred(nudged(SPEAKER), nudged(LISTENER)))
    assert sizes(result, "faces_in_frame") == {"2": 20}


def test_equal_overlaps_do_not_depend_on_row_order(gt, pred):
    twins = [person(id, TIMES, LEFT, 1, score) for id, score in (("x", 0.2), ("y", 0.8))]
    assert evaluate(gt, pred(*twins)).ap == evaluate(gt, pred(*twins[::-1])).ap == 1


def test_the_least_overlap_can_be_set(gt, pred):
    loose = pred(person("x", TIMES, (0.1, 0.2, 0.3, 0.36), 1, 0.9))  # IoU 0.4
    assert (evaluate(gt, loose).ap, evaluate(gt, loose, iou=0.3).ap) == (0, 1)


def test_a_run_that_found_nobody_scores_zero(gt, tmp_path):
    figures = evaluate(gt, save_run(tmp_path / "v")).figures
    assert (figures["ap"], figures["missed_faces"], figures["precision"]) == (0, 20, None)


def test_a_folder_gives_the_latest_run_of_each_labelled_video(tmp_path):
    gt = save(tmp_path / "gt.csv", SPEAKER, LISTENER, person("a", TIMES, video="absent"))
    out = tmp_path / "asd-out"
    save_run(out / "a", SPEAKER, LISTENER, given=True, created="2026-02-01")
    save_run(out / "b", nudged(LISTENER))
    save_run(out / "c", person("a", TIMES, score=0.5, video="unlabelled"))
    result = evaluate(gt, out=out)
    assert (result.protocol, result.ap, result.figures["rows"]) == ("official", 1, 20)
    assert (result.figures["videos"], result.figures["labelled_videos"]) == (1, 2)
    assert "Only 1 of 2 labelled videos are scored: there is no run of absent." in result.notes
    with pytest.raises(InputError, match="it has unlabelled, and the labels name absent, v"):
        evaluate(gt, out / "c")


@pytest.mark.parametrize("given", [True, False])
def test_labels_beyond_start_and_end_are_left_out(gt, tmp_path, given):
    part = [rows.select(slice(2, 5)) for rows in (SPEAKER, LISTENER)]
    result = evaluate(gt, save_run(tmp_path / "v", *part, given=given, start=0.08, end=0.2))
    assert (result.ap, result.figures["rows"]) == (1, 6)
    assert any("Left out 14 labelled rows" in note for note in result.notes)


def test_a_run_outside_the_labels_says_so(gt, tmp_path):
    with pytest.raises(InputError, match="No label lies within the --start and --end"):
        evaluate(gt, save_run(tmp_path / "v", start=5))


def test_runs_of_different_parts_are_not_comparable(gt, tmp_path):
    runs = [save_run(tmp_path / str(end), nudged(SPEAKER), end=end) for end in (None, 9, 0.2)]
    whole, same, part = compare(gt, runs)
    assert same.is_comparable(whole) and not part.is_comparable(whole)


def test_a_corrected_run_is_labels_and_a_video_names_its_run(tmp_path):
    (video := tmp_path / "v.mp4").write_bytes(b"only its fingerprint is read")
    corrected = save_run(tmp_path / "corrected", SPEAKER, LISTENER)
    save(corrected.folder / "bodies.csv", SPEAKER, LISTENER)
    run = save_run(tmp_path / "out" / "v", nudged(SPEAKER), fingerprint=fingerprint(video))
    result = evaluate(corrected.folder, video, out=tmp_path / "out")
    assert (result.name, result.figures["missed_faces"]) == (str(run.folder), 10)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_can_be_plotted(gt, tmp_path):
    pred = save(tmp_path / os.fsdecode(b"caf\xe9.csv"), SPEAKER, LISTENER)
    evaluate(gt, pred, plot=tmp_path / "curves.svg")
    assert "caf\ufffd.csv: official AP 1" in (tmp_path / "curves.svg").read_text(encoding="utf-8")


def test_detections_in_a_cut_ava_film_meet_its_labels(tmp_path):
    gt = save(tmp_path / "gt.csv", replace(SPEAKER, times=TIMES + 900))
    assert evaluate(gt, save_run(tmp_path / "cut", nudged(SPEAKER))).ap == 1
    assert evaluate(gt, save_run(tmp_path / "film", nudged(SPEAKER), span=(0, 5000))).ap == 0


def test_breakdowns_of_a_run(tmp_path):
    times = np.arange(4.0)
    small = person("a", times, (0.26, 0.2, 0.3, 0.3), 1, 0.4)  # exactly 40 pixels wide
    large = person("b", times[:2], RIGHT, [0, 1], [0.9, 0.8])
    run = save_run(tmp_path / "v", small, large, given=True)
    save(run.folder / "bodies.csv", person("a", times, (0.2, 0.2, 0.4, 0.9)), large)
    (run.folder / "poses.csv").write_text("entity_id,frame_timestamp,yaw\na,1.2,70\na,0.1,5\n")
    gt = save(tmp_path / "gt.csv", small, large)
    result = evaluate(gt, run.folder / "predictions.csv")
    assert sizes(result, "face_width") == {"40-80": 4, "120+": 2}
    assert [group["ap"] for group in result.breakdowns["face_width"].values()] == [1, 0.5]
    assert sizes(result, "orientation") == {"0-20": 1, "60+": 2, "unknown": 3}
    assert sizes(result, "faces_in_frame") == {"1": 2, "2": 4}
    assert sizes(result, "head_to_body") == {"0-0.22": 4, "0.58+": 2}

    bodies = save(tmp_path / "bodies.csv", person("b", times[:2], (0.6, 0.2, 1, 0.6)))
    labelled = evaluate(gt, run, body_boxes=bodies)
    assert sizes(labelled, "head_to_body") == {"0.46-0.58": 2, "unknown": 4}


def test_wasd_categories(tmp_path, pred):
    videos = {"-a_b_10-40": [0.9, 0.1], "both_0-30": [0.7, 0.8], "c_5-35": [0.6, 0.2]}
    rows = [person("p", [0, 1], LEFT, [1, 0], scores, id) for id, scores in videos.items()]
    division = tmp_path / "dataset_division.txt"
    division.write_text("# Interview\n-a_b\n# Debate\nboth\n# React\nboth\n\n# Police\nc  \n")
    gt = save(tmp_path / "gt.csv", *rows)
    result = evaluate(gt, pred(*rows), categories=division)
    found = {name: figures["ap"] for name, figures in result.breakdowns["category"].items()}
    expected = {"OC": 1, "SI": 0.5, "HVN": 0.5, "SS": 1, "Easy": 5 / 6, "Hard": 2 / 3}
    assert found == pytest.approx(expected)
    assert result.figures["rows"] == 6
    division.write_text("# OC\n-a_b\n# SI\nboth\n# HVN\nboth\n# SS\nc\n")  # as its users have it
    assert evaluate(gt, pred(*rows), categories=division).breakdowns == result.breakdowns
    with pytest.raises(InputError, match=r"gt\.csv, line 1: expected one of # Interview"):
        evaluate(gt, pred(*rows), categories=gt)


def test_intervals_resample_whole_videos(gt, tmp_path, pred):
    speaking = np.arange(200) % 2
    right = person("a", range(200), LEFT, speaking, speaking, "right")
    wrong = person("a", range(200), LEFT, speaking, 1 - speaking, "wrong")
    both = save(tmp_path / "both.csv", right, wrong)
    # Resampled rows would give a narrow interval about 0.5.
    first, second = compare(both, [both, both], intervals=True, threshold=0.5)
    assert first.intervals["ap"] == (0.5, 1)
    assert first.intervals["auc"] == first.intervals["f1"] == (0, 1)
    assert second.intervals["ap_gain"] == (0, 0)
    alone = evaluate(gt, gt, intervals=True)
    assert not alone.intervals
    assert any("only one" in note for note in alone.notes)


def test_columbia(tmp_path):
    folder = tmp_path / "col_labels" / "fusion"
    folder.mkdir(parents=True)
    for name, x, speaking in (("bell", 0, "1100"), ("sick", 200, "1111"), ("abbas", 400, "1111")):
        lines = (f"{30 * n}\t{x}\t50\t100\t{label}\n" for n, label in enumerate(speaking))
        (folder / f"{name}.txt").write_text("".join(lines))
    times = np.arange(100) / 25
    run = save_run(
        tmp_path / "col",
        # Wholly inside Bell's box, though the IoU is only 0.04; it beats one mostly inside.
        person("x", times, (0.02, 0.24, 0.06, 0.32), times < 2.5, 0.5),
        person("w", times, (0.05, 0.2, 0.25, 0.6), 0, 0.6),
        person("y", times[:40], (0.4, 0.2, 0.6, 0.6), 1, 0.9),
        person("z", times, (0.52, 0.2, 0.72, 0.6), 1, 0.9),  # only 40% inside Sick's
    )
    result = evaluate(folder.parent, run)
    found = {name: figures["f1"] for name, figures in result.breakdowns["speaker"].items()}
    assert found == pytest.approx({"abbas": 0, "bell": 0.8, "sick": 2 / 3})
    assert result.figures["f1"] == pytest.approx((0.8 + 2 / 3) / 2)

    loose = save(tmp_path / "col.csv", run.rows())
    assert evaluate(folder, loose, frame_size=(1000, 500)).figures == result.figures
    with pytest.raises(UsageError, match="--frame-size"):
        evaluate(folder, loose)
