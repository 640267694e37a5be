"""The face detector: one small network that looks for faces in the whole frame, then checks each one up close."""
