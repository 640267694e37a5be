"""The one rule for all readers: each shape, point, row and file is imported, or counted with its reason and remedy."""

import os
import random
import re
import secrets
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotator.errors import UserError
from annotator.formats import FORMATS, format_to_read
from annotator.importing.options import Options
from annotator.importing.run import import_paths
from annotator.messages.importing import import_summary
from tests.annotator.formats.samples import SAMPLES, Drawn, write
from tests.strategies import few_examples

READ = list(dict.fromkeys(format_to_read(name) for name, spec in FORMATS.items() if spec.suffixes))
FRAMES = [Drawn(True, 1, 1), Drawn(True, 0, 0), Drawn(False, 1, 1)]
STRAYS = {"thesis.pdf": "%PDF", "camera.json": '{"gain": 2}', "weights.xlsx": "PK", "notes/todo.txt": "Order lamps."}
WILD = ["", "-1", "0", "1e308", "1e-320", "NaN", "9" * 30, "null", "true", "[]", "{}", '""', "[[1]]", "é", "\0", "../a"]
MUTATIONS = int(os.environ.get("MUTATIONS", "8"))  # of each format
_TOKEN = re.compile(rb'"[^"\n]*"|[\w.-]+|\[[^\[\]]*\]|\{[^{}]*\}')

drawn = st.builds(Drawn, st.booleans(), st.integers(0, 2), st.integers(0, 2))


def imported(lab, files, as_zip=False, **options):
    folder = write(lab.scratch / secrets.token_hex(4), files)
    path = Path(shutil.make_archive(folder, "zip", folder)) if as_zip else folder
    return import_paths(lab.workspace, [path], folder.name, Options(**options))


def label_files(files):
    return [name for name, content in files.items() if isinstance(content, str) or name.startswith("masks/")]


def mutated(content, rng):
    """Damage it as a disk, an editor or a careless script might."""
    content = content.encode() if isinstance(content, str) else content
    start, lines = rng.randrange(len(content) + 1), content.splitlines(keepends=True)
    match rng.randrange(8):
        case 0:
            return content[:start]
        case 1:
            return content[:start] + content[start + rng.randrange(1, 20) :]
        case 2:
            return content[:start] + rng.randbytes(2) + content[start + 2 :]
        case 3:
            return b"".join(rng.choices(lines, k=len(lines)))
    if not (tokens := [found for start in range(2) for found in _TOKEN.finditer(content, start)]):
        return content
    token, other = rng.choice(tokens), rng.choice([*(text.encode() for text in WILD), rng.choice(tokens)[0]])
    return content[: token.start()] + other + content[token.end() :]


@pytest.mark.parametrize("name", READ)
@settings(few_examples, max_examples=4)
@given(st.lists(drawn, min_size=2, max_size=4), st.sets(st.sampled_from(sorted(STRAYS))), st.booleans())
def test_all_is_imported_or_counted(lab, name, frames, strays, as_zip):
    sample = SAMPLES[name]([Drawn(True, 1, 1), *frames])
    result = imported(lab, sample.files | {stray: STRAYS[stray] for stray in strays}, as_zip)
    summary, groups = import_summary(result), list(result.not_imported)
    files = sum(group.count for group in groups if group.what == "file")
    assert (result.formats, result.frames, result.labels) == ({name}, len(frames) + 1, sample.labels), summary
    assert (result.not_imported.total - files, files) == (sample.passed_over, len(strays)), summary
    assert all(text and text in summary for group in groups for text in (group.reason, group.remedy, group.place))


@pytest.mark.parametrize("name", READ)
def test_a_damaged_file_gives_a_message_and_never_a_traceback(lab, name):
    rng, files = random.Random(name), SAMPLES[name](FRAMES).files
    for _ in range(MUTATIONS):
        victim = rng.choice(label_files(files))
        try:
            result = imported(
                lab, files | {victim: mutated(files[victim], rng)}, kind="face" if FORMATS[name].is_of_faces else "eye"
            )
        except UserError as error:
            assert str(error)
        else:
            assert result.labels or len(result.not_imported) or not result.formats - {"table"}


@pytest.mark.parametrize("name", [name for name in READ if name != "masks"])
def test_a_label_file_that_cannot_be_read_is_an_error(lab, name):
    files = SAMPLES[name](FRAMES).files
    victim = label_files(files)[0]
    for damaged in (files[victim].encode("utf-16"), files[victim][: len(files[victim]) * 2 // 3] + '\n"x\n'):
        with pytest.raises(UserError, match=re.escape(victim)):
            imported(lab, files | {victim: damaged})


def test_the_rest_can_be_imported_without_a_file_that_only_seems_to_hold_labels(lab):
    folder = write(lab.scratch / "project", SAMPLES["deeplabcut"](FRAMES).files | {"b/CollectedData_me.csv": "x,y"})
    assert "b/CollectedData_me.csv: it seems to hold labels as deeplabcut, but cannot be read" in lab.add(
        folder, status=1
    )
    assert "3 frames and 2 labels" in lab.add(folder, "--skip-bad")
