from playwright.sync_api import expect

from reid_sdk.gallery import NewEntry
from tests.serving.page.driving import give, press, visit
from tests.serving.support import png

LONG = "Yuki Evans of the night shift, loading bay"


def test_names_are_found_however_they_are_typed(page, server):
    names = {"O'Neill": "Seán O\u2019Neill", "lukasz": "Łukasz Żak", "Evans Yuki": LONG}
    server.reid.gallery.add(names.values(), server.reid.embed([png(1)] * 3))
    page.goto(f"{server.url}/#/people")
    titles = page.locator("#people-list .title")
    expect(titles).to_have_count(3)
    for typed, name in names.items():
        page.get_by_label("Find a name").fill(typed)
        expect(titles).to_have_text([name])
    assert titles.evaluate("title => title.scrollWidth <= title.clientWidth")


def test_it_asks_before_a_near_name_and_before_an_unlike_picture(page, server):
    server.client.enroll("Ana Li", png(1))
    visit(page, server)
    give(page, png(2))
    press(page, "Enrol…")
    page.keyboard.type("ana  li")
    expect(page.locator("#known-names option")).to_have_attribute("value", "Ana Li")
    press(page, "Enrol")
    expect(page.locator("dialog h2").last).to_have_text("Is this Ana Li?")
    press(page, "Continue")
    expect(page.locator("dialog h2").last).to_have_text("This does not look like Ana Li")
    assert len(server.reid.gallery) == 1
    press(page, "Add it anyway")
    expect(page.locator("#toast")).to_have_text("Enrolled. Ana Li has 2 pictures.")


def test_name_merge_move_add_and_forget_with_unnamed_sightings(page, server):
    gallery, [ana, other] = server.reid.gallery, server.reid.embed([png(1), png(2)])
    seen = [NewEntry(vector, kind="indexed", offset=1) for vector in (ana, other, ana)]
    gallery.new_people(seen)
    page.goto(f"{server.url}/#/person/1")
    name, facts = page.locator("#person-name"), page.locator("#person-facts")
    press(page, "Name…")
    page.keyboard.type("Ana\n")
    expect(name).to_have_text("Ana")

    press(page, "Merge…")
    page.keyboard.type("Person 2\n")
    press(page, "Merge")
    expect(facts).to_have_text("Person 2 · 2 pictures")
    expect(name).to_have_text("Ana")

    page.locator(".shot").last.click()
    press(page, "Move picture…")
    press(page, "Move")
    expect(facts).to_have_text("Person 2 · 1 picture")
    assert gallery.entry(2).person is None

    press(page, "Add pictures…")
    page.set_input_files("dialog input", {"name": "a.png", "mimeType": "", "buffer": png(1)})
    press(page, "Add")
    expect(facts).to_have_text("Person 2 · 2 pictures")

    press(page, "Forget…")
    page.locator(".offered input").check()
    press(page, "Forget")
    expect(page.locator("#toast")).to_have_text("Erased 3 pictures.")
    assert [entry.entry for entry in gallery.entries()] == [2]
