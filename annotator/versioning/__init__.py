"""Snapshots of datasets, and the git tags that name them."""
