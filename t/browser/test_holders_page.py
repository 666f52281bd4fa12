"""The page of a server whose leak has a holder, on a laptop and on a phone."""

import pytest

from support import holders
from support.browser import PHONE, find, is_in_sight, leave, link, resize

SMALL_LAPTOP = (1280, 720)


@pytest.fixture(scope="module")
def server(shared_httpd, shared_daemon):
    server = holders.gunicorn(shared_httpd, shared_daemon)
    holders.load_until_named(server, ["global"])
    return server


def scrolls_sideways(page, selector):
    return page.execute_script("return arguments[0].scrollWidth > arguments[0].clientWidth",
                               find(page, selector))


@pytest.mark.parametrize("size", [SMALL_LAPTOP, PHONE], ids=["laptop", "phone"])
def test_the_first_screen_has_the_answer_and_no_holder_is_cut_off(page, server, size):
    resize(page, *size)
    page.get(server.url())
    assert "into app.RECENT" in find(page, "h1").text
    for part in "h1", "#answer .location", "#answer .onward":
        assert is_in_sight(page, find(page, part)), part
    assert not scrolls_sideways(page, "#inspections [aria-label=Holders]")
    tops = page.execute_script("""return [...document.querySelectorAll("#server dt")].map(
        title => title.getBoundingClientRect().top)""")
    assert [tops.count(top) for top in tops] == [2 if size == PHONE else 4] * 4
    leave(page, link(page, "Open the route").click)
    assert "app.RECENT" in find(page, "#holders").text
    assert not scrolls_sideways(page, "#holders .scroll")
