"""Our own processes are set up for our work. A program that imports us is left as it was."""

import os
import subprocess
import sys

import pytest

STATE = """
import gc, os
def state():
    return gc.get_threshold()[0], os.getenv("OPENBLAS_NUM_THREADS"), os.getenv("OPENCV_FOR_THREADS_NUM")
"""
# Prints the state at the moment that a library is first asked for, and ends before it loads.
AT_IMPORT = """
import runpy, sys
def report(event, arguments):
    if event == "import" and arguments[0] in {libraries}:
        print({expression}, flush=True)
        os._exit(0)
sys.addaudithook(report)
"""


def output_of(script, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("OPENBLAS", "OPENCV"))}
    command = [sys.executable, "-c", STATE + script, *arguments]
    return subprocess.check_output(command, env=environment | {"ORT_DISABLE_TELEMETRY": "0"}, text=True).strip()


def test_importing_us_changes_no_thread_count_or_collector_setting():
    modules = "ml.portable, ml.models.fast.predictor, annotator.cli, annotator.web.app, annotator.worker.__main__"
    assert output_of(f"before = state(); import {modules}; print(state() == before)") == "True"


@pytest.mark.parametrize(
    ("module", "arguments"),
    [("annotator", ["predict", ".", "--output", "out.csv"]), ("annotator.worker", [".", "1", "1", "1"])],
)
def test_a_command_and_a_job_are_set_up_before_numpy_or_opencv_loads(module, arguments):
    script = AT_IMPORT.format(libraries={"numpy", "cv2"}, expression="*state()")
    assert output_of(f"{script}runpy.run_module({module!r}, run_name='__main__')", *arguments) == "50000 1 1"


@pytest.mark.parametrize("module", ["ml.portable", "annotator.web.app", "annotator.models.predict"])
def test_telemetry_is_off_before_onnx_runtime_loads(module):
    script = AT_IMPORT.format(libraries={"onnxruntime"}, expression="os.environ['ORT_DISABLE_TELEMETRY']")
    assert output_of(f"{script}import {module}, onnxruntime") == "1"


def test_telemetry_is_turned_off_if_the_host_has_loaded_onnx_runtime_already():
    script = "import sys, unittest.mock; sys.modules['onnxruntime'] = runtime = unittest.mock.Mock(); import ml; "
    assert output_of(f"{script}print(runtime.disable_telemetry_events.called)") == "True"
