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

import asdcli
from asdcli.cli.app import COMMANDS
from asdcli.editing.options import ClipOptions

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
    from typer.main import get_command

    from asdcli.cli.app import app

    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    commands = get_command(app).commands
    flags = {flag for name in COMMANDS for p in commands[name].params for flag in p.opts}
    assert {flag for flag in flags if flag.startswith("--") and flag not in manual} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_a_wheel_works_outside_the_checkout(video, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    code = (
        "import asdcli; asdcli.explain(asdcli.detect('video.mp4', end=2)); print(asdcli.__file__)"
    )
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert found.startswith(str(tmp_path))
    assert (tmp_path / "asd-out" / "video" / "report.html").exists()


@pytest.mark.parametrize("name", ["export", "reframe", "clips", "render", "explain"])
def test_each_flag_is_a_keyword(name):
    flags = signature(import_module(f"asdcli.cli.{name}").command).parameters.keys()
    keywords = signature(getattr(asdcli, name)).parameters.keys()
    assert flags <= keywords | (
        signature(ClipOptions).parameters.keys() if name == "clips" else set()
    )
