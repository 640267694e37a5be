"""How many of the first frames in the queue really have a wrong proposal, before anybody has labelled."""

from benchmarks import truth
from benchmarks.rig import arguments, import_frames, proposed, served, show, workspace
from ml.pupil import Eye

_FIRST = (20, 50, 100)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--set", default="mice", choices=["mice", "nir-22k"])
    options = parser.parse_args()
    source = options.data / f"{options.set}.zip"
    labels = truth.labels_of(source)
    with workspace() as root:
        import_frames(root, source)
        with served(root) as client:
            client.wait_for_worker()
            for order in ("teaching", "shuffled"):
                cards = client.call(f"/api/datasets/set/queue?count={max(_FIRST)}&order={order}")["frames"]
                proposals: truth.Table = {card["path"]: ("", {Eye.ONLY: proposed(card)}) for card in cards}
                wrong = [truth.misses({image: labels[image]}, proposals) for image in proposals]
                show({"order": order} | {f"wrong_of_first_{count}": sum(wrong[:count]) for count in _FIRST})


if __name__ == "__main__":
    main()
