"""How much one label for each mouse teaches, with no training and no worker, and how soon.

The person takes each subject's frames in the order of the queue, and labels the first that shows a pupil. The other
frames' proposals are scored before and after, in the app and from `predict --dataset`.
"""

import time
from collections.abc import Iterable

from annotator.labelling.schemas import pupil_json
from benchmarks import truth
from benchmarks.rig import Json, arguments, import_frames, proposed, served, show, spread, timed, workspace
from ml.pupil import Eye


def as_table(cards: Iterable[Json]) -> truth.Table:
    return {card["path"]: (card["subject"], {Eye.ONLY: proposed(card)}) for card in cards}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--development", action="store_true", help="score the mice that development has seen")
    options = parser.parse_args()
    source = options.data / "mice.zip"
    labels = truth.labels_of(source)
    subjects = truth.DEVELOPMENT_MICE if options.development else truth.subjects_of(labels) - truth.DEVELOPMENT_MICE
    milliseconds = []
    with workspace() as root:
        import_frames(root, source)
        with served(root, "--no-worker") as client:
            cards = client.whole_queue()
            for subject in sorted(subjects):
                own = [card for card in cards if card["subject"] == subject]
                if not (first := next((card for card in own if labels[card["path"]][1][Eye.ONLY].contour), None)):
                    continue
                other = next(card for card in own if card is not first)
                start = time.perf_counter()
                client.save(first, pupil_json(labels.pop(first["path"])[1][Eye.ONLY]))
                client.call(f"/api/datasets/set/frames/{other['id']}")
                milliseconds.append(1000 * (time.perf_counter() - start))
            tables = {"before": as_table(cards), "after": as_table(client.whole_queue())}
        timed("annotator", "predict", source, "--dataset", "set", "--output", "out.csv", cwd=root)
        tables["predict"] = truth.read(root / "out.csv")
    for pupils, chosen in (
        ("all", subjects),
        ("dark", subjects - truth.BRIGHT_MICE),
        ("bright", subjects & truth.BRIGHT_MICE),
    ):
        scores = {name: truth.scores(labels, table, chosen) for name, table in tables.items()}
        good = {f"good_{name}": each["good"] for name, each in scores.items()}
        show({"pupils": pupils, "subjects": len(chosen), "outlines": scores["after"]["outlines"], **good})
    show({"from_a_save_to_the_next_proposal": spread(milliseconds)})


if __name__ == "__main__":
    main()
