"""A year of visits and 1,000 people: filters, the export, and every screen in every form."""

import csv
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.harness import faces
from tests.harness.browser import PHONE, go, log_in, person, press, screenshot, sheet, visitor
from tests.harness.daemon import Daemon
from tests.harness.events import seen, write_first_format

NOW = round(time.time())
# Newest first: when, who and where.
VISITS = [
    (NOW - 3000 * n, ["Ann", None, "Bea"][n % 3], ["door", "old-gate"][n % 2])
    for n in range(1, 10_500)
]
ZONE = ZoneInfo("Asia/Kathmandu")  # the reader's, which is hardly the daemon's
LONG_NAME = "Wolfeschlegelsteinhausenbergerdorff" * 3

# What is wrong with the top sheet, or else with the screen.
FAULTS = """() => {
  const top = [...document.querySelectorAll("dialog")].at(-1) ?? document.querySelector("#app");
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const light = (...layers) => {
    for (const colour of layers) (canvas.fillStyle = colour), canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map(v => v <= 10 ? v / 3294.6 : ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = e => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
  const faults = [];
  for (const e of [...top.querySelectorAll("*")].slice(0, 300).filter(e => e.checkVisibility())) {
    const { height, width, right } = e.getBoundingClientRect(), what = e.outerHTML.slice(0, 90);
    if (right > innerWidth + 1) faults.push(`off the screen: ${what}`);
    if (e.matches("button, a, input, select")) {
      if (Math.min(height, width) < 43.5) faults.push(`too small to tap: ${what}`);
      if (!(e.ariaLabel || e.labels?.length || e.textContent)) faults.push(`unnamed: ${what}`);
    }
    if ([...e.childNodes].some(node => node.nodeType === Node.TEXT_NODE)) {
      const ratio = light(getComputedStyle(e).color) / light(...behind(e));
      if (Math.max(ratio, 1 / ratio) < 4.5) faults.push(`hard to read: ${what}`);
    }
  }
  return faults;
}"""


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    events = [seen(name, at) for at, name, _ in reversed(VISITS)]
    for event, (*_, source) in zip(events, reversed(VISITS), strict=True):
        event.source = source
    with Daemon(tmp_path_factory.mktemp("daemon"), "[events]\nkeep_days = 400") as daemon:
        faces.enrol(daemon.people, {"Ann": 5, "Bea": 6, f"Al {LONG_NAME}": 10}, [1, 2])
        for number in range(997):
            (daemon.people / f"Guest {number}").mkdir()
        daemon.state.mkdir()
        write_first_format(daemon.state / "journal.db", events)
        yield daemon.start()
    assert "Traceback" not in daemon.log.read_text()


def listed_times(page):
    times = page.locator(".visit time").evaluate_all("all => all.map(each => each.dateTime)")
    return [datetime.fromisoformat(each).timestamp() for each in times]


def test_visits_come_a_few_at_a_time_and_the_export_matches_the_screen(browser, daemon):
    def check(wanted):
        expect(page.get_by_text(f"{len(wanted)} visits", exact=True)).to_be_visible()
        expect(page.locator(".visit")).to_have_count(len(wanted))
        with page.expect_download() as download:
            press(page, "Export")
        rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
        exported = [datetime.fromisoformat(row["first_utc"]).timestamp() for row in rows]
        assert listed_times(page) == exported[::-1] == wanted

    def day_of(at):
        return str(datetime.fromtimestamp(at, ZONE).date())

    with visitor(browser, timezone_id=ZONE.key) as page:
        log_in(page, daemon, "Visits")
        expect(page.get_by_text("10,499 visits")).to_be_visible()
        expect(page.locator(".visit")).to_have_count(50)
        page.keyboard.press("End")
        expect(page.locator(".visit")).to_have_count(100)
        assert listed_times(page) == [at for at, *_ in VISITS[:100]]

        first, last = day_of(NOW - 302 * 86400), day_of(NOW - 300 * 86400)
        page.get_by_label("Source").select_option("old-gate")
        page.get_by_label("When").select_option("Choose days…")
        page.get_by_label("From").fill(first)
        page.get_by_label("To", exact=True).fill(last)
        then = [(at, who) for at, who, _ in VISITS[::2] if first <= day_of(at) <= last]
        check([at for at, _ in then])
        expect(page.locator(".day h2")).to_have_count(3)
        press(page, "Strangers")
        check([at for at, who in then if who is None])
        page.get_by_label("Person").select_option("Bea")
        expect(page.get_by_text("No such visits")).to_be_visible()
        press(page, "All", exact=True)
        check(hers := [at for at, who in then if who == "Bea"])
        with page.expect_download() as download:
            press(page, "Save attendance")
        days = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
        assert [day["date"] for day in days] == sorted(
            {str(datetime.fromtimestamp(at).date()) for at in hers}
        )
        assert sum(int(day["visits"]) for day in days) == len(hers)


def test_anyone_among_a_thousand_is_reached_by_keyboard_alone(page, daemon):
    def tab_to(wanted):
        for _ in range(12):
            page.keyboard.press("Tab")
            if wanted.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {wanted}")

    log_in(page, daemon)
    page.reload()
    tab_to(page.get_by_role("link", name="People"))
    page.keyboard.press("Enter")
    expect(page.locator(".person")).to_have_count(48)
    tab_to(page.get_by_placeholder("Find among 1,000 people"))
    page.keyboard.type("guest 996")
    tab_to(person(page, "Guest 996"))
    page.keyboard.press("Enter")
    tab_to(sheet(page).get_by_role("button", name="Merge"))
    page.keyboard.press("Enter")
    expect(sheet(page)).to_contain_text("Type to find 979 others")
    page.keyboard.press("Escape")
    expect(sheet(page).get_by_role("button", name="Merge")).to_be_focused()
    page.keyboard.press("Escape")
    expect(person(page, "Guest 996")).to_be_focused()


@pytest.mark.parametrize("colours", ["dark", "light"])
def test_every_screen_fits_and_can_be_read_and_tapped(browser, daemon, colours):
    def check(name, ready):
        expect(ready.first).to_be_visible()
        screenshot(page, f"{name}-{colours}")
        assert page.evaluate(FAULTS) == [], name

    with visitor(browser, viewport=PHONE, color_scheme=colours, has_touch=True) as page:
        log_in(page, daemon)
        check("live", page.locator(".visit"))
        go(page, "Visits")
        check("visits", page.locator(".visit"))
        page.locator(".visit").first.tap()
        check("visit", sheet(page).get_by_role("button", name="Name this person"))
        press(sheet(page), "Close")
        go(page, "People")
        check("people", page.locator(".person"))
        page.locator(".person").first.tap()
        check("person", sheet(page).locator("figure"))
        press(sheet(page), "Close")
        go(page, "Settings")
        check("settings", page.get_by_role("switch"))
        press(page, "Add a camera")
        check("camera", sheet(page).get_by_label("Address"))
        press(sheet(page), "Close")

        other = "Light" if colours == "dark" else "Dark"
        press(page, other)
        page.reload()
        expect(page.locator("html")).to_have_css("color-scheme", other.lower())
