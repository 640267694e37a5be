"""Regions, in words."""

from collections import Counter

from annotator.wording import counted
from ml.geometry.regions import Regions

_MOST_NAMED = 5


def describe_regions(regions: Regions) -> str:
    if not regions:
        return "the whole frame"
    return f"the region{'s' if len(regions) > 1 else ''} {' and '.join(map(str, regions))}"


def describe_regions_used(counts: Counter[Regions]) -> str:
    commonest = counts.most_common(_MOST_NAMED)
    parts = [f"{describe_regions(regions)} in {counted(count, 'frame')}" for regions, count in commonest]
    if others := counts.total() - sum(count for _, count in commonest):
        parts.append(f"others in {counted(others, 'frame')}")
    return f"As its dataset does, the model looked at {'; '.join(parts)}. Coordinates are those of the whole frame."
