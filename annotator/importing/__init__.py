"""Brings images, folders, zips and label files into a dataset: all of them, or none."""
