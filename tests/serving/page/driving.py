"""Using the page as its operator does."""

from datetime import UTC, datetime

import numpy as np
import pytest
from playwright.sync_api import expect

from reid_sdk.images import encode_png
from tests.serving.support import figure

MARKUP = '<img src=x onerror="document.title=1">'
NOON = datetime(2026, 5, 1, 12, tzinfo=UTC).timestamp()
FRAME = encode_png(np.tile(np.hstack([figure(n) for n in range(10)]), (3, 1, 1)))  # 640 x 384
HAND_OVER = """([kind, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], "given.png", {type: "image/png"}));
    document.body.dispatchEvent(kind === "paste"
        ? new ClipboardEvent(kind, {clipboardData: data, bubbles: true})
        : new DragEvent(kind, {dataTransfer: data, bubbles: true}));
}"""


def visit(page, server):
    page.goto(server.url)
    expect(page.locator("#verdict")).to_contain_text("Matches appear here")


def give(page, data, how="paste"):
    page.evaluate(HAND_OVER, [how, list(data)])


def choose(page, data):
    page.set_input_files("#file", {"name": "given.png", "mimeType": "image/png", "buffer": data})


def press_on(page, text):
    """Tab to the control with this text, and press Enter."""
    expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()
    focused = "document.activeElement.matches('a, button') ? document.activeElement.innerText : ''"
    for _ in range(60):
        if text in page.evaluate(focused):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    return pytest.fail(f"the keyboard cannot reach {text}")


def press(page, name):
    """A button of the topmost dialog, or else of the page."""
    page.get_by_role("button", name=name, exact=True).last.click()


def come_back(page):
    """The page looks for changes then, and not only every few seconds."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
