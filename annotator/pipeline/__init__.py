"""The stages of `dvc repro`. Only the snapshot reads the database; the rest read the snapshot."""
