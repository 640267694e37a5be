"""The files of a workspace that git tracks."""

import hashlib
import re
import shutil
from pathlib import Path

from annotator.settings import ASSETS
from annotator.workspace import DATASET_LIST

_PIPELINE_FILES = ("dvc.yaml", "params.yaml")
# What `dvc init` writes, with analytics and the update check off before any DVC command has run.
_SETTINGS_FILES = {
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvcignore": "/.annotator/\n.*.partial\n",
    # Frames are biometric data: of what is in the folder, git is offered the pipeline's own small files alone.
    ".gitignore": (
        "/*\n!/.dvc/\n!/.dvcignore\n!/.gitignore\n!/datasets.yaml\n!/dvc.lock\n!/dvc.yaml\n!/params.yaml\n!/*.md\n"
        "!/results/\n/results/**\n!/results/**/\n!/results/*.md\n!/results/*.json\n!/results/*/*/metrics.json\n"
        "!/results/**/.gitignore\n"
    ),
}
TRACKED_FILES = (*_PIPELINE_FILES, *_SETTINGS_FILES, DATASET_LIST)
_RELEASED_PIPELINES = {"1198a57633200ee9"}  # the start of each earlier dvc.yaml's SHA-256
_SETTING = re.compile(r"^[\s#]*(\w+)[ \t]*=[ \t]*(.*)", re.MULTILINE)
_SECRET_NAME = re.compile(
    r"(?!ask_)\w*(password|passphrase|secret\w*|token|account_key|customer_key|connection_string)"
)
# Over SSH and the like, what comes before @ may be a plain user; over HTTP it is as likely a token. So is a query.
_SECRET_ADDRESS = re.compile(r"://[^/\s]*:[^/\s]*@|(https?|webdavs?)://[^/\s]*@|://\S*\?\S*=", re.IGNORECASE)


def update_pipeline(root: Path) -> None:
    """A dvc.yaml that its owner has changed is left alone."""
    if hashlib.sha256((root / "dvc.yaml").read_bytes()).hexdigest()[:16] in _RELEASED_PIPELINES:
        shutil.copyfile(ASSETS / "dvc.yaml", root / "dvc.yaml")


def secret_setting(config: str) -> str | None:
    """The name of the first setting that holds one, even in a comment."""
    for name, value in _SETTING.findall(config):
        if (_SECRET_NAME.fullmatch(name.lower()) and value.strip("'\" \r")) or _SECRET_ADDRESS.search(value):
            return str(name)
    return None
