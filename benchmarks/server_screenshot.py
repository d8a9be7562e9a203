"""The page's picture in the docs, of drawn figures: `python -m benchmarks.server_screenshot`."""

from __future__ import annotations

import tempfile
from pathlib import Path

from benchmarks.report import ROOT
from benchmarks.server_process import ServerProcess
from reid_sdk.images import encode_png
from reid_sdk.images.figures import draw_figure
from serving.client import Client
from tests.serving.browser import chromium

NAMES = ("Ana", "Bo", "Chidi", "Dara", "Emil", "Farah", "Gus", "Hana", "Ivo", "Jun")
CAMERAS = ("Entrance", "Lobby", "Canteen", "Car park")
MORNING = 1_777_626_000


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess("--gallery", Path(folder) / "drawn.db") as server,
        Client(server.url) as client,
        chromium() as browser,
    ):
        for person, name in enumerate(NAMES):
            for at, camera in enumerate(CAMERAS):
                when = MORNING + 1517 * at + 233 * person
                client.enroll(name, draw_figure(person, at), camera=camera, time=when)
        page = browser.new_page(viewport={"width": 1280, "height": 800}, locale="en-GB")
        page.goto(server.url)
        page.get_by_text("Matches appear here").wait_for()
        query = encode_png(draw_figure(0, 1, 5))
        page.set_input_files("#file", {"name": "a.png", "mimeType": "image/png", "buffer": query})
        page.locator(".card img").nth(7).wait_for()
        page.screenshot(path=ROOT / "docs" / "server.png")


if __name__ == "__main__":
    main()
