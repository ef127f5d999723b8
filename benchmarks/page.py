"""Timing of the review page in headless Chromium."""

import shutil
import statistics
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks import common

_STEP_COUNT = 21
_ARE_IMAGES_LOADED_SCRIPT = """(selector) => {
    const images = [...document.querySelectorAll(selector)];
    return images.length && images.every((image) => image.complete && image.naturalWidth);
}"""
_MEASURE_STEP_SCRIPT = f"""async () => {{
    const areImagesLoaded = {_ARE_IMAGES_LOADED_SCRIPT};
    const startTime = performance.now();
    const title = document.getElementById("title");
    const previousTitle = title.textContent;
    document.body.dispatchEvent(new KeyboardEvent("keydown", {{key: "ArrowRight", bubbles: true}}));
    while (title.textContent === previousTitle || !areImagesLoaded("#frame-images img"))
        await new Promise(requestAnimationFrame);
    return performance.now() - startTime;
}}"""


def measure_page(root: Path) -> dict[str, str]:
    """Return table cells with the time to start the server, show the grid, and show a frame."""
    from playwright.sync_api import sync_playwright

    command = common.build_command("-C", root, "view", "--no-browser")
    with sync_playwright() as playwright, ExitStack() as stack:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        start_time = time.perf_counter()
        server = stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        )
        stack.callback(server.terminate)
        assert server.stdout is not None
        url = server.stdout.readline()
        server_ready_time = time.perf_counter()
        page.goto(url)
        page.wait_for_function(_ARE_IMAGES_LOADED_SCRIPT, arg=".tile img")
        grid_ready_time = time.perf_counter()
        page.locator(".tile").first.click()
        page.wait_for_function(_ARE_IMAGES_LOADED_SCRIPT, arg="#frame-images img")
        step_durations_ms = [page.evaluate(_MEASURE_STEP_SCRIPT) for _ in range(_STEP_COUNT)]
    return {
        "`view`, until it serves": f"{server_ready_time - start_time:.2f} s",
        "The page's first screen": f"{grid_ready_time - server_ready_time:.2f} s",
        "The page's next frame": f"{statistics.median(step_durations_ms):.0f} ms",
    }
