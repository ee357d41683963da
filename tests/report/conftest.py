import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("pages are tested in Chromium, which is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-webgl", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def open_page(browser):
    """Open a page offline. The test fails on a script error, a dialog or an HTTP request."""
    context = browser.new_context(viewport={"width": 1400, "height": 1000}, offline=True)
    context.set_default_timeout(120_000)
    errors = []

    def load_page(path, width=1400):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 1000})
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.on(
            "request", lambda request: request.url.startswith("http") and errors.append(request.url)
        )
        page.goto(path.as_uri())
        assert page.get_attribute("body", "data-ready"), errors
        return page

    yield load_page
    context.close()
    assert not errors
