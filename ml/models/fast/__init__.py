"""The `fast` model: a detector that sees the whole frame, then a segmenter on a crop three pupils wide."""
