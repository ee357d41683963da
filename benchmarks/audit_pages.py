"""The size of the behavior page, and how quickly it opens and zooms in headless Chromium."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.measure import DATA
from seaken.pipelines.behavior.classification import behavior_episodes

DAYS = "galveston-2020-01-01.csv.gz", "us-east-and-gulf-2020-01-01.csv.zst"
ZOOM = """async () => {
  const start = performance.now();
  document.querySelector('[title="Zoom in"]').click();
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        path = Path(directory, "page.html")
        for day in DAYS:
            behavior_episodes(DATA / "tracks" / day, report=path)
            page, start = browser.new_page(viewport={"width": 1440, "height": 900}), time.time()
            page.goto(path.as_uri())
            opened_s, size_mb = time.time() - start, path.stat().st_size / 1e6
            zoom_ms = statistics.median(page.evaluate(ZOOM) for _ in range(5))
            print(f"{day}: {size_mb:.1f} MB, opens in {opened_s:.1f} s, zooms in {zoom_ms:.0f} ms")
            print(f"  {page.inner_text('.note')}")
