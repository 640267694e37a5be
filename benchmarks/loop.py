"""The live loop on other-cameras: a simulated labeller works over HTTP, and the real worker retrains.

It accepts a proposal that is `good` and overlaps the true pupil well, and otherwise saves the true label.
Every model is scored on the same frames: those that are still to do at the end.
"""

import time

from annotator.labelling.messages import PupilMessage, pupil_json
from benchmarks import truth
from benchmarks.rig import Json, arguments, import_frames, served, show, workspace
from ml.metrics import GOOD_ERROR, compare_areas
from ml.pupil import Eye, Pupil

ROUNDS, LABELS_A_ROUND = 3, 20


def proposed(card: Json) -> Pupil:
    return PupilMessage.model_validate(card["proposal"]["eyes"]["only"]["pupil"]).pupil()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--overlap", type=float, default=0.9, help="the least that the labeller accepts")
    options = parser.parse_args()
    source = options.data / "other-cameras.zip"
    labels = truth.labels_of(source)
    with workspace() as root:
        import_frames(root, source)
        with served(root) as client:
            last = {card["path"] for card in client.whole_queue()[ROUNDS * LABELS_A_ROUND :]}
            still_to_do, notes = {image: labels[image] for image in last}, dict[str, float]()
            for done in range(ROUNDS + 1):
                cards, model = client.whole_queue(), client.status()["model"]
                predictions: truth.Table = {card["path"]: ("", {Eye.ONLY: proposed(card)}) for card in cards}
                show({"model": model["title"]} | notes | truth.scores(still_to_do, predictions))
                if done == ROUNDS:
                    break
                corrected = 0
                for card in cards[:LABELS_A_ROUND]:
                    label = labels[card["path"]][1][Eye.ONLY]
                    error, overlap = compare_areas(label, proposed(card)) or (1, 0)
                    wrong = error > GOOD_ERROR or overlap < options.overlap
                    client.save(card, pupil_json(label) if wrong else None)
                    corrected += wrong
                start = time.perf_counter()
                while client.status()["model"] == model:
                    time.sleep(0.5)
                notes = {"corrected": corrected, "retraining_s": round(time.perf_counter() - start)}


if __name__ == "__main__":
    main()
