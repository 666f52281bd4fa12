import pytest

from support.browser import LAPTOP, resize, set_scheme, set_scripts


@pytest.fixture
def page(browser):
    """The browser as on a laptop. Whatever the test does, it has no error or violation to log."""
    resize(browser, *LAPTOP)
    set_scheme(browser, "light")
    set_scripts(browser, True)
    browser.get_log("browser")
    yield browser
    browser.get("about:blank")
    assert [line for line in browser.get_log("browser") if line["source"] != "network"] == []
