"""Finding, downloading and loading weights."""

import functools
import hashlib
import http.server
import threading
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from asdcli import ModelError
from asdcli.models import store
from asdcli.models.faces import mtcnn
from asdcli.models.speaker import checkpoints

CONTENT = b"weights" * 1000


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A download from a loopback server, into an empty cache."""
    (tmp_path / "file.model").write_bytes(CONTENT)
    monkeypatch.delenv("ASD_MODEL_DIR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(store, "cache_folder", lambda: tmp_path / "cache")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/file.model"
        yield store.Download("file.model", url, hashlib.sha256(CONTENT).hexdigest())
        server.shutdown()


def test_a_file_is_downloaded_once(served, tmp_path):
    assert served.fetch().read_bytes() == CONTENT
    (tmp_path / "file.model").unlink()
    assert served.fetch().read_bytes() == CONTENT


def test_a_wrong_download_is_not_kept(served, tmp_path):
    with pytest.raises(ModelError, match="SHA-256 differs"):
        replace(served, sha256="0" * 64).fetch()
    assert list((tmp_path / "cache").iterdir()) == []


def test_a_failed_download_says_what_to_put_where(served, tmp_path):
    (tmp_path / "file.model").unlink()
    with pytest.raises(ModelError, match=r"Save http.* as .*file\.model.*ASD_MODEL_DIR"):
        served.fetch()


def test_the_model_folder_comes_first_and_is_checked(served, tmp_path, monkeypatch):
    monkeypatch.setenv("ASD_MODEL_DIR", str(tmp_path))
    assert served.fetch() == tmp_path / "file.model"
    (tmp_path / "file.model").write_bytes(b"other")
    with pytest.raises(ModelError, match="not the published file"):
        served.fetch()


def test_loading_is_strict(tmp_path):
    path = store.bundled("bias.safetensors")
    with safe_open(path, "pt") as file:
        tensors = {k: v for k, v in load_file(path).items() if k != "heads.fused.bias"}
        save_file(tensors, tmp_path / "short", file.metadata())
    with pytest.raises(ModelError, match="does not hold the tensors"):
        checkpoints.load(weights=tmp_path / "short")
    with pytest.raises(ModelError, match="holds a bias model, not flow"):
        checkpoints.load("flow", path)
    assert checkpoints.load(weights=store.bundled("flow.safetensors")).name == "flow"


def save_trap(path, zipped):
    """A checkpoint that makes the file `ran` beside itself if its code runs."""

    class Trap:
        def __reduce__(self):
            return Path.touch, (path.with_name("ran"),)

    torch.save({"weight": Trap()}, path, _use_new_zipfile_serialization=zipped)
    return path


@pytest.mark.parametrize(("zipped", "cause"), [(True, "plain tensors"), (False, "before 1.6")])
def test_a_checkpoint_cannot_run_code(tmp_path, zipped, cause):
    with pytest.raises(ModelError, match=cause):
        checkpoints.load(weights=save_trap(tmp_path / "trap.model", zipped))
    assert not (tmp_path / "ran").exists()


def test_mtcnns_weights_are_checked_before_they_are_loaded(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    save_trap(tmp_path / "data" / "pnet.pt", zipped=False)
    monkeypatch.setattr(mtcnn, "find_spec", lambda _: Mock(origin=tmp_path / "__init__.py"))
    with pytest.raises(ModelError, match="not the published file"):
        mtcnn.Mtcnn(torch.device("cpu"))
    assert not (tmp_path / "data" / "ran").exists()


def test_asd_models(asd):
    assert asd("models").stdout.count("bundled") == 2
    assert all(path.stat().st_size < 10e6 for path in store.bundled("README.md").parent.iterdir())
