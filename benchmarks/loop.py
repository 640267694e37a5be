"""A simulated labeller works over HTTP, in the order of active learning and at random, while the real worker retrains.

It accepts a proposal that is right, and otherwise saves the true label; where that is a state alone, it accepts no
shape. It works on frames of nir-22k's unseen subjects, and waits for each retraining. Each model is scored on other
frames of the same subjects.
"""

import random
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from annotator.labelling.schemas import pupil_json
from benchmarks import truth
from benchmarks.rig import Json, arguments, import_frames, proposed, served, show, timed, workspace
from ml.metrics.matching import are_right
from ml.pupil import Eye

_ORDERS = ("teaching", "shuffled")
_POOL, _TESTED, _LABELS_A_ROUND = 4000, 3000, 20


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    labels = truth.labels_of(options.data / "nir-22k.zip")
    unseen = truth.unseen_subjects(truth.subjects_of(labels))
    usable = sorted(image for image, (subject, eyes) in labels.items() if subject in unseen and eyes[Eye.ONLY].state)
    images = random.Random(0).sample(usable, _POOL + _TESTED)
    pool, tested = ({image: labels[image] for image in part} for part in (images[:_POOL], images[_POOL:]))
    with tempfile.TemporaryDirectory() as scratch:
        shutil.unpack_archive(options.data / "nir-22k.zip", scratch)
        for name, part in (("pool", pool), ("tested", tested)):
            truth.write_part(part, Path(scratch, "nir-22k"), Path(scratch, name))
        with ThreadPoolExecutor() as sittings:  # Each worker trains on one core of two.
            runs = sittings.map(lambda order: _sitting(order, pool, tested, Path(scratch), options.rounds), _ORDERS)
            curves = dict(zip(_ORDERS, runs, strict=True))
    goal = curves["shuffled"][-1]["wrong"]
    needed = {order: next((p["done"] for p in points if p["wrong"] <= goal), None) for order, points in curves.items()}
    show({"labels_until_wrong_is": goal} | needed)
    if options.plot:
        _plot(curves, options.plot)


def _sitting(order: str, pool: truth.Table, tested: truth.Table, scratch: Path, rounds: int) -> list[Json]:
    points, corrected = [], 0
    with workspace() as root:
        import_frames(root, scratch / "pool")
        with served(root) as client:
            for done in range(rounds + 1):
                client.wait_for_worker()
                timed("annotator", "predict", scratch / "tested", "--dataset", "set", "--output", "out.csv", cwd=root)
                found = truth.read(root / "out.csv")
                wrong = round(100 * truth.misses(tested, found) / len(tested), 2)
                points.append({"order": order, "done": done * _LABELS_A_ROUND, "corrected": corrected, "wrong": wrong})
                show(points[-1] | {"model": client.status()["model"]["title"]} | truth.scores(tested, found))
                cards = client.call(f"/api/datasets/set/queue?count={_LABELS_A_ROUND}&order={order}")["frames"]
                for card in cards if done < rounds else ():
                    eyes = pool[card["path"]][1]
                    right = are_right(eyes, {Eye.ONLY: proposed(card)})[Eye.ONLY]
                    checked = right and (eyes[Eye.ONLY].centre or not proposed(card).centre)
                    client.save(card, None if checked else pupil_json(eyes[Eye.ONLY]))
                    corrected += not right
    return points


def _plot(curves: dict[str, list[Json]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 3.2), layout="constrained")
    titles = {"corrected": "Corrections made", "wrong": "Wrong proposals on other frames (%)"}
    for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for (order, points), style in zip(curves.items(), ("o-", "s--"), strict=True):
            axes.plot([point["done"] for point in points], [point[key] for point in points], style, label=order)
        axes.set(xlabel="Frames done", title=title, ylim=0)
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(path)


if __name__ == "__main__":
    main()
