"""The rows that record background work. `annotator.worker` carries it out."""
