"""Pages that stand by themselves, as one file with no script."""

import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, select_autoescape

from annotator.settings import ASSETS
from annotator.workspace import ADDRESS_FILE, DEFAULT_PORT

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_BASE = re.compile(rb'<base href="[^"]*">')


def render(root: Path, template: str, **values: Any) -> str:
    """Fill in a template of reports/. Its links lead to where the workspace was last served."""
    loader = FileSystemLoader([ASSETS / "templates", ASSETS / "static"])
    environment = Environment(loader=loader, autoescape=select_autoescape(), trim_blocks=True, lstrip_blocks=True)
    last_served = root / ADDRESS_FILE
    address = last_served.read_text() if last_served.exists() else f"http://127.0.0.1:{DEFAULT_PORT}"
    return environment.get_template(f"reports/{template}").render(address=address, **values)


def as_served(page: bytes) -> bytes:
    """Make the page's links lead to whichever server shows it."""
    return _BASE.sub(b"", page, count=1)
