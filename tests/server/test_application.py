"""The application in Chromium, with real keys and clicks, at a desktop's and a phone's width."""

import re

import pytest

from tests.report.conftest import browser  # noqa: F401
from tests.server.conftest import HOSTILE_NAME, JUMPING_MMSI

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)


@pytest.fixture(params=[1280, 375])
def page(request, browser, service):  # noqa: F811
    """The test fails on a script error, a dialog, a request elsewhere or horizontal overflow."""
    context, errors = browser.new_context(viewport={"width": request.param, "height": 760}), []
    context.set_default_timeout(120_000)
    page = context.new_page()
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    page.on("request", lambda sent: sent.url.startswith(service.url) or errors.append(sent.url))
    page.goto(service.url)
    page.locator("body[data-ready]").wait_for()
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") == request.param
    context.close()
    assert not errors


def press_tab_until(page, locator):
    for _ in range(40):
        page.keyboard.press("Tab")
        if locator.evaluate("node => node === document.activeElement"):
            return
    pytest.fail("Tab did not reach the element")


def test_a_ship_is_found_by_keyboard_and_by_click_and_its_name_stays_text(page):
    press_tab_until(page, page.get_by_role("searchbox"))
    page.keyboard.type("tanker")
    expect(page.locator("#panel tbody")).to_have_count(1)
    press_tab_until(page, page.locator("#panel tbody"))
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_have_text(HOSTILE_NAME)
    expect(page.locator("h2")).to_be_focused()
    assert f"mmsi={JUMPING_MMSI}" in page.url

    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("tanker")
    page.locator("#map").hover()  # the search has centered the map on the ship
    expect(page.locator(".tooltip")).to_contain_text(HOSTILE_NAME)
    page.locator("#map").click()
    expect(page.locator("h2")).to_have_text(HOSTILE_NAME)


def test_a_finding_is_acknowledged_and_its_address_reopens_it(page):
    page.get_by_role("link", name="Findings").click()
    page.locator("#panel tbody", has_text=HOSTILE_NAME).first.click(position={"x": 30, "y": 10})
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator(".actions [role=status]")).to_have_text("Acknowledged")
    page.reload()
    expect(page.locator("h2")).to_have_text(f"jump: {HOSTILE_NAME}")
    press_tab_until(page, page.get_by_role("button", name="Reopen"))
    page.keyboard.press("Space")
    expect(page.locator(".actions [role=status]")).to_have_text("Open")


def test_the_time_control_and_the_other_views(page):
    page.get_by_role("slider").press("Home")
    expect(page).to_have_url(re.compile("time=2024-05-01T00:0"))
    page.get_by_label("Time in UTC").fill("2024-05-01T00:50")
    expect(page.locator("#health")).to_have_text("16 ships, history")
    page.get_by_role("button", name="Live").click()
    expect(page.locator("#health")).to_have_text("15 ships, live")
    for name, text in {
        "Coverage": "of the usual area",
        "Stations": "rock: up",
        "Calls": "From the reports of",
        "Encounters": "512000004",
    }.items():
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator("#panel")).to_contain_text(text)
        if name == "Coverage":
            expect(page.locator(".polar .trace")).to_have_count(3)
