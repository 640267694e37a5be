"""Records, frame store, formats, jobs, pipeline, web and command line of pupil-annotator."""

import gc

import ml  # noqa: F401  (it must set up the environment before NumPy, OpenCV or ONNX Runtime load)

gc.set_threshold(50_000, 20)  # At the default, a fifth of a start or an import goes on looking for cycles.
