"""Arrays in, arrays out: geometry, renderer, models, training, prediction, metrics and folds."""

import os
import sys

# ONNX Runtime reports to its makers from the moment it is imported, unless this is set first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
if "onnxruntime" in sys.modules:  # The host was quicker, and this is all that can still be done.
    sys.modules["onnxruntime"].disable_telemetry_events()
