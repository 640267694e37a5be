"""A tab's memory after 100 and after 2,000 frames.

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

PRESS = """(times) => {
  const timer = setInterval(() => {
    if (!document.querySelector("[data-frame]")) return;
    dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    if (!--times) clearInterval(timer);
  }, 40);
}"""


@contextmanager
def attached(profile: Path) -> Iterator[Page]:
    while not (note := profile / "DevToolsActivePort").exists() or not note.read_text():
        time.sleep(0.1)
    with sync_playwright() as driver:
        yield driver.chromium.connect_over_cdp(f"http://127.0.0.1:{note.read_text().split()[0]}").contexts[0].pages[0]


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
                        page.evaluate(PRESS, frames - client.status()["labelled"])
                    while client.status()["labelled"] < frames:
                        time.sleep(1)
                    with attached(Path(profile)) as page:
                        devtools = page.context.new_cdp_session(page)
                        devtools.send("HeapProfiler.collectGarbage")
                        heap, nodes = devtools.send("Runtime.getHeapUsage"), devtools.send("Memory.getDOMCounters")
                    time.sleep(3)
                    tabs = [p for p in psutil.Process(browser.pid).children(True) if "=renderer" in str(p.cmdline())]
                    tab = max(tabs, key=lambda process: process.cpu_times().user)
                    figures = {
                        "script_mb": (heap["usedSize"] + heap["backingStorageSize"]) / 1e6,
                        "nodes": nodes["nodes"],
                    }
                    show({"after_frames": frames, "tab_mb": tab.memory_full_info().uss // 10**6} | figures)
            finally:
                browser.terminate()


if __name__ == "__main__":
    main()
