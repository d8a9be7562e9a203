import re

import pytest
from playwright.sync_api import expect

from tests.serving.browser import chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """In a zone two hours east of UTC. It may raise no error, and ask no other machine."""
    errors, urls = [], []
    page = browser.new_page(timezone_id="Africa/Johannesburg", locale="en-GB", has_touch=True)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    page.close()
    assert not errors
    assert all(re.match(r"(blob:)?http://127\.0\.0\.1:", url) for url in urls)
