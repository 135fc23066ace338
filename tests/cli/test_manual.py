"""The README's commands, the docs' links, and the package as users install it."""

import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from importlib import import_module
from inspect import signature

import pytest
from conftest import ROOT, SAMPLE, SAMPLE_LABELS
from typer.main import get_command

import asdcli
from asdcli.cli.app import COMMANDS, build_app

README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGES = [ROOT / "README.md", ROOT / "weights" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


@pytest.fixture
def video(tmp_path):
    shutil.copy(SAMPLE, tmp_path / "video.mp4")
    (tmp_path / "ava.csv").write_text(SAMPLE_LABELS.read_text().replace("sample", "video"))


def test_the_readmes_commands_work_in_order(asd, video, tmp_path):
    lines = [line for block in blocks("sh") for line in block.splitlines() if line[:4] == "asd "]
    for line in lines:
        asd(*shlex.split(line, comments=True)[1:], ASD_MODEL_DIR="")
    made = {path.name for path in (tmp_path / "asd-out" / "video").iterdir()}
    assert made >= {"predictions.csv", "overlay.mp4", "report.html", "turns.eaf"}


def test_the_readmes_python_works(video, tmp_path):
    (code,) = blocks("python")
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "video:1" in done.stdout


def test_help_imports_nothing_heavy():
    code = "import sys, asdcli.cli.app; print(sorted({'torch', 'numpy', 'av'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_every_flag_is_documented():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    commands = get_command(build_app(COMMANDS)).commands
    flags = {flag for name in COMMANDS for p in commands[name].params for flag in p.opts}
    assert {flag for flag in flags if flag[:2] == "--"} - set(
        re.findall(r"--[\w-]+", manual)
    ) == set()


def test_every_import_in_the_manual_works():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    imports = re.findall(r"^from (asdcli\S*) import (.*)", manual, re.MULTILINE)
    assert imports
    for module, names in imports:
        assert all(hasattr(import_module(module), name) for name in names.split(", "))


def test_the_module_map_names_real_files():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`([a-z_]+/[a-z_/]*(?:\.py)?)`", page)
    assert [p for p in paths if not ((ROOT / "asdcli" / p).exists() or (ROOT / p).exists())] == []


def test_verbose_says_what_was_decided(asd):
    said = asd("detect", SAMPLE, "--end", 1, "--device", "cpu", "--verbose").stderr
    assert all(words in said for words in ("bias on cpu", "audio streams: 0", "not shifted"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_a_wheel_works_outside_the_checkout(video, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    assert not list(tmp_path.rglob("recipes"))
    code = (
        "import asdcli; asdcli.explain(asdcli.detect('video.mp4', end=2)); print(asdcli.__file__)"
    )
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert found.startswith(str(tmp_path))
    assert (tmp_path / "asd-out" / "video" / "report.html").exists()


# Flags that only a command line needs, or that belong to another function.
NOT_KEYWORDS = {
    "detect": {"listed"},
    "evaluate": {"as_json"},
    "review": {"no_browser"},
    "train": {"caption_model", "decoder", "images", "test", "batch_size"},
}


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() & asdcli.__all__))
def test_each_flag_is_a_keyword_with_the_same_default(name):
    flags = signature(import_module(f"asdcli.cli.{name}").command).parameters
    function = asdcli.detect_many if name == "detect" else getattr(asdcli, name)
    keywords = signature(function).parameters
    for flag in flags.keys() - NOT_KEYWORDS.get(name, set()) - {"videos"}:
        assert str(keywords[flag].default) == str(flags[flag].default), flag


def test_the_ways_to_detect_share_their_keywords():
    def defaults(function):
        return {name: p.default for name, p in signature(function).parameters.items()}

    parts = defaults(asdcli.Detector) | defaults(asdcli.Detector.detect)
    del parts["self"]
    assert parts == defaults(asdcli.detect)
    del parts["video"]
    assert parts.items() <= defaults(asdcli.detect_many).items()
