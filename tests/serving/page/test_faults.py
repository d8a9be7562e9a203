"""What the page does when the server, the key, the history or the screen is not as it began."""

import io

import numpy as np
import PIL.Image
from playwright.sync_api import expect

from reid_sdk.gallery import NewEntry
from tests.serving.page.driving import FRAME, NOON, choose, come_back, give, press, visit
from tests.serving.support import figure, images, model_held, png, running


def test_a_rename_and_a_forget_on_another_replica_reach_every_view(page, postgres):
    location = postgres.new_database()
    with running(gallery=location) as server, running(gallery=location) as other:
        other.client.enroll("Ana", [png(1), png(1)])
        data = {"name": "Ana", "once": True}
        server.http.post("/v1/enroll", files=images(png(1)), data=data).raise_for_status()
        visit(page, server)
        give(page, png(1))
        page.locator(".card").first.click()
        expect(page.locator("dialog h2")).to_have_text("Ana")
        other.client.rename("Ana", "Bo")
        come_back(page)
        expect(page.locator("dialog h2")).to_have_text("Bo")
        expect(page.locator("#verdict")).to_contain_text("Looks like Bo")
        press(page, "Search with this")
        expect(page.locator(".card")).to_have_count(1)
        page.get_by_role("link", name="Follow this person").click()
        press(page, "Forget…")
        expect(page.locator("dialog")).to_contain_text("2 pictures")
        other.client.forget("Bo")
        come_back(page)
        expect(page.locator("#person-name")).to_have_text("Not in the gallery")
        expect(page.locator("dialog, .photo, #picture[src]")).to_have_count(0)
        expect(page.locator("body")).not_to_contain_text("Bo")


def test_a_slow_or_absent_server_is_said_and_nothing_stale_stays(page, server):
    server.client.enroll("Ana", png(1))
    page.clock.install()
    page.add_init_script("setInterval = () => 0")  # or its look for changes could time out too
    visit(page, server)
    verdict = page.locator("#verdict")
    give(page, png(1))
    expect(verdict).to_contain_text("Looks like Ana")
    with model_held(server):
        with page.expect_request("**/v1/search"):
            give(page, png(2))
        expect(verdict).to_contain_text("Searching…")
        expect(page.locator(".card")).to_have_count(0)
        page.clock.fast_forward(21_000)
        expect(verdict).to_contain_text("did not answer within 20 seconds")
    press(page, "Try again")
    expect(verdict).to_contain_text("No confident match")

    page.route("**/v1/people?*", lambda route: route.abort())
    page.get_by_role("link", name="People").click()
    page.get_by_label("Find a name").fill("a")
    expect(page.locator("#people-note")).to_contain_text("The server does not answer")
    page.unroute("**/v1/people?*")
    press(page, "Try again")
    expect(page.locator("#people-list .title")).to_have_text(["Ana"])


def test_an_enrolment_whose_answer_is_lost_is_stored_once(page, server):
    def lose(route):
        server.client.enroll("Ana", png(1))  # the browser does not show a test what it uploads
        route.abort()

    visit(page, server)
    give(page, png(1))
    page.route("**/v1/enroll", lose, times=1)
    press(page, "Enrol…")
    page.keyboard.type("Ana\n")
    expect(page.get_by_role("alert")).to_contain_text("trying again is safe")
    press(page, "Enrol")
    expect(page.locator("#toast")).to_have_text("Enrolled. Ana has 1 picture.")


def test_a_picture_ticked_after_a_failed_forget_is_erased_too(page, server):
    server.client.enroll("Ana", png(1))
    [vector] = server.reid.embed(png(1))
    server.reid.gallery.new_people([NewEntry(vector, kind="indexed", offset=1)] * 2)
    page.goto(f"{server.url}/#/person/1")
    page.route("**/v1/forget", lambda route: route.abort(), times=1)
    press(page, "Forget…")
    page.locator(".offered input").first.check()
    press(page, "Forget")
    expect(page.get_by_role("alert")).to_contain_text("trying again is safe")
    page.locator(".offered input").last.check()
    press(page, "Forget")
    expect(page.locator("#toast")).to_have_text("Erased 3 pictures.")
    assert len(server.reid.gallery) == 0


def test_a_changed_key_hides_everything_and_a_waiting_action_can_be_cancelled(page):
    with running(key="new") as server:
        server.client.enroll("Ana", png(1))
        page.goto(f"{server.url}/#/person/1")
        page.get_by_label("API key", exact=True).fill("new")
        press(page, "Unlock")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        press(page, "Forget…")
        expect(page.get_by_text("Forget Ana?")).to_be_visible()
        page.evaluate(
            """() => {
                sessionStorage.setItem("key", "old");
                document.querySelector("dialog .primary").click();
            }"""
        )
        expect(page.get_by_text("The API key has changed")).to_be_visible()
        expect(
            page.get_by_text("Ana").or_(page.locator(".photo")).locator("visible=true")
        ).to_have_count(0)
        press(page, "Cancel and sign out")
        expect(page.get_by_text("This server needs its API key")).to_be_visible()
        assert len(server.client.people()) == 1


def test_reload_keeps_the_search_and_back_undoes_one_step(page, server):
    for name, person, camera in [("Ana", 1, "door"), ("Bo", 2, "yard")]:
        server.client.enroll(name, png(person), camera=camera)
    visit(page, server)
    verdict, dialog = page.locator("#verdict"), page.locator("dialog")
    for person, name in [(1, "Ana"), (2, "Bo")]:
        give(page, png(person))
        expect(verdict).to_contain_text(f"Looks like {name}")
    page.go_back()
    expect(verdict).to_contain_text("Looks like Ana")
    page.get_by_label("yard").check()
    expect(verdict).to_contain_text("Searched only cameras yard")
    page.reload()
    expect(page.locator(".group h2")).to_have_text(["Bo"])
    for close in (page.go_back, lambda: press(page, "Close")):
        page.locator(".card").click()
        expect(dialog).to_be_visible()
        close()
        expect(dialog).to_have_count(0)
        expect(page.get_by_label("yard")).to_be_checked()
    page.go_back()
    expect(verdict).to_contain_text("Looks like Ana")


def test_pictures_are_read_as_the_commands_read_them_and_a_phone_scrolls(page, server):
    def saved(pixels, kind, **options):
        PIL.Image.fromarray(pixels[..., ::-1]).save(data := io.BytesIO(), kind, **options)
        return data.getvalue()

    server.client.enroll("Ana", png(1))
    (turned := PIL.Image.Exif())[274] = 6
    page.set_viewport_size({"width": 390, "height": 600})
    visit(page, server)
    verdict = page.locator("#verdict")
    for data, said in [
        (saved(np.rot90(figure(1)), "WEBP", lossless=True, exif=turned), "Looks like Ana"),
        (saved(np.zeros((1920, 1080, 3), np.uint8), "PNG"), "Pick the person"),
        (saved(figure(1), "TIFF"), "Looks like Ana"),
    ]:
        page.evaluate("scrollTo(0, 0)")
        choose(page, data)
        expect(verdict).to_contain_text(said)
    expect(verdict).to_be_in_viewport()

    choose(page, FRAME)
    expect(verdict).to_contain_text("Pick the person")
    page.evaluate("scrollTo(0, 0)")
    shown, touch = page.locator("#picture").bounding_box(), page.context.new_cdp_session(page)
    for kind, at in [("Start", 150), ("Move", 100), ("Move", 20), ("End", 0)]:
        points = [{"x": shown["x"] + 50 + at / 5, "y": shown["y"] + at}] * bool(at)
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    page.wait_for_function("() => scrollY > 0")
    expect(page.locator("#box")).to_be_hidden()


def test_the_timeline_shows_gaps_and_doubt_and_arrows_move_through_true_shapes(page, server):
    for seconds in (0, 270):
        server.client.enroll("Ana", png(1), camera="door", time=NOON + seconds)
    other = {"offset": 9, "box": (0, 0, 30, 90), "thumbnail": server.client.thumbnail(1)}
    server.reid.gallery.write([NewEntry(np.ones(96), kind="tracked", **other)])
    visit(page, server)
    give(page, png(1))
    press(page, "Timeline")
    page.get_by_label("down to rank").fill("3")
    expect(page.locator(".lane button")).to_have_count(2)
    expect(page.locator(".visit:has(.doubtful)")).to_contain_text(
        "0:00:09 into the tracked footage"
    )
    page.locator(".visit .shot").first.click()
    page.keyboard.press("ArrowLeft")
    expect(page.locator("dialog")).to_contain_text("3 of 3")
    expect(page.locator("dialog img")).to_have_css("width", "96px")
