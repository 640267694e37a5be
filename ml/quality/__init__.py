"""Duplicates, suspect labels, agreement and active learning."""
