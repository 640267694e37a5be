"""Time the labelling screen on nir-22k, imported without labels, while the worker trains; then the peer, if any."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright

from benchmarks.rig import (
    BROWSER_FLAGS,
    Client,
    arguments,
    import_frames,
    served,
    show,
    spread,
    time_label_studio,
    with_label_studio,
    workspace,
)

# From the key or the click to the first animation frame in which the page has changed, as the peer is timed.
TIME_NEXT_CHANGE = """([type, selector, property]) => {
  const shown = () => {
    const element = document.querySelector(selector);
    return property ? element?.[property] : element?.dataset.frame;
  };
  const before = shown();
  window.took = new Promise((resolve) => addEventListener(type, (event) => {
    const look = () => shown() && shown() !== before
      ? resolve(performance.now() - event.timeStamp) : requestAnimationFrame(look);
    requestAnimationFrame(look);
  }, { capture: true, once: true }));
}"""
BYTES_LOADED = """performance.getEntriesByType("resource").filter((file) => /\\.(js|css)$/.test(file.name))
  .reduce((bytes, file) => bytes + file.transferSize, 0)"""


@contextmanager
def browsing(client: Client, *screen: str) -> Iterator[Page]:
    chromium = shutil.which("chromium")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS) as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        client.open_screen(page, *screen)
        yield page


def keep_training(client: Client) -> None:
    while not client.status()["training"]:
        for frame in client.queue(20):
            client.save(frame)
        time.sleep(1)


def press_enter(page: Page, times: int, pause_ms: int) -> list[float]:
    milliseconds = []
    for _ in range(times):
        page.wait_for_timeout(pause_ms)
        page.evaluate(TIME_NEXT_CHANGE, ["keydown", "[data-frame]", None])
        page.keyboard.press("Enter")
        milliseconds.append(page.evaluate("window.took"))
    return milliseconds


def click_to_fit(page: Page, times: int) -> list[float]:
    milliseconds = []
    for _ in range(times):
        page.wait_for_timeout(300)
        page.evaluate(TIME_NEXT_CHANGE, ["pointerup", "#origin", "textContent"])
        page.mouse.click(570, 450)
        milliseconds.append(page.evaluate("window.took"))
        page.keyboard.press("Enter")
    return milliseconds


def over_http(client: Client, times: int) -> list[float]:
    milliseconds = []
    (frame,) = client.queue(1)
    for _ in range(times):
        start = time.perf_counter()
        client.save(frame)
        (frame,) = client.queue(1)
        milliseconds.append(1000 * (time.perf_counter() - start))
    return milliseconds


def main() -> None:
    parser = with_label_studio(arguments(__doc__))
    parser.add_argument("--frames", type=int, default=2000, help="labelled in one tab")
    options = parser.parse_args()
    source = options.data / "nir-22k.zip"
    with workspace() as root:
        import_frames(root, source)
        with served(root) as client:
            keep_training(client)
            show({"save_and_next": spread(over_http(client, 300))})
            with browsing(client) as page:
                show({"script_and_style_kb": page.evaluate(BYTES_LOADED) // 1000})
                keep_training(client)
                show({"key_to_next_frame": spread(press_enter(page, 60, 700))})
                show({"click_to_fit": spread(click_to_fit(page, 40))})
                for frames, more in ((100, 0), (options.frames, options.frames - 200)):
                    press_enter(page, more, 20)
                    keep_training(client)
                    show({"after_frames": frames} | spread(press_enter(page, 100, 150)))
    time_label_studio(options)


if __name__ == "__main__":
    main()
