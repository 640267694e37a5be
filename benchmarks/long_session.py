"""Measure a tab's memory after 100 and after 2,000 frames.

An attached driver makes the tab keep every response for inspection, so the page presses Enter by itself while the
driver is away.
"""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.rig import BROWSER_FLAGS, arguments, import_frames, served, show, workspace

PRESS_ENTER = """(times) => {
  const timer = setInterval(() => {
    if (!document.querySelector("[data-frame]")) return;
    dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    if (!--times) clearInterval(timer);
  }, 40);
}"""


@contextmanager
def attached(profile: Path) -> Iterator[Page]:
    port_file = profile / "DevToolsActivePort"
    while not port_file.exists() or not port_file.read_text():
        time.sleep(0.1)
    port = port_file.read_text().split()[0]
    with sync_playwright() as driver:
        yield driver.chromium.connect_over_cdp(f"http://127.0.0.1:{port}").contexts[0].pages[0]


def measure_memory(profile: Path, browser: psutil.Process) -> dict[str, float]:
    with attached(profile) as page:
        devtools = page.context.new_cdp_session(page)
        devtools.send("HeapProfiler.collectGarbage")
        heap = devtools.send("Runtime.getHeapUsage")
        nodes = devtools.send("Memory.getDOMCounters")["nodes"]
    time.sleep(3)
    tabs = [process for process in browser.children(recursive=True) if "=renderer" in str(process.cmdline())]
    tab = max(tabs, key=lambda process: process.cpu_times().user)
    script_mb = (heap["usedSize"] + heap["backingStorageSize"]) / 1e6
    return {"tab_mb": tab.memory_full_info().uss // 10**6, "script_mb": script_mb, "nodes": nodes}


def main() -> None:
    source = arguments(__doc__).parse_args().data / "nir-22k.zip"
    with workspace() as root, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        import_frames(root, source)
        # Without the sandbox, as under Playwright: the only page is the product's own.
        flags = ["--headless", "--no-sandbox", "--window-size=1440,900", "--remote-debugging-port=0", *BROWSER_FLAGS]
        command = [shutil.which("chromium") or "chromium", *flags, f"--user-data-dir={profile}", "about:blank"]
        with served(root, "--no-worker") as client, subprocess.Popen(command, stderr=subprocess.DEVNULL) as browser:
            try:
                with attached(Path(profile)) as page:
                    client.open_screen(page)
                for frames in (100, 1000, 2000):
                    with attached(Path(profile)) as page:
                        page.evaluate(PRESS_ENTER, frames - client.status()["labelled"])
                    while client.status()["labelled"] < frames:
                        time.sleep(1)
                    show({"after_frames": frames} | measure_memory(Path(profile), psutil.Process(browser.pid)))
            finally:
                browser.terminate()


if __name__ == "__main__":
    main()
