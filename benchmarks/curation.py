"""How many planted faults `suspects` finds, beside cleanlab, and how many planted copies `duplicates` finds."""

import csv
import json
import random
import subprocess
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import cv2
from sqlalchemy import select

from annotator.db.tables import Frame, StoredPrediction
from annotator.workspace import Workspace
from benchmarks.faults import FAULTS, copied, corrupted
from benchmarks.rig import Json, arguments, show, timed, workspace
from benchmarks.truth import Table, read, subjects_of, unseen_subjects, write_part
from ml.pupil import Eye, State

_COPIES = 1000


def listed(root: Path, command: str) -> list[dict[str, str]]:
    show({command: timed("annotator", command, "--dataset", "set", "--output", f"{command}.csv", cwd=root)})
    with (root / f"{command}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def plant_faults(labels: Table, frames: Path, cleanlab: Path) -> None:
    images, pupils = list(labels), [eyes[Eye.ONLY] for _, eyes in labels.values()]
    faults = {images[place]: fault for place, fault in corrupted(pupils, 0.03).items()}
    spoilt = labels | {image: (labels[image][0], {Eye.ONLY: pupil}) for image, (_, pupil) in faults.items()}
    with workspace() as root:
        write_part(spoilt, frames, root / "spoilt")
        timed("annotator", "import", "spoilt", "--dataset", "set", cwd=root)
        ranked = [row["image"] for row in listed(root, "suspects")]
        doubted = {"here": ranked[: len(labels) // 20]} | peer_doubts(root, cleanlab, len(labels) // 20)
    for name, found in doubted.items():
        missed = [sort for image, (sort, _) in faults.items() if image not in found]
        show(
            {
                name: {
                    "doubted": len(found),
                    "planted": len(faults),
                    "missed": {sort: missed.count(sort) for sort in FAULTS},
                }
            }
        )


def peer_doubts(root: Path, python: Path, most: int) -> dict[str, list[str]]:
    """From the same model's chances that each eye is open."""
    query = select(Frame.path, Frame.state, StoredPrediction.state, StoredPrediction.state_chance).join(
        StoredPrediction
    )
    with closing(Workspace(root).database) as database, database.reading() as session:
        rows = session.execute(query.where(Frame.state.is_not(None))).all()
    opens = [(chance or 0.5) if state == State.OPEN else 1 - (chance or 0.5) for _, _, state, chance in rows]
    given = json.dumps([[int(row[1] == State.OPEN) for row in rows], [[1 - chance, chance] for chance in opens]])
    said = json.loads(
        subprocess.check_output([python, Path(__file__).with_name("cleanlab_peer.py")], input=given, text=True)
    )
    return {f"cleanlab_{name}": [rows[place][0] for place in places[:most]] for name, places in said.items()}


def plant_copies(root: Path, labels: Table, frames: Path, among: list[str]) -> Json:
    rng, groups = random.Random(0), defaultdict(set)
    originals = {f"copy-{number}.png": image for number, image in enumerate(rng.sample(among, _COPIES))}
    (root / "copies").mkdir()
    for name, image in originals.items():
        pixels = cv2.imread(str(frames / image), cv2.IMREAD_GRAYSCALE)
        assert pixels is not None
        cv2.imwrite(str(root / "copies" / name), copied(pixels, rng))
    timed("annotator", "import", "copies", "--dataset", "set", cwd=root)
    group_of = {row["image"]: row["group"] for row in listed(root, "duplicates")}
    for image, group in group_of.items():
        groups[group].add(labels[originals.get(image, image)][0])
    found = sum(group_of.get(name, "") == group_of.get(image) for name, image in originals.items())
    return {
        "copies": _COPIES,
        "found": found,
        "groups": len(groups),
        "mixed": [sorted(each) for each in groups.values() if len(each) > 1],
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--cleanlab", type=Path, required=True, help="a Python that has cleanlab")
    wanted = parser.parse_args()
    with workspace() as root, tempfile.TemporaryDirectory() as folder:
        timed("annotator", "import", wanted.data / "nir-22k.zip", "--dataset", "set", cwd=root)
        timed("annotator", "export", frames := Path(folder), "--dataset", "set", cwd=root)
        labels = read(frames / "labels.csv")
        unseen = unseen_subjects(subjects_of(labels))
        reported = {image: row for image, row in labels.items() if row[0] in unseen}
        show({"in_groups": len(listed(root, "duplicates"))})
        show(plant_copies(root, labels, frames, list(reported)))
        plant_faults(reported, frames, wanted.cleanlab)
    with workspace() as root:
        timed("annotator", "import", wanted.data / "bioid.zip", "--dataset", "set", "--kind", "face", cwd=root)
        rows = listed(root, "duplicates")
        show({"bioid_in_groups": len(rows), "same": [(row["image"], row["same_as"]) for row in rows if row["same_as"]]})


if __name__ == "__main__":
    main()
