import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import SAMPLE
from PIL import Image
from staging import make_run, make_video, set_tracks, track

from asdcli import InputError, ModelError, UsageError, render
from asdcli.captions import Captioner, build_coco, evaluate_captioner, finetune
from asdcli.captions.coco import read_coco
from asdcli.captions.store import Caption, read_captions, write_captions
from asdcli.captions.wording import ACTIONS, action_of, main_and_other, neutral
from asdcli.media.video import probe, read_frames
from asdcli.outputs.exports import export
from asdcli.runs.outputs import is_edited

FACES = (180, 90, 310, 260), (640, 100, 810, 300)
TIMES = np.arange(75) / 25
SAID = "A woman is talking.", "A woman has her arms crossed."
NEUTRAL = "A person is talking.", "A person has their arms crossed."


@pytest.mark.parametrize(
    "guess, expected",
    [
        ("A man is touching his face.", "A person is touching their face."),
        ("Woman with a phone next to her", "Person with a phone next to them"),
        ("two men and a little girl  in her\nroom", "two people and a little person in their room"),
        ("a female tennis player and a male smiling", "a tennis player and a person smiling"),
        ("A female athlete and a male umpire", "An athlete and an umpire"),
        ("two sisters and a grandmother", "two people and a person"),
        ("a businessman as he waves", "a person as the person waves"),
        ("the manager shelves this human's mango", "the manager shelves this human's mango"),
    ],
)
def test_captions_guess_no_gender(guess, expected):
    assert neutral(guess) == expected


def test_every_template_names_its_own_action():
    assert len(ACTIONS) == 14
    for number, action in enumerate(ACTIONS, 1):
        assert {action_of(f"A person {text}.") for text in action.captions} == {number}, action


def test_the_other_caption_is_the_first_with_another_action():
    beams = ["A man is talking", "A woman is speaking", "A man is waving", "A man is relaxed"]
    assert main_and_other(beams) == ("A person is talking", "A person is waving")
    assert main_and_other(beams[:2])[1] is None
    beams = ["a man wearing a tie", "a man wearing a red tie", "a man sitting at a desk"]
    assert main_and_other(beams)[1] == "a person sitting at a desk"


def test_coco_is_built_from_a_spreadsheets_table(tmp_path):
    for name in ("é 1.png", "2.png"):
        Image.new("RGB", (30, 40)).save(tmp_path / name)
    table = tmp_path / "actions.csv"
    table.write_text('Image;Actions\né 1.png;"7;crossed arms"\n2.png;9 12\né 1.png;7\n', "cp1252")
    coco = build_coco(table, tmp_path / "sub" / "coco.json")
    found = {file.name: list(map(action_of, texts)) for file, texts in read_coco(coco).items()}
    assert found == {"é 1.png": [7] * 3 + [10] * 3, "2.png": [9] * 3 + [12] * 3}
    assert json.loads(coco.read_text())["images"][0]["height"] == 40
    with pytest.raises(UsageError, match="is an input"):
        build_coco(table, table)
    for text, message in (
        ("image,actions\n2.png,1\n2.png,15\n", "line 3: '15' is not an action"),
        ("image,actions\n3.png,1\n", "line 2: the image '3.png' does not exist"),
        ("2.png,1\n", "no rows under the header"),
    ):
        table.write_text(text)
        with pytest.raises(InputError, match=message):
            build_coco(table, coco)


@pytest.mark.parametrize(
    "stored, message",
    [
        ([], "cannot be read as COCO"),
        ({"images": []}, "'annotations' is missing"),
        ({"images": [], "annotations": [{"image_id": 4, "caption": "a"}]}, "no image has the id 4"),
        (
            {
                "images": [{"id": 4, "file_name": "gone.jpg"}],
                "annotations": [{"image_id": 4, "caption": "a"}],
            },
            "do not exist, such as .*gone.jpg",
        ),
    ],
)
def test_bad_coco_fails_before_any_model_loads(tmp_path, stored, message):
    (tmp_path / "coco.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=message):
        finetune(tmp_path / "coco.json", tmp_path / "out", model=tmp_path)


def test_each_split_of_asd_text_finds_its_own_pictures(tmp_path):
    stored = {
        "images": [{"id": 1, "file_name": "1.jpg"}],
        "annotations": [{"image_id": 1, "caption": "A person talks."}],
    }
    (tmp_path / "annotations").mkdir()
    for split in ("train2017", "val2017"):
        (tmp_path / split).mkdir()
        Image.new("RGB", (8, 8)).save(tmp_path / split / "1.jpg")
    for split in ("train2017", "val2017"):
        (path := tmp_path / "annotations" / f"captions_{split}.json").write_text(json.dumps(stored))
        assert list(read_coco(path)) == [tmp_path / split / "1.jpg"]


def test_metrics_match_values_worked_by_hand():
    pytest.importorskip("rouge_score")
    from asdcli.captions.metrics import caption_scores

    scores = caption_scores(["A person is talking loudly."], [["a person is talking now", "zzz"]])
    precisions = np.array([4 / 5, 3 / 4, 2 / 3, 1 / 2])
    bleu = precisions.cumprod() ** (1 / np.arange(1, 5))
    assert list(scores.values()) == pytest.approx([*bleu, 0.8, 0.8 * (1 - 0.5 / 4**3)])
    assert [name.split()[0] for name in scores][3:] == ["BLEU-4", "ROUGE-L", "METEOR"]


def test_webvtt_follows_names_and_corrections_and_keeps_text_as_text(tmp_path):
    tracks = [track("a", (9, 9, 50, 50), [0.9] * 10 + [0.1] * 20 + [0.9] * 20)]
    run = make_run(make_video(tmp_path / "a.mp4"), tmp_path / "run", tracks)
    with pytest.raises(InputError, match="asd render --captions"):
        export(run, format="captions")
    stored = [Caption("a", 0.2, "gone", None), Caption("a", 1.5, "x --> <b>\n\ny", "other")]
    write_captions(run, "any", stored)
    set_tracks(run, [track("a", (9, 9, 50, 50), [0.1] * 25 + [0.9] * 25)], ["R&D <i>"])
    code = "import sys, asdcli, asdcli.captions as c, pathlib; sys.modules['torch'] = None"
    call = "asdcli.export('run', format='captions', output='a.vtt')"
    subprocess.run([sys.executable, "-c", f"{code}; {call}"], cwd=tmp_path, check=True)
    assert (tmp_path / "a.vtt").read_text() == (
        "WEBVTT\n\n00:00:01.000 --> 00:00:02.000\n"
        "<v R&amp;D &lt;i&gt;>R&amp;D &lt;i&gt;: x --&gt; &lt;b&gt; y\nother\n"
    )


def test_a_hand_written_caption_needs_no_other_and_names_what_it_lacks(tmp_path):
    run = make_run(make_video(tmp_path / "a.mp4"), tmp_path / "run", [])
    path = run.folder / "captions.json"
    path.write_text('{"model": "me", "captions": [{"track": "a", "time": 1, "main": "waves"}]}')
    assert read_captions(run) == ("me", [Caption("a", 1, "waves", None)])
    path.write_text(path.read_text().replace("time", "when"))
    with pytest.raises(InputError, match=r"'time' is missing\. Correct it"):
        read_captions(run)


def test_a_missing_extra_is_named_before_rendering(tmp_path, monkeypatch):
    run = make_run(make_video(tmp_path / "a.mp4"), tmp_path / "run", [])
    monkeypatch.setitem(sys.modules, "transformers", None)
    monkeypatch.delitem(sys.modules, "asdcli.models.captioner", raising=False)
    with pytest.raises(ModelError, match=r"pip install '\.\[captions\]'"):
        render(run, captions=True)
    assert not list(run.folder.glob("*.mp4"))


def keep_common_tokens(model, tokenizer, count=5000):
    """Cut GPT-2's vocabulary, which is 256 bytes and then merges by frequency. Ends stay last."""
    rules = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    vocabulary = {token: id for token, id in rules["vocab"].items() if id < count}
    embeddings = model.get_input_embeddings().weight.data
    embeddings[count] = embeddings[tokenizer.eos_token_id]
    model.resize_token_embeddings(count + 1)
    for config in (model.config, model.generation_config):
        config.bos_token_id = config.eos_token_id = count
    merges = list(map(tuple, rules["merges"][: count - 256]))
    return type(tokenizer)(vocabulary | {tokenizer.eos_token: count}, merges)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """ViT and DistilGPT2, joined and trained to tell the sample's two people apart.

    For speed they are cut to one layer and common words, unless ASD_TEST_WHOLE_CAPTIONER is set.
    """
    transformers = pytest.importorskip("transformers")
    folder, whole = tmp_path_factory.mktemp("captioner"), "ASD_TEST_WHOLE_CAPTIONER" in os.environ
    for name, kind, helper in (
        ("google/vit-base-patch16-224", transformers.ViTModel, transformers.ViTImageProcessor),
        ("distilbert/distilgpt2", transformers.GPT2LMHeadModel, transformers.AutoTokenizer),
    ):
        try:
            part = kind.from_pretrained(name, **({} if whole else {"num_hidden_layers": 1}))
            reader = helper.from_pretrained(name)
        except OSError:
            pytest.skip(f"needs {name} from the Hugging Face hub")
        if not whole and kind is transformers.GPT2LMHeadModel:
            reader = keep_common_tokens(part, reader)
        part.save_pretrained(folder / name)
        reader.save_pretrained(folder / name)
    (frame,) = read_frames(probe(SAMPLE), 0, 0.01)
    for id, face in enumerate(FACES):
        body = track("", face, 0).bodies[0]
        Image.fromarray(frame.rgb(body, 150, 200)).save(folder / f"{id}.png")
    stored = {
        "images": [{"id": id, "file_name": f"{id}.png"} for id in range(2)],
        "annotations": [{"image_id": id, "caption": text} for id, text in enumerate(SAID)],
    }
    coco = folder / "coco.json"
    coco.write_text(json.dumps(stored))
    result = finetune(
        coco,
        folder / "tuned",
        test=coco,
        model=folder / "google/vit-base-patch16-224",
        decoder=folder / "distilbert/distilgpt2",
        epochs=30 if whole else 16,
        learning_rate=2e-4 if whole else 6e-4,
        device="cpu",
    )
    yield result
    shutil.rmtree(folder)  # hundreds of megabytes


def test_fine_tuning_learns_the_captions_and_can_go_on(tuned, tmp_path):
    assert tuned.losses[-1] < tuned.losses[0] / 10
    assert min(tuned.scores.values()) > 0.99
    coco = tuned.folder.with_name("coco.json")
    assert evaluate_captioner(coco, tuned.folder, device="cpu") == tuned.scores
    with pytest.raises(UsageError, match="already exists"):
        finetune(coco, tuned.folder)
    again = finetune(coco, tuned.folder.with_name("again"), model=tuned.folder, epochs=1)
    assert (again.train_images, again.test_images) == (1, 1)
    assert again.losses[0] < tuned.losses[0] / 5


def test_each_turn_gets_its_speakers_caption_once(tuned, tmp_path):
    left = np.where((TIMES < 1) | (TIMES >= 2), 0.9, 0.1)
    tracks = [track("a", FACES[0], left, TIMES), track("b", FACES[1], 0.1, TIMES)]
    run = make_run(SAMPLE, tmp_path / "run", tracks, end=3)
    path = Captioner(tuned.folder, "cpu").caption(run)
    assert [(c.track, c.main) for c in read_captions(run)[1]] == [("a", NEUTRAL[0])] * 2

    # After a correction, rendering describes the new turn alone, with the run's own captioner.
    path.write_text(path.read_text().replace(NEUTRAL[0], "Kept."))
    set_tracks(run, [tracks[0], track("b", FACES[1], 0.1, TIMES, speaking=left < 0.5)])
    render(run, captions=True)
    assert [c.main for c in read_captions(run)[1]] == ["Kept.", NEUTRAL[1], "Kept."]

    # The edits are still the user's, and outlast a turn that goes away.
    assert is_edited(run, path)
    set_tracks(run, [track("a", FACES[0], 0.1, TIMES)])
    Captioner(tuned.folder, "cpu").caption(run)
    assert path.read_text().count("Kept.") == 2


def test_another_model_never_replaces_edited_captions(tuned, tmp_path):
    run = make_run(SAMPLE, tmp_path / "run", [track("a", FACES[0], 0.9, TIMES)], end=3)
    path = write_captions(run, "earlier", [Caption("a", 1, "theirs", None)])
    path.write_text(path.read_text().replace("theirs", "mine"))
    with pytest.raises(InputError, match="has your changes"):
        render(run, captions=True, caption_model=tuned.folder)
    assert read_captions(run)[1][0].main == "mine"


def test_an_incomplete_model_never_runs(tuned, tmp_path):
    def without(pattern):
        return shutil.copytree(
            tuned.folder,
            tmp_path / pattern.strip("*"),
            ignore=shutil.ignore_patterns(pattern),
            copy_function=os.symlink,
        )

    deeper = without("config.json")
    config = json.loads((tuned.folder / "config.json").read_text())
    config["decoder"]["n_layer"] += 1
    (deeper / "config.json").write_text(json.dumps(config))
    for folder, cause in (
        (deeper, "weights are missing"),
        (without("tokenizer*"), "tokenizer"),
        (without("*.safetensors"), "safetensors"),
        (tuned.folder.parent / "distilbert/distilgpt2", "not a vision encoder-decoder"),
        (tmp_path / "absent", "not a folder"),
    ):
        with pytest.raises(ModelError, match=f"Cannot load the captioner {folder}: .*{cause}"):
            Captioner(folder, "cpu")
