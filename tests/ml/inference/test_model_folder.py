import hashlib
import json
import shutil

import pytest

from ml.config import STARTERS, OptimizerConfig
from ml.inference.model_folder import ModelFolder
from ml.models.deeppupil.settings import Settings
from ml.pupil import Kind


@pytest.fixture
def model(tmp_path):
    return ModelFolder(shutil.copytree(STARTERS / "eye", tmp_path / "model"))


def test_the_fingerprint_is_that_of_the_networks_alone(model):
    networks = (model.path / "locator.onnx").read_bytes() + (model.path / "outliner.onnx").read_bytes()
    assert model.fingerprint() == hashlib.sha256(networks).hexdigest()[:12]


def test_a_model_is_its_own_trial_until_it_has_another(model):
    assert (model.trial(), model.training_ids()) == (model, None)
    shutil.copytree(STARTERS / "eye", model.path / "trial")
    (model.path / "trial/taught.json").write_text("[3, 5]")
    assert (model.trial().path, model.training_ids()) == (model.path / "trial", {3, 5})


def test_a_card_names_the_architecture_and_kind(model):
    assert model.is_trained and not model.has_card
    model.write_card("fast", Kind.EYE)
    assert json.loads((model.path / "model.json").read_text()) == {"architecture": "fast", "kind": "eye"}


def test_settings_are_stored_under_the_keys_of_the_first_release(model):
    settings = Settings(OptimizerConfig(0.1, replay_share=0.5), replay=False)
    model.write_settings(settings)
    stored = json.loads((model.path / "settings.json").read_text())
    assert (stored["rehearsed"], stored["recipe"]["rehearsed"]) == (False, 0.5)
    assert model.read_settings(Settings) == settings
