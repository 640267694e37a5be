"""The parts of undoing an import."""
