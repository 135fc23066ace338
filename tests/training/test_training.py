"""asd train, briefly. The checkpoints made here are thrown away."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import SAMPLE, SAMPLE_LABELS
from forms import pictures_of, save, sound_of
from safetensors.torch import load_file

import asdcli
from asdcli import InputError, ModelError, UsageError
from asdcli.formats.ava import concatenate, read_rows, write_rows
from asdcli.models.speaker import specs
from asdcli.models.store import bundled
from asdcli.training.augment import network_inputs
from asdcli.training.cache import record_layout
from asdcli.training.data import _held_out, prepare
from asdcli.training.examples import Batches
from asdcli.training.learner import Learner
from asdcli.training.loop import Watchers
from asdcli.training.options import TrainOptions
from asdcli.training.recipes import plan
from asdcli.training.validation import class_ratio

BRIEF = {"size": "compact", "epochs": 1}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Two labelled videos of a blob that flickers while a tone sounds. It is nobody."""
    folder, parts = tmp_path_factory.mktemp("data"), []
    for number, name in enumerate(("one", "two")):
        random = np.random.default_rng(number)
        speaking = (np.arange(150) // 25 + number) % 2
        pictures = np.tile(random.integers(60, 120, (1, 96, 96, 1), np.uint8), (150, 1, 1, 3))
        pictures[:, 50:64, 36:60] += (speaking * random.integers(0, 120, 150)).astype("u1")[
            :, None, None, None
        ]
        tone = 0.2 * np.sin(np.arange(96000) * 0.2) * speaking.repeat(640) + random.normal(
            0, 0.003, 96000
        )
        save(folder / name, zip(np.arange(150) / 25, pictures, strict=True), tone.astype("f4"))
        rows = read_rows(SAMPLE_LABELS)
        rows = rows.select(np.flatnonzero(rows.entity_ids == "sample:0")[:150])
        ids, boxes = np.full(150, name, object), np.tile([0.2, 0.15, 0.8, 0.8], (150, 1))
        parts.append(
            replace(rows, video_ids=ids, entity_ids=ids, boxes=boxes, labels=speaking.astype("i1"))
        )
    write_rows(folder / "labels.csv", concatenate(parts))
    return folder


def train(data, out, watchers=None, **options):
    defaults = {
        "gt": data / "labels.csv",
        "cache": data / "cache",
        "batch_frames": 200,
        "device": "cpu",
    }
    return asdcli.train(data, watchers, out=out, **defaults | options)


def prepared(*videos, note=print, **options):
    options = TrainOptions(device="cpu", **options)
    return prepare(videos, specs.LR_ASD, options, lambda *_: None, note)


def relabelled(data, folder, label):
    rows = read_rows(data / "labels.csv")
    write_rows(folder / "relabelled.csv", replace(rows, labels=np.full_like(rows.labels, label)))
    return folder / "relabelled.csv"


def unreached(*_):
    pytest.fail("a video was prepared")


def test_the_command_learns_from_labels_and_its_output_detects(asd, data, tmp_path):
    flags = ["--size", "compact", "--epochs", 25, "--batch-frames", 200, "--learning-rate", 0.002]
    asd("train", data, "--gt", data / "labels.csv", *flags)
    history = json.loads((tmp_path / "asd-train/history.json").read_text())
    assert history[-1]["loss"] < history[0]["loss"] / 2
    weights = tmp_path / "asd-train/best.safetensors"
    run = asdcli.detect(data / "two.mp4", weights=weights, boxes=data / "labels.csv", out=tmp_path)
    assert asdcli.evaluate(data / "labels.csv", run).ap > 0.95


def test_a_stopped_run_resumes_to_the_same_weights(data, tmp_path):
    def stop(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    options = {"weights": bundled("bias.safetensors"), "epochs": 4}
    train(data, tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path / "stopped", Watchers(training=stop), **options)
    notes = []
    train(data, tmp_path / "stopped", Watchers(note=notes.append), **options)
    assert notes == [
        "Holding out 1 of 2 videos to validate on: two.mp4",
        "Resuming after step 2 of 4.",
    ]
    whole, resumed = (
        torch.load(tmp_path / name / "state.pt")["network"] for name in ("whole", "stopped")
    )
    torch.testing.assert_close(whole, resumed, atol=0, rtol=0)
    start = load_file(options["weights"])["heads.fused.weight"]
    assert 0 < (whole["heads.fused.weight"] - start).abs().max() < 0.01
    with pytest.raises(UsageError, match=r"other data or settings \(--seed\)"):
        train(data, tmp_path / "stopped", Watchers(preparing=unreached), **options | {"seed": 1})


def test_a_finished_run_is_known_by_its_labels_and_needs_its_checkpoint(data, tmp_path):
    best, notes = train(data, tmp_path, **BRIEF), []
    with pytest.raises(UsageError, match="their labels"):
        train(data, tmp_path, gt=relabelled(data, tmp_path, 1), **BRIEF)
    state = torch.load(tmp_path / "state.pt")
    state["identity"], count = re.subn(r'-\w{8}"', '.records"', state["identity"])
    assert count == 2
    torch.save(state, tmp_path / "state.pt")  # as earlier releases wrote it
    train(data, tmp_path, Watchers(note=notes.append), **BRIEF)
    assert "finished already" in notes[-1]
    best.unlink()
    with pytest.raises(InputError, match=r"best\.safetensors is gone"):
        train(data, tmp_path, **BRIEF)


def test_corrected_labels_reach_the_cache(data, tmp_path):
    def labels(gt):
        pieces, _ = prepared(data, gt=gt, cache=data / "cache")
        return set(pieces[0].read(record_layout(specs.LR_ASD), 0, pieces[0].length)["label"])

    assert labels(data / "labels.csv") >= {0, 1}
    assert labels(relabelled(data, tmp_path, 0)) == {0}


@pytest.mark.parametrize("suffix", [".records", ".json"])
def test_a_cache_cut_short_is_made_again(data, tmp_path, suffix):
    pieces, _ = prepared(data, gt=data / "labels.csv", cache=tmp_path)
    file = pieces[0].file.with_suffix(suffix)
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2])
    prepared(data, gt=data / "labels.csv", cache=tmp_path)
    assert file.read_bytes() == whole


def test_an_unusable_video_never_leaves_nothing_to_validate_on(data, tmp_path):
    rows = read_rows(data / "labels.csv")
    ids = np.full(len(rows) // 2, "mute", object)
    mute = replace(rows.select(rows.video_ids == "one"), video_ids=ids, entity_ids=ids)
    write_rows(tmp_path / "labels.csv", concatenate([rows, mute]))
    save(tmp_path / "mute", pictures_of(SAMPLE, 96, 1), None)
    videos = [data / "one.mp4", data / "two.mp4", tmp_path / "mute.mp4"]
    for seed in range(6):
        notes, options = [], {"gt": tmp_path / "labels.csv", "cache": data / "cache", "seed": seed}
        assert all(prepared(*videos, note=notes.append, **options))
        assert notes[:-1] == [f"Left out: {videos[2]} has no audio stream."]


def test_labels_on_another_clock_are_pointed_out(data, tmp_path):
    rows, notes = read_rows(data / "labels.csv"), []
    write_rows(tmp_path / "late.csv", replace(rows, times=rows.times + 50))
    with pytest.raises(InputError, match="there are none"):
        prepared(data, note=notes.append, gt=tmp_path / "late.csv", cache=tmp_path)
    assert "its labels begin at 50 s" in notes[0]


@pytest.mark.parametrize(
    ("names", "patterns", "message"),
    [
        (["a"], None, r"a\.mp4 is the only one"),
        (["IMG_0001", "IMG_0002"], None, "one recording.*--hold-out"),
        (["a", "b"], "c.*", "matches none"),
        (["a", "b"], "*.mp4", "matches all"),
    ],
)
def test_a_hopeless_split_is_refused_before_preparing(tmp_path, names, patterns, message):
    (tmp_path / "held.txt").write_text(patterns or "")
    videos = [tmp_path / f"{name}.mp4" for name in names]
    videos[0].touch()
    with pytest.raises(InputError, match=message):
        prepared(*videos, note=unreached, hold_out=patterns and tmp_path / "held.txt")


def test_labels_that_cannot_be_used_are_counted(data, tmp_path):
    rows, notes = read_rows(data / "labels.csv"), []
    brief = (rows.video_ids == "one") & (rows.times >= 5.79)
    rows = replace(rows, entity_ids=np.where(brief, "brief", rows.entity_ids))
    write_rows(tmp_path / "labels.csv", rows)
    prepared(data, note=notes.append, gt=tmp_path / "labels.csv", cache=tmp_path)
    assert len(notes) == 2
    assert re.match(r"Left out: 0.20 s of the 6.00 s labelled in .*one\.mp4", notes[0])
    assert re.match(r"Holding out 1 of 2 videos to validate on: .*(one|two)\.mp4$", notes[1])


@pytest.mark.parametrize("seed", range(8))
def test_copies_and_clips_of_one_recording_stay_on_one_side(tmp_path, seed):
    contents = {"a": 1, "a copy": 1, "b_30.5-60.5": 2, "b_60.5-90.5": 3, "c": 4, "d_1": 3}
    videos = [tmp_path / f"{name}.mp4" for name in contents]
    for video in videos:
        video.write_text(str(contents[video.stem]))
    chosen = {video.stem for video in _held_out(videos, TrainOptions(seed=seed))}
    assert chosen in ({"a", "a copy"}, {"b_30.5-60.5", "b_60.5-90.5", "d_1"}, {"c"})
    (tmp_path / "held.txt").write_text("a.mp4")
    assert _held_out(videos, TrainOptions(hold_out=tmp_path / "held.txt")) == set(videos[:2])


def test_fine_tuning_begins_with_the_score_so_far(data, tmp_path):
    notes = []
    train(data, tmp_path, Watchers(note=notes.append), weights="bias", epochs=0.1)
    assert re.match(r"Before training: ap 0\.\d{3} ", notes[-1])


def test_divergence_does_not_replace_the_best_checkpoint(data, tmp_path, monkeypatch):
    def learn(self, step, batch, original=Learner.learn):
        loss = original(self, step, batch)
        if step == 2:
            next(self.network.parameters()).data.fill_(torch.nan)
        return loss

    monkeypatch.setattr(Learner, "learn", learn)
    with pytest.raises(ModelError, match="diverged"):
        train(data, tmp_path, **BRIEF | {"epochs": 2})
    assert all(t.isfinite().all() for t in load_file(tmp_path / "best.safetensors").values())


def test_after_running_out_of_memory_a_smaller_batch_may_use_the_folder(data, tmp_path):
    def overflow(*_):
        raise torch.OutOfMemoryError

    with pytest.raises(ModelError, match="--batch-frames"):
        train(data, tmp_path, Watchers(training=overflow), **BRIEF)
    assert train(data, tmp_path, batch_frames=100, **BRIEF).exists()


def test_the_history_is_json_when_a_figure_is_undefined(data, tmp_path):
    train(data, tmp_path, gt=relabelled(data, tmp_path, 0), **BRIEF)
    assert json.loads((tmp_path / "history.json").read_text())[0]["auc"] is None


@pytest.mark.parametrize(
    ("options", "encoders"),
    [
        ({"embedding": "independent"}, {"visual.face", "visual.flow", "audio.0"}),
        ({"inputs": ("flow",), "contrastive": False}, {"visual.flow"}),
        ({"inputs": "audio"}, {"audio.0"}),
    ],
)
def test_the_flow_papers_ablations_train(data, tmp_path, options, encoders):
    best = train(data, tmp_path, model="flow", epochs=0.1, batch_frames=60, **options)
    found = {".".join(key.split(".")[:2]) for key in load_file(best)}
    assert found & {"visual.face", "visual.flow", "visual.face_flow", "audio.0"} == encoders


def test_a_teacher_labels_unlabelled_video_and_staging_keeps_labels_true(tmp_path):
    for name, width in (("a", 480), ("b", 464)):
        save(tmp_path / name, pictures_of(SAMPLE, width, 7), sound_of(SAMPLE, 16000)[:112000])
    (tmp_path / "broken.mp4").touch()
    (tmp_path / "held-out.txt").write_text("b.*\n")
    options = TrainOptions(teacher="bias", out=tmp_path / "out", hold_out=tmp_path / "held-out.txt")
    network, recipe = plan(options)
    notes = []
    pieces, held_out = prepare([tmp_path], network.spec, options, lambda *_: None, notes.append)
    assert [piece.length for piece in pieces] == [piece.length for piece in held_out] == [175, 175]
    assert "broken.mp4 is empty" in notes[0]
    batches = [Batches(pieces, network.spec, recipe, 0)[number] for number in range(6)]
    frames = {
        key: torch.cat([b[key].flatten() for b in batches]) for key in ("own", "label", "lips")
    }
    assert frames["label"][~frames["own"]].max() == 0
    assert frames["lips"][~frames["own"]].max() > 0.9
    assert 0.1 < frames["label"].mean() < 0.5
    assert all(
        t.isfinite().all() for t in network_inputs(batches[0], network.spec, "robust").values()
    )


def test_augmentation_turns_flow_with_the_picture():
    ramp = torch.linspace(0, 255, 128).expand(16, 1, 128, 128)  # brighter to the right
    flow = torch.tensor([1.0, 0]).expand(16, 1, 64, 64, 2)
    batch = {
        "face": ramp,
        "flow": flow,
        "label": torch.zeros(16, 1),
        "sound": torch.zeros(16, 1, 800),
    }
    torch.manual_seed(0)
    inputs = network_inputs(batch, specs.FLOW, "paper")
    slope = (inputs["face"][:, 0, 64, 70] - inputs["face"][:, 0, 64, 58]).sign()
    assert set(slope.tolist()) == {-1, 1}
    assert torch.equal(slope, inputs["flow"][:, 0, 32, 32, 0].sign())


def test_the_class_ratio_is_equation_6():
    points = torch.tensor([[0.0], [2.0], [10.0], [14.0]])
    assert class_ratio(points, torch.tensor([True, True, False, False])) == pytest.approx(
        (1 + 2) / 11
    )


def test_bad_requests(data, tmp_path):
    with pytest.raises(InputError, match="were not given"):
        asdcli.train(data / "one.mp4", gt=data / "labels.csv", size="compact", out=tmp_path)
    with pytest.raises(InputError, match="mistyped does not exist"):
        prepared(tmp_path / "mistyped")
    with pytest.raises(UsageError, match="for --model flow"):
        train(data, tmp_path, inputs=("face",))
    with pytest.raises(UsageError, match="--size must be one of"):
        train(data, tmp_path, size="small")
    with pytest.raises(UsageError, match="--epochs"):
        train(data, tmp_path, epochs=np.inf)
    with pytest.raises(InputError, match="both video one"):
        prepared(data, Path(shutil.copy(data / "one.mp4", tmp_path)), gt=data / "labels.csv")


@pytest.mark.parametrize("name", ["best.safetensors", "history.json"])
def test_other_peoples_files_are_not_overwritten(data, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match="overwritten"):
        train(data, tmp_path, **BRIEF)


def test_the_captioner_refuses_flags_that_it_would_ignore(asd):
    done = asd("train", "captions.json", "--model", "captioner", "--weights", "mine", status=2)
    assert "--weights is not for" in done.stderr


def test_another_release_prepares_videos_again(data, tmp_path, monkeypatch):
    def files():
        pieces, _ = prepared(data, gt=data / "labels.csv", out=tmp_path)
        return {piece.file for piece in pieces}

    before = files()
    assert files() == before
    monkeypatch.setattr("asdcli.training.cache.VERSION", "99")
    assert not files() & before
