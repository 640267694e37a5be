import pickle
import shutil
from pathlib import Path

import pytest

from ml.config import STARTERS


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_a_model_from_elsewhere_cannot_run_code(lab, eyes):
    lab.add(eyes)
    lab.run("stage", "snapshot", "set")
    shutil.copytree(STARTERS / "eye", final := lab.root / "results/set/fast/weights/final")
    (final / "model.json").write_text("{}")
    for name in ("weights.safetensors", "outliner.onnx"):
        (final / name).write_bytes(pickle.dumps(Trap()))
    assert "cannot be opened" in lab.run("adopt", "--dataset", "set", status=1)
    from ml.models.fast.train import load

    with pytest.raises(Exception, match="header"):
        load(final, "eye")
    assert not Path("sprung").exists()
