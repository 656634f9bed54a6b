"""Train on tables with hostile names, and look at the run's report in headless Chromium.

python scripts/check_report.py target/debug/halograph [--screenshot FILE.png]
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

NAMES = [
    "<script>document.title='ran'</script>",
    "<img src=x.png>",
    "a & b'c",
    "long " * 40 + "name",
]


def train(binary: Path, folder: Path) -> Path:
    nodes = (f"n{n},{n * 7 % 11 + n % 4 * 3},{NAMES[n % 4]}\n" for n in range(400))
    (folder / "nodes.csv").write_text("id,</li><h1>size,label\n" + "".join(nodes))
    (folder / "edges.csv").write_text("".join(f"n{n},n{n * 5 % 400}\n" for n in range(400)))
    command = [
        str(binary),
        "train",
        str(folder),
        "device=cpu",
        "epochs=40",
        "effort=quick",
        "--out",
        f"{folder}/run",
    ]
    environment = {**os.environ, "HALOGRAPH_CACHE": f"{folder}/cache"}
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return folder / "run" / "report.html"


def check(page: Page, report: Path) -> None:
    requests, faults = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.goto(report.as_uri())
    assert requests == [report.as_uri()] and not faults, (requests, faults)
    assert page.title().startswith("auto on") and page.locator("script, img, li h1").count() == 0
    assert sorted(page.locator(".matrix th[scope=row]").all_text_contents()) == sorted(NAMES)
    assert "</li><h1>size" in page.locator(".bars th").all_text_contents()
    # The loss, three scores and one history are drawn across their charts, beside the calibration.
    boxes = [line.bounding_box() for line in page.locator("polyline").all()]
    assert len(boxes) == 6 and sum(bool(box and box["width"] > 200) for box in boxes) >= 5, boxes
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), (
        "it scrolls sideways"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--screenshot", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = train(args.binary, Path(folder))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for width in [360, 1100]:
            page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
            check(page, report)
        if args.screenshot:
            page.screenshot(path=args.screenshot, full_page=True)
    print("the report passed in Chromium")


if __name__ == "__main__":
    main()
