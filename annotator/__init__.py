"""Records, frame store, formats, jobs, pipeline, web and command line of pupil-annotator."""

import ml  # noqa: F401  (it must set up the environment before NumPy, OpenCV or ONNX Runtime load)
