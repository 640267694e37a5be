"""A long recording at 120 Hz, made by repeating pupil-core: its import, its page, the worker, and its exports."""

import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import Page

from benchmarks.rig import Client, Json, arguments, served, show, spread, timed, workspace
from benchmarks.screen import browsing

_RATE = 120
_SUMMARY = "/api/datasets/set/video?path=long.mp4"
_PLAY_SECONDS, _SEEKS = 10, 40
# From the click to the first animation frame with another picture and its shape.
_TIME_SEEK = """() => {
  const { dataset } = document.querySelector("#stage"), before = dataset.index;
  window.took = new Promise((resolve) => addEventListener("pointerdown", (event) => {
    const look = () => dataset.index !== before
      ? resolve(performance.now() - event.timeStamp) : requestAnimationFrame(look);
    requestAnimationFrame(look);
  }, { capture: true, once: true }));
}"""
_SHOWN_WITHIN = """(seconds) => new Promise((resolve) => {
  const { dataset } = document.querySelector("#stage"), shown = new Set(), end = performance.now() + 1000 * seconds;
  const look = () => {
    shown.add(Number(dataset.index));
    if (performance.now() < end) requestAnimationFrame(look);
    else resolve([...shown]);
  };
  look();
})"""


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--hours", type=float, default=1)
    parser.add_argument("--no-waiting", action="store_true", help="Stop before the worker has finished.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, workspace() as root:
        video = _long_video(options.data, Path(scratch), round(options.hours * 3600 * _RATE))
        empty = _size(root)
        with served(root) as client:
            start = time.perf_counter()
            show({"import": timed("annotator", "import", video, "--dataset", "set", cwd=root)})
            with browsing(client, "video?path=long.mp4", "#origin:text('Proposal')") as page:
                show({"ms_from_opening_the_page_to_its_proposal": round(page.evaluate("performance.now()"))})
                show({"while_tracking": _watch(page)})
            show({"largest_worker_mb": _wait_for_track(client, 60 if options.no_waiting else None)})
            if options.no_waiting:
                return
            show({"seconds_until_all_is_tracked": round(time.perf_counter() - start)})
            with browsing(client, "video?path=long.mp4") as page:
                show({"afterwards": _watch(page)})
        show({"file_mb": video.stat().st_size / 1e6, "workspace_mb": (_size(root) - empty) / 1e6})
        for name in ("trace", "nwb"):
            show(
                {
                    name: timed(
                        "annotator", "export", Path(scratch, name), "--dataset", "set", "--format", name, cwd=root
                    )
                }
            )


def _long_video(data: Path, scratch: Path, frames: int) -> Path:
    """Keyframes are 250 frames apart, as x264 has them by default."""
    shutil.unpack_archive(data / "recordings.zip", scratch)
    source, once, video = scratch / "recordings/pupil-core/eye0.mp4", scratch / "once.mp4", scratch / "long.mp4"
    for options in (
        ("-r", _RATE, "-i", source, "-c:v", "libx264", "-preset", "veryfast", "-crf", 17, once),
        ("-stream_loop", -1, "-i", once, "-c", "copy", "-frames:v", frames, video),
    ):
        subprocess.run(["ffmpeg", "-loglevel", "error", *map(str, options)], check=True)
    return video


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def _watch(page: Page) -> Json:
    page.wait_for_selector("#facts:has-text('frames')")
    page.keyboard.press("Space")
    shown = page.evaluate(_SHOWN_WITHIN, _PLAY_SECONDS)
    page.keyboard.press("Space")
    overview, places, seeks = page.locator("#overview .u-over"), random.Random(0), []
    for _ in range(_SEEKS):
        page.wait_for_timeout(700)
        page.evaluate(_TIME_SEEK)
        overview.click(position={"x": places.uniform(1, 1000), "y": 10})
        seeks.append(page.evaluate("window.took"))
    return {
        "pictures_a_second": round(len(shown) / _PLAY_SECONDS, 1),
        "of_real_time": round((max(shown) - min(shown)) / _RATE / _PLAY_SECONDS, 2),
        "seek": spread(seeks),
    }


def _wait_for_track(client: Client, seconds: float | None) -> int:
    """Return the most memory that a worker's process has had meanwhile."""
    largest, end = 0, time.monotonic() + (seconds or float("inf"))
    client.hang_up()
    while time.monotonic() < end and client.call(_SUMMARY)["waiting"]:
        for _ in range(10):
            time.sleep(0.5)
            workers = (each for each in psutil.Process().children(recursive=True) if each.nice() > 0)
            largest = max([largest, *(each.memory_info().rss for each in workers)])
        client.hang_up()
    return largest // 2**20


if __name__ == "__main__":
    main()
