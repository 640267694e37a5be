"""What a dataset's results look like to a reader: the report, the data card, and drawn frames."""
