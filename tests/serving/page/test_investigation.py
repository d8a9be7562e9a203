import re
from zipfile import ZipFile

import numpy as np
import pytest
from playwright.sync_api import expect

from reid_sdk.images import encode_png
from reid_sdk.indexing.recordings import IndexOptions, index_recording
from reid_sdk.video.detectors.base import Detections
from reid_sdk.video.recordings import Recording
from tests.scenes import band_model, film, scene
from tests.serving.firefox import firefox
from tests.serving.page.driving import NOON, choose, press, visit
from tests.serving.support import running, until


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A server with two recordings, and a screenshot whose second person is in both."""
    folder, (screenshot, boxes) = tmp_path_factory.mktemp("site"), scene((2, 50), (1, 300))
    (folder / "screenshot.png").write_bytes(encode_png(screenshot))
    found = Detections(boxes, np.ones(2))
    with running(band_model(), detector=lambda: lambda frame: found) as server:
        for at, camera in enumerate(["door", "yard"]):
            video = film(folder / f"{camera}.avi", 3, (1, 0, 3, 20), (2 + at, 0, 3, 120))
            recording = Recording(video, camera, NOON + 60 * at, video.with_suffix(".det"))
            index_recording(server.reid, recording, IndexOptions())
        yield server, folder / "screenshot.png"


def test_firefox_searches_plays_and_exports(site, tmp_path):
    server, screenshot = site
    with firefox(tmp_path) as tab:
        tab.goto(server.url)
        tab.wait_for("document.body.innerText.includes('Matches appear here')")
        tab.choose("#file", screenshot)
        tab.click("[aria-label='Person 2 from the left']")
        tab.click(".card.confident")
        tab.wait_for("document.querySelector('video')?.currentTime > 0")
        for button in ("[value=confirmed]", "dialog .buttons button", "#export", "dialog .primary"):
            tab.click(button)
        report = tmp_path / "sightings.html"
        until(lambda: report.exists() and report.read_text().endswith("</section>"))
    assert re.findall('<img alt="(.*?)"', report.read_text()) == [
        "The query",
        "The person",
        "The scene",
    ]


def test_an_upright_frame_is_not_left_searched_as_one_person(page, site):
    server, _ = site
    visit(page, server)
    choose(page, encode_png(np.full((576, 360, 3), 99, np.uint8)))
    expect(page.locator("#verdict")).to_contain_text("Pick the person")
    press(page, "Person 1 from the left")
    expect(page.locator(".card")).to_have_count(4)


def test_from_a_screenshot_to_a_report_and_the_visits(page, site):
    server, screenshot = site
    visit(page, server)
    choose(page, screenshot.read_bytes())
    press(page, "Person 2 from the left")
    expect(page.locator(".group").first.locator(".confident")).to_have_count(2)
    page.locator(".card").first.click()
    page.wait_for_function("() => document.querySelector('video').currentTime > 0")
    for place, verdict in enumerate(["Same person", "Same person", "Not them"], 1):
        expect(page.locator("dialog")).to_contain_text(f"{place} of 4")
        press(page, verdict)
        page.keyboard.press("ArrowRight")
    press(page, "Close")
    expect(page.locator("#findings")).to_contain_text(re.compile("2 matches.*1 rejected", re.S))
    expect(page.locator(".card")).to_have_count(1)

    press(page, "Export…")
    page.get_by_label("ZIP").check()
    with page.expect_download() as download:
        press(page, "Export")
    with ZipFile(download.value.path()) as archive:
        assert len(archive.namelist()) == 4
        report = archive.read("report.html").decode()
    assert re.findall("<h2>(.*?)</h2>", report) == ["Looking for", "1. door", "2. yard"]
    assert "2026-05-01 14:01:00+02:00" in report

    page.get_by_role("link", name="Visits").click()
    expect(page.locator("#visits-summary")).to_contain_text("3 different people")
    expect(page.locator("#visits table").first).to_contain_text("dooryard11")
    page.locator("#visits").get_by_label("From", exact=True).fill("2026-05-02")
    expect(page.locator("#visits-summary")).to_contain_text("0 different people")
