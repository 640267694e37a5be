"""The `fast` model: a locator that sees the whole frame, then an outliner on a crop three pupils wide."""
