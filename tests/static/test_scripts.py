"""Runs the scripts' own tests, so that they are part of every run of the suite."""

import shutil
from pathlib import Path

import pytest

from tests.lab import run


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
@pytest.mark.parametrize("script", sorted(Path(__file__).parent.glob("*.test.js")), ids=lambda path: path.name)
def test_script(script):
    assert "\n# fail 0\n" in run("node", "--test", "--test-reporter=tap", script)
