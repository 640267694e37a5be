"""The rows that record background work, and the messages that announce it. `annotator.worker` carries it out."""

QUEUES = ("train", "predict", "other")
