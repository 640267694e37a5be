"""Scores a model, or a table of predictions, against a dataset's labels as they are now."""
