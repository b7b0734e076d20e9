import pytest

from support import needs


@pytest.fixture
def expect():
    expect = needs.library("playwright.sync_api").expect
    expect.set_options(timeout=30_000)
    return expect


@pytest.fixture
def page(box):
    """It fails the test on any console error, and on any request that leaves the dashboard."""
    with needs.library("playwright.sync_api").sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=needs.browser(), env=box.env)
        page, errors, urls = browser.new_context().new_page(), [], []
        page.errors = errors
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: urls.append(request.url))
        yield page
        assert errors == []
        assert all(url.startswith("http://127.0.0.1:") for url in urls)
        assert page.context.cookies() == []
        browser.close()
