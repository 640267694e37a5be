"""The files of a workspace that git tracks."""

import re

from annotator.workspace import DATASET_LIST

PIPELINE_FILES = ("dvc.yaml", "params.yaml")
# What `dvc init` writes, with analytics and the update check off before any DVC command has run.
SETTINGS_FILES = {
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".gitattributes": "* -text\n",  # DVC would take a file whose line ends git has changed for another.
    ".dvcignore": "/.annotator/\n.*.partial\n",
    # Frames are biometric data: of what is in the folder, git is offered the pipeline's own small files alone.
    ".gitignore": (
        "/*\n!/.dvc/\n!/.dvcignore\n!/.gitignore\n!/datasets.yaml\n!/dvc.lock\n!/dvc.yaml\n!/params.yaml\n!/*.md\n"
        "!/results/\n/results/**\n!/results/**/\n!/results/*.md\n!/results/*.json\n!/results/*/*/metrics.json\n"
        "!/results/**/.gitignore\n"
    ),
}
TRACKED_FILES = (*PIPELINE_FILES, *SETTINGS_FILES, DATASET_LIST)
_SETTING = re.compile(r"^[\s#]*(\w+)[ \t]*=[ \t]*(.*)", re.MULTILINE)
_SECRET_KEY = re.compile(r"(?!ask_)\w*(password|passphrase|secret\w*|token|account_key|customer_key|connection_string)")
# Over SSH and the like, what comes before @ may be a plain user; over HTTP it is as likely a token. So is a query.
_SECRET_URL = re.compile(r"://[^/\s]*:[^/\s]*@|(https?|webdavs?)://[^/\s]*@|://\S*\?\S*=", re.IGNORECASE)


def secret_setting(config: str) -> str | None:
    """Return the name of the first setting of a DVC config that holds a secret, even in a comment."""
    for name, value in _SETTING.findall(config):
        if (_SECRET_KEY.fullmatch(name.lower()) and value.strip("'\" \r")) or _SECRET_URL.search(value):
            return str(name)
    return None


def names_remote(config: str) -> bool:
    """Whether a DVC config has a default remote."""
    return re.search(r"^\s*remote\s*=", config, re.MULTILINE) is not None
