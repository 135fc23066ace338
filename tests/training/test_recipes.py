"""The commands that remake the helper networks. The weights made here are thrown away."""

import numpy as np
import pytest
import torch
from conftest import SAMPLE
from forms import Form, resave

from asdcli import InputError, ModelError, UsageError
from asdcli.models.appearance import HEIGHT, WIDTH, AppearanceNetwork, normalise
from asdcli.models.bodies import BodyNetwork
from weights.recipes import appearance, bodies, common, proposer


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    (folder / "source").mkdir()
    for name in "abc":
        resave(SAMPLE, folder / "source" / name, Form(), 320, 0.8)
    (folder / "source" / "broken.mp4").touch()
    return folder


def test_appearance_writes_the_network_that_it_trained(corpus, tmp_path, monkeypatch, capsys):
    pytest.importorskip("timm", reason="needs the 'train' extra")
    model = common.backbone(pretrained=False)
    monkeypatch.setattr(common, "backbone", lambda: model)
    monkeypatch.setattr(appearance, "split_of", lambda _: "train")
    out = tmp_path / "new" / "appearance.safetensors"
    appearance.main(corpus, out, steps=3)
    assert "broken.mp4 is empty" in capsys.readouterr().err
    pictures = np.random.default_rng(0).integers(256, size=(2, HEIGHT, WIDTH, 3), dtype=np.uint8)
    with torch.no_grad():
        wanted = torch.nn.functional.normalize(model(normalise(torch.from_numpy(pictures))))
    assert AppearanceNetwork(out)(pictures) == pytest.approx(wanted.numpy(), abs=0.005)


def test_a_stopped_run_leaves_the_earlier_weights(corpus, tmp_path, monkeypatch):
    def fit(*_):
        yield BodyNetwork(), 0.1
        raise KeyboardInterrupt

    monkeypatch.setattr(bodies, "_label", lambda *_: ([], []))
    monkeypatch.setattr(bodies, "trainable", BodyNetwork)
    monkeypatch.setattr(bodies, "fit", fit)
    (out := tmp_path / "bodies.safetensors").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        bodies.main(corpus, out)
    assert out.read_text() == "earlier"


@pytest.mark.parametrize("main", [bodies.main, appearance.main])
def test_bad_arguments_are_refused_at_once(main, corpus, tmp_path):
    with pytest.raises(InputError, match="no folders of MP4"):
        main(tmp_path, tmp_path / "out.safetensors")
    with pytest.raises(UsageError, match="cannot be the output"):
        main(corpus, corpus / "source" / "a.mp4")


def test_bodies_needs_a_held_out_source_before_it_labels(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(bodies, "Labeller", lambda: pytest.fail("labelling began"))
    with pytest.raises(InputError, match="--hold-out"):
        bodies.main(corpus, tmp_path / "out.safetensors")


def test_a_failed_download_names_the_model(monkeypatch):
    def offline(*_, **__):
        raise FileNotFoundError

    timm = pytest.importorskip("timm", reason="needs the 'train' extra")
    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(ModelError, match="Cannot download timm/mobilenet"):
        common.backbone()


def test_the_proposer_learns_where_faces_are(shared):
    stills = proposer.labelled(SAMPLE)
    random = np.random.default_rng(1)
    pictures, faces = zip(*(proposer.collage(stills, random) for _ in range(32)), strict=True)
    wanted = np.stack(list(map(proposer._targets, faces)))[..., 0]
    found = proposer.fit(stills, 40, lambda *_: None)(torch.from_numpy(np.stack(pictures)))
    assert found[..., 0][wanted == 1].mean() > found[..., 0][wanted == 0].quantile(0.8)
