"""Snapshots of datasets, and the git tags that name them."""

FrameKey = tuple[str, int]  # its path and index, which unlike an id are the same in every copy of a dataset
