"""The first run, the live picture and its regions."""

import json
import signal

from playwright.sync_api import expect

from tests.harness import eventually
from tests.harness.browser import (
    PHONE,
    answer,
    everything_in,
    go,
    log_in,
    notice,
    press,
    screenshot,
    sheet,
    undo,
    visitor,
)
from tests.harness.faces import face, photo, scene
from tests.harness.servers import Mjpeg


def camera_with(who):
    return Mjpeg(lambda i: scene([(face(who, 1 + i // 3 % 8), 99, 99)], seed=i), fps=8)


def drawn(daemon):
    regions = json.loads((daemon.state / "regions.json").read_text())["sources"].get("door", [])
    return [[round(share, 1) for share in region] for region in regions]


def test_a_newcomer_starts_from_nothing(make_daemon, page):
    with camera_with(35) as camera:
        daemon = make_daemon(f'[sources.door]\ninput = "{camera.url}"', people={}, inbox=False)
        daemon.people.rmdir()
        daemon.start(ready=False).wait("heartbeat")
        page.goto(f"http://{daemon.http}/")
        page.get_by_label("Link or secret").fill("a guess")
        press(page, "Log in")
        expect(page.get_by_text("That is not the secret")).to_be_visible()
        page.goto(daemon.cli("link").stdout.strip())
        expect(page.get_by_text("Nobody is enrolled yet")).to_be_visible()
        expect(page.get_by_role("article", name="door")).to_contain_text("Not recognising")
        expect(page.locator("#faults p")).to_contain_text(["until you add a person"])
        assert "#" not in page.url
        screenshot(page, "first-run")

        press(page, "Add a person")
        expect(sheet(page)).to_contain_text("does not exist yet, and will be made")
        sheet(page).get_by_label("Name").fill("Quentin")
        press(sheet(page), "Take them with door")
        expect(sheet(page).locator(".view img")).to_have_js_property("naturalWidth", 640)
        screenshot(page, "capture")
        press(sheet(page), "Start")
        expect(notice(page)).to_contain_text("added to Quentin")
        expect(page.locator("#screen .box.known")).to_have_text("Quentin")
        expect(page.get_by_text("Get started")).to_be_hidden()
        expect(page.locator("#faults")).to_be_empty()
        page.keyboard.press("Escape")
        go(page, "Settings")
        expect(page.get_by_text("SFace is the better choice for a door")).to_be_visible()

        daemon.people.rename(daemon.root / "unmounted")
        go(page, "People")
        expect(page.get_by_text("is not there. Is it mounted?")).to_be_visible()
        expect(page.get_by_role("button", name="Add a person")).to_be_hidden()


def test_on_a_phone_a_camera_can_be_saved_without_scrolling_past_its_picture(browser, daemon):
    with camera_with(35) as camera, visitor(browser, viewport=PHONE) as page:
        log_in(page, daemon)
        press(page, "Add a camera")
        sheet(page).get_by_label("Address").fill(camera.url)
        press(sheet(page), "Test")
        expect(sheet(page).locator("img")).to_be_in_viewport(ratio=0.9)
        expect(sheet(page).get_by_role("button", name="Save")).to_be_in_viewport(ratio=1)
        sheet(page).get_by_label("Call it").fill("porch")
        page.keyboard.press("Enter")
        expect(notice(page)).to_contain_text("porch is added")


def test_a_fixed_model_offers_no_change(make_daemon, model_path, page):
    daemon = make_daemon("", "--model", model_path)
    daemon.config.write_text(daemon.head.replace('people = "people"\n', ""))
    daemon.start().show(photo("Ann", 7))
    log_in(page, daemon)
    page.locator(".visit").click()
    expect(sheet(page)).to_contain_text("Score 0.")
    expect(sheet(page).get_by_role("button")).to_have_count(1)
    press(sheet(page), "Close")
    go(page, "People")
    expect(page.get_by_text("change the people where that is made")).to_be_visible()
    page.locator(".person").first.click()
    expect(sheet(page)).to_contain_text("6 photos in use")
    expect(sheet(page).get_by_role("button")).to_have_text(["", "Visits"])


def test_regions_and_a_daemon_that_hangs(make_daemon, page):
    def drag(start, end):
        box = view.bounding_box()
        start, end = ({"x": x * box["width"], "y": y * box["height"]} for x, y in (start, end))
        view.drag_to(view, source_position=start, target_position=end)

    with camera_with("Ann") as camera:
        daemon = make_daemon(f'[sources.door]\ninput = "{camera.url}"', people={"Ann": 5}).start()
        log_in(page, daemon)
        door = page.get_by_role("article", name="door")
        expect(door.locator(".box.known")).to_have_text("Ann")
        expect(door).to_contain_text("Working")

        daemon.process.send_signal(signal.SIGSTOP)
        expect(page.locator("#silence")).to_contain_text("fisherd is not answering")
        expect(page.get_by_text("Working")).to_have_count(0)
        expect(door.locator(".box")).to_have_count(0)
        expect(door.locator("img")).to_be_hidden()
        screenshot(page, "hung")
        daemon.process.send_signal(signal.SIGCONT)
        expect(door.locator(".box.known")).to_have_text("Ann")
        expect(page.locator("#silence")).to_be_hidden()

        press(door, "Manage door")
        press(sheet(page), "Ignore a region")
        view = sheet(page).locator(".view")
        view.click()
        expect(sheet(page)).to_contain_text("too small to be a region")
        daemon.skip()
        drag((0.1, 0.1), (0.4, 0.6))
        daemon.wait("left", source="door", name="Ann")
        drag((0.9, 0.9), (0.7, 0.7))
        expect(sheet(page)).to_contain_text("Region 2")
        assert drawn(daemon) == [[0.1, 0.1, 0.3, 0.5], [0.7, 0.7, 0.2, 0.2]]
        screenshot(page, "regions")

        press(sheet(page), "Remove all")
        answer(page, "Remove 2 regions?", "Cancel")
        press(sheet(page), "Remove region 1")
        expect(notice(page)).to_contain_text("The region is removed")
        assert drawn(daemon) == [[0.7, 0.7, 0.2, 0.2]]
        undo(page)
        expect(sheet(page)).to_contain_text("Region 2")

        press(sheet(page), "Add by numbers")
        for bad in ("", "-5", "80"):  # the last would reach past the edge
            sheet(page).get_by_label("Left").fill(bad)
            press(sheet(page), "Ignore it")
            expect(sheet(page).locator("input:invalid")).to_have_count(1)
        sheet(page).get_by_label("Left").fill("50")
        page.keyboard.press("Enter")
        expect(sheet(page)).to_contain_text("Region 3")
        assert drawn(daemon)[2] == [0.5, 0, 0.5, 0.5]

        daemon.kill()
        press(sheet(page), "Remove region 1")
        expect(notice(page)).to_contain_text("fisherd did not answer, so this may not have been")
        daemon.start()

        other = page.context.new_page()
        other.goto(f"http://{daemon.http}/#settings")
        press(other, "Log out")
        for tab in (page, other):
            expect(tab.get_by_role("button", name="Log in")).to_be_visible()
            eventually(lambda tab=tab: "Ann" not in everything_in(tab))
