"""Arrays in, arrays out: geometry, renderer, models, training, prediction, metrics and folds."""

import os

# ONNX Runtime reports to its makers from the moment it is imported, unless this is set first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Work is spread over the cores by batch. Pools of threads for each tiny image or matrix only get in its way.
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
