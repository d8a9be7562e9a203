import re

import pytest
from playwright.sync_api import expect
from scipy.linalg import null_space

from reid_sdk.gallery import NewEntry
from tests.serving.page.driving import FRAME, MARKUP, NOON, choose, give, press, press_on, visit
from tests.serving.support import jpeg, metric, png, running, until


def test_search_filter_and_follow(page, server):
    for camera, hours in [("yard", 2), ("door", 0), ("door", 0.01), ("door", 4)]:
        server.client.enroll("Ana", png(1), camera=camera, time=NOON + 3600 * hours)
    server.client.enroll("Bo", png(2), camera="hall")
    visit(page, server)
    verdict, cards = page.locator("#verdict"), page.locator("#matches .card")

    give(page, png(50), "drop")
    expect(verdict).to_contain_text("No confident match")
    expect(verdict).to_contain_text(re.compile(r"nearest known person, \w+: it scores .* needs 0"))
    expect(verdict).to_contain_text("Open a result to confirm it")
    expect(cards).to_have_count(5)
    expect(page.locator(".confident")).to_have_count(0)

    give(page, png(1))
    expect(verdict).to_contain_text("Looks like Ana")
    expect(page.locator(".group h2")).to_have_text(["Ana", "Bo"])
    press(page, "Ranked")
    expect(verdict).to_contain_text("4 confident matches on 2 cameras")
    expect(cards.first).to_contain_text(re.compile(r"1\.00ConfidentAnayard1 May 202616:00:00"))
    expect(cards.last).to_contain_text("Time unknown")
    expect(cards.first.locator("img")).to_have_js_property("naturalWidth", 64)

    page.get_by_role("button", name="Timeline").click()
    expect(page.locator("#matches .visit h3")).to_have_text(["door", "yard", "door"])
    page.get_by_label("down to rank").fill("5")
    expect(page.locator("#matches .visit h3")).to_have_text(["door", "yard", "door", "hall"])
    page.get_by_role("button", name="Ranked").click()

    page.get_by_label("door").check()
    expect(cards).to_have_count(3)
    filters = page.locator("#filters")
    filters.get_by_label("From, time of day").fill("17:00")
    expect(verdict).to_contain_text("From has a time, but no date")
    filters.get_by_label("From", exact=True).fill("2026-05-01")
    expect(cards).to_have_text([re.compile("18:00:00")])
    filters.get_by_label("Until", exact=True).fill("2026-05-01")
    expect(verdict).to_contain_text("from 1 May 2026, 17:00:00, before 2 May 2026, 00:00:00")
    for until_time, said in [("16:00", "From must be before"), ("17:30", "No picture passes")]:
        filters.get_by_label("Until, time of day").fill(until_time)
        expect(verdict).to_contain_text(said)
    press(page, "Search everything")
    expect(cards).to_have_count(5)

    page.get_by_role("link", name="Follow this person").click()
    expect(page.locator("#person .visit p")).to_have_text(
        [re.compile(r"14:00:00\W+14:00:36"), "16:00:00", "18:00:00"]
    )
    page.get_by_role("button", name="Find elsewhere").click()
    expect(cards).to_have_text([re.compile("Bo")])


def test_a_rejection_lowers_its_like_and_a_match_says_why_it_is_not_confident(page, server):
    [coat] = server.reid.embed(png(1))
    bag, hat = null_space([coat]).T[:2]
    server.reid.gallery.add(["Bo", "Bo", "Ana"], [coat + 0.8 * bag] * 2 + [coat + 0.9 * hat])
    visit(page, server)
    give(page, png(1))
    expect(page.locator(".group h2")).to_have_text(["Bo", "Ana"])
    page.locator(".card").last.click()
    expect(page.locator("dialog")).to_contain_text("No: someone else is more alike")
    page.keyboard.press("ArrowRight")
    expect(page.locator("dialog h2")).to_have_text("Bo")
    press(page, "Not them")
    expect(page.locator(".group h2")).to_have_text(["Ana", "Bo"])


def test_a_name_is_found_behind_a_crowd_of_unnamed_pictures(page, server):
    [vector] = server.reid.embed(png(1))
    server.reid.gallery.write([NewEntry(vector, kind="indexed")] * 250)
    server.reid.gallery.add("Ana", vector + 0.02)
    server.reid.gallery.add(None, vector + 0.1, cameras="far")
    visit(page, server)
    give(page, png(1))
    expect(page.locator("#verdict")).to_contain_text("Looks like AnaAt least 241 confident")
    expect(page.locator("#matches .title")).to_have_text(["Camera unknown"] * 4 + ["far"])
    press(page, "Ranked")
    press(page, "Show more")
    expect(page.locator("#matches .card")).to_have_count(60)


def test_an_appearance_shows_its_span_and_its_person_is_listed_apart(page, server):
    [vector] = server.reid.embed(png(1))
    span = {"source": "/a.mp4", "offset": 3768, "first": 3763, "last": 3808, "time": NOON}
    server.reid.gallery.write_people([[NewEntry(vector, kind="indexed", **span)]])
    server.reid.gallery.new_people([NewEntry(-vector, kind="tracked")])
    visit(page, server)
    give(page, png(1))
    in_view = re.compile(r"13:59:55\W+14:00:40")
    card = page.locator("#matches .card").first
    expect(card).to_contain_text(in_view)
    card.click()
    expect(page.locator("dialog")).to_contain_text(re.compile(r"1:02:43\W+1:03:28"))
    page.get_by_role("button", name="Follow this person").click()
    expect(page.locator("#person .visit p").first).to_have_text(in_view)
    page.get_by_role("link", name="People").click()
    for kind, people in [("Unnamed", ["Person 2"]), ("In recordings", ["Person 1"])]:
        page.get_by_role("button", name=kind).click()
        expect(page.locator("#people-list .title")).to_have_text(people)


def test_a_dragged_box_is_in_the_pictures_own_pixels(page, server):
    visit(page, server)
    choose(page, FRAME)
    expect(page.locator("#verdict")).to_contain_text("Pick the person")
    shown = page.locator("#picture").bounding_box()
    scale = shown["width"] / 640
    assert abs(scale - 1) > 0.1
    for (x, y), button in [((256, 256), page.mouse.down), ((192, 128), page.mouse.up)]:
        page.mouse.move(shown["x"] + x * scale, shown["y"] + y * scale)
        button()
    page.get_by_role("button", name="Enrol…").click()
    page.get_by_role("combobox", name="Name").fill("Cy")
    page.get_by_label("Taken at").fill("2026-05-01T14:00")
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_contain_text("Looks like Cy")
    [entry] = server.client.entries()
    assert entry.box == pytest.approx((192, 128, 256, 256), abs=2)
    assert entry.time.timestamp() == NOON


def test_everything_by_keyboard_and_markup_stays_text(page, server):
    server.client.enroll("Taken", png(2))
    visit(page, server)
    with page.expect_file_chooser() as chooser:
        press_on(page, "Choose picture")
    chooser.value.set_files({"name": MARKUP, "mimeType": "image/png", "buffer": FRAME})
    press_on(page, "Add box")
    for key in ("ArrowRight", "ArrowRight", "Shift+ArrowDown"):
        page.keyboard.press(key)
    press_on(page, "Enrol…")
    for text in (MARKUP, "\t", MARKUP):
        page.keyboard.press("Tab") if text == "\t" else page.keyboard.insert_text(text)
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_contain_text(f"Looks like {MARKUP}")
    expect(page.locator("#cameras")).to_have_text(MARKUP)
    entry = server.client.entries()[-1]
    assert (entry.name, entry.camera, entry.box) == (MARKUP, MARKUP, (294, 96, 370, 292))

    press_on(page, "People")
    press_on(page, "1 picture")
    expect(page.locator("#person-name")).to_have_text(MARKUP)
    expect(page.locator("#person h3")).to_have_text(MARKUP)
    assert (page.title(), page.locator("img[src=x]").count()) == ("Find a person", 0)

    press_on(page, "Rename…")
    page.keyboard.type("Taken\n")
    expect(page.locator("dialog h2").last).to_have_text(f"Merge {MARKUP} into Taken?")
    page.keyboard.press("Escape")
    expect(page.get_by_role("alert")).to_have_text("Nothing was changed.")
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.type("Di\n")
    expect(page.locator("#person-name")).to_have_text("Di")

    press_on(page, "Forget…")
    expect(page.locator("dialog")).to_be_visible()
    page.keyboard.press("Enter")  # the focus starts on Cancel
    expect(page.locator("dialog")).to_have_count(0)
    assert len(server.client.people()) == 2
    press_on(page, "Forget…")
    expect(page.locator("dialog")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#people-list .title")).to_have_text(["Taken"])
    expect(page.locator("#matches h2")).to_have_text(["Taken"])


def test_erasing_a_picture_names_the_file_that_remains(page, server):
    [vector] = server.reid.embed(png(1))
    server.reid.gallery.write([NewEntry(vector, None, "indexed", source=MARKUP, offset=75)])
    visit(page, server)
    give(page, png(1))
    expect(page.locator(".card")).to_contain_text("No picture kept")
    page.locator(".card").click()
    expect(page.locator("dialog")).to_contain_text("0:01:15")
    page.get_by_role("button", name="Erase picture…").click()
    page.get_by_role("button", name="Erase", exact=True).click()
    expect(page.locator("dialog li")).to_have_text(MARKUP)
    assert len(server.reid.gallery) == 0


def test_the_key_is_asked_for_and_failures_are_said(page):
    with running(key="open sesame", pixels=100_000) as server:
        server.client.enroll("Ana", jpeg(1))
        page.goto(server.url)
        for key, alerts in (("wrong", ["That is not the key."]), ("open sesame", [])):
            page.get_by_label("API key", exact=True).fill(key)
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_have_text(alerts)
        verdict = page.locator("#verdict")
        expect(verdict).to_contain_text("Matches appear here")
        give(page, png(1))
        expect(page.locator(".card img")).to_have_js_property("naturalWidth", 64)
        give(page, b"words")
        expect(verdict).to_contain_text("(given.png): cut off, or not one of")
        expect(page.locator(".card")).to_have_count(0)
        choose(page, FRAME)
        expect(verdict).to_contain_text("over the limit of 0.1 megapixels")


def test_another_sites_page_gets_nothing(page, server, idle_server):
    server.client.enroll("Ana", png(1))
    page.goto(f"{idle_server.url}/healthz")  # another origin
    page.evaluate(
        """async (url) => {
            new Image().src = `${url}/v1/entries/1/thumbnail`;
            const options = {method: "POST", mode: "no-cors", body: new Blob(['{"who": 1}'])};
            await fetch(`${url}/v1/forget`, options).catch(() => {});
        }""",
        server.url,
    )
    for route in ("/v1/forget", "/v1/entries/{id}/thumbnail"):
        name = f'reid_requests_total{{route="{route}",status="403"}}'
        until(lambda name=name: metric(server.http, name))
    assert len(server.reid.gallery) == 1
