import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
SAMPLE = ROOT / "tests" / "sample" / "sample.mp4"
SAMPLE_LABELS = SAMPLE.with_name("labels.csv")

settings.register_profile("quick", max_examples=50, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# A shell's background jobs ignore Ctrl-C, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

if SHARED.is_dir():
    os.environ["ASD_MODEL_DIR"] = str(SHARED / "weights")


@pytest.fixture(scope="session")
def shared():
    """The research material that cannot be distributed with the project."""
    if not SHARED.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return SHARED


@pytest.fixture
def asd(tmp_path):
    """Run the command line in an empty folder and check its exit status."""

    def run(*arguments, status=0, **environment):
        done = subprocess.run(
            [sys.executable, "-m", "asdcli", *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, "COLUMNS": "200", **environment},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def detector():
    """The default detector, loaded once."""
    from asdcli import Detector

    return Detector(device="cpu")


@pytest.fixture(scope="session")
def _sample_run(detector, tmp_path_factory):
    return detector.detect(SAMPLE, out=tmp_path_factory.mktemp("runs"))


@pytest.fixture
def sample_run(_sample_run, tmp_path):
    """This test's own copy of the default model's run on the sample, in tmp_path/asd-out."""
    from asdcli.runs.run import Run

    return Run.open(shutil.copytree(_sample_run.folder, tmp_path / "asd-out" / "sample"))


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    programs = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if not (program := next(filter(None, programs), None)):
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)
