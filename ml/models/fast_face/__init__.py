"""The `fast` model on faces: a network that finds the centre and the state of an eye in its region."""
