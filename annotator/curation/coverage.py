"""What a dataset has much of, and what it has few labels of."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.curation.tables import Rows
from annotator.db.datasets import tally
from annotator.db.filters import NONE, QUANTITIES, is_sampled
from annotator.db.tables import Dataset, Frame, Subject

MOST_COUNTED = 25_000  # frames; of more, a sample is
_MOST_VALUES = 20  # of an attribute that is plotted
_MOST_SUBJECTS = 200
_BINS = 12
_TITLES = {
    "size": "Pupil diameter (px)",
    "x": "Pupil's place, from the left",
    "y": "Pupil's place, from the top",
    "brightness": "Brightness",
    "blur": "Blur",
}


@dataclass(frozen=True)
class Bar:
    title: str
    filter: dict[str, str]
    labelled: int
    unlabelled: int

    @property
    def frames(self) -> int:
        return self.labelled + self.unlabelled


@dataclass(frozen=True)
class Coverage:
    plots: dict[str, list[Bar]]
    is_sampled: bool


def coverage_of(session: Session, dataset: Dataset, most: float = MOST_COUNTED) -> Coverage:
    counts = tally(session, dataset)
    share = min(1, most / max(counts.frames - counts.unlisted, 1))
    query = select(
        Frame.labelled, Frame.subject_id, Frame.state, Frame.attributes, *(QUANTITIES[key] for key in _TITLES)
    )
    query = query.where(Frame.dataset_id == dataset.id, Frame.labelled.in_((False, True)), ~Frame.left_out)
    if not (rows := session.connection().execute(query.where(is_sampled(100 * share))).all()):
        return Coverage({}, False)
    labelled, subjects, states, attributes, *quantities = zip(*rows, strict=True)
    names = dict(session.execute(select(Subject.id, Subject.name).where(Subject.dataset_id == dataset.id)).all())

    def bars(field: str, values: Sequence[Any], start: str = "") -> list[Bar]:
        counts = Counter(zip((value or NONE for value in values), labelled, strict=True))
        return [
            Bar(value, {field: start + value}, round(counts[value, True] / share), round(counts[value, False] / share))
            for value in sorted({value for value, _ in counts})
        ]

    plots = {"State": bars("state", states)}
    pairs = {pair for each in attributes for pair in each.items()}
    for name in sorted(name for name, count in Counter(name for name, _ in pairs).items() if count <= _MOST_VALUES):
        plots[f"Attribute {name}"] = bars("attribute", [each.get(name) for each in attributes], f"{name}=")
    for (name, title), values in zip(_TITLES.items(), quantities, strict=True):
        plots[title] = list(_binned(name, np.array(values, float), np.array(labelled), share))
    by_subject = bars("subject", list(map(names.get, subjects)))
    if len(by_subject) > _MOST_SUBJECTS:
        plots["Subjects with the fewest labels"] = sorted(by_subject, key=lambda bar: bar.labelled)[:_MOST_SUBJECTS]
    else:
        plots["Subject"] = by_subject
    return Coverage({title: plot for title, plot in plots.items() if plot}, share < 1)


def coverage_rows(session: Session, dataset: Dataset) -> Rows:
    yield "plot", "value", "labelled", "unlabelled"
    for title, bars in coverage_of(session, dataset, float("inf")).plots.items():
        yield from ((title, bar.title, bar.labelled, bar.unlabelled) for bar in bars)


def _binned(name: str, values: Any, labelled: Any, share: float) -> Iterator[Bar]:
    """Count between round numbers. The first and the last bar are open, and take the outliers."""
    if not (known := np.isfinite(values)).any():
        return
    low, high = np.quantile(values[known], [0.002, 0.998]).tolist()
    rough = max((high - low) / _BINS, 1e-3)
    step = next(each for each in 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if each >= rough)
    edges = (np.arange(np.floor(low / step) + 1, np.ceil(high / step)) * step).round(6)
    bins, ends = np.searchsorted(edges, values[known], "right"), ["", *(f"{edge:g}" for edge in edges), ""]
    for index in range(len(edges) + 1):
        start, stop = ends[index : index + 2]
        title = _range_title(start, stop)
        inside = labelled[known][bins == index]
        yield Bar(title, {name: f"{start}..{stop}"}, round(inside.sum() / share), round((~inside).sum() / share))


def _range_title(start: str, stop: str) -> str:
    if start:
        return f"{start} to {stop}" if stop else f"from {start}"
    return f"under {stop}" if stop else "all"
