"""One line in `Pupil` is all that a new part takes: the properties of parts hold with four made-up ones."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.lab import ml_with_extra_parts

CHECKOUT = Path(__file__).parents[2]
# It ends the run at once if the tests would get the ordinary `ml`.
PLUGIN = "from ml.pupil import NAMED_PARTS\nassert len(NAMED_PARTS) >= 4\n"


@pytest.mark.slow
def test_made_up_parts_survive_the_api_the_database_snapshots_and_the_formats(tmp_path):
    changed = ml_with_extra_parts(tmp_path / "changed")
    (changed / "has_extra_parts.py").write_text(PLUGIN)
    options = [
        "-o",
        f"pythonpath={changed} .",
        "-p",
        "has_extra_parts",
        "-p",
        "no:cacheprovider",
        "-k",
        "not postgresql",
    ]
    files = [f"tests/annotator/{package}/test_parts.py" for package in ("db", "formats")]
    command = [sys.executable, "-m", "pytest", *options, f"--basetemp={tmp_path / 'runs'}", *files]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
