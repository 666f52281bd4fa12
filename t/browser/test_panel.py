"""The panel, inside pages that know nothing of it."""

import pytest

from support.browser import find, is_in_sight, texts

INCLUDES = "".join(f'<!--#include virtual="/habit/heap?bytes={size}" -->'
                   for size in (1000, 5000000, 2000))
LOUD_STYLE = """<style>* { color: lime !important; font-size: 40px !important;
                           letter-spacing: 9px !important; display: block !important }
                       details, summary, .node { display: none !important }</style>"""
CORNER = """<div style="height: 200vh"></div>
            <button id=last style="display: block; margin-left: auto">Last</button>"""
FILES = {"plain.html": f"<html><body><code class=node>own</code>{INCLUDES}{CORNER}</body></html>",
         "loud.html": f"<html><body>{LOUD_STYLE}{INCLUDES}</body></html>",
         "guarded.html": f"<style>code {{ color: red }}</style><code>own</code>{INCLUDES}"}
CONF = """Options +Includes
          AddOutputFilter INCLUDES .html
          MemTrackPanel On
          Header always set Content-Security-Policy "expr=%{unescape:%{QUERY_STRING}}" \\
              "expr=-n %{QUERY_STRING}"
          """
RED = "rgba(255, 0, 0, 1)"


@pytest.fixture(scope="module")
def server(shared_httpd):
    return shared_httpd("event", CONF, ["include", "headers"], FILES, allow=["MemTrackPanel is on"])


def open_panel(page, server, path):
    page.get(server.url(path))
    shadow = find(page, "memtrack-panel").shadow_root
    find(shadow, "summary b").click()
    return shadow


def test_the_panel_and_the_page_around_it_leave_each_other_alone(page, server):
    def look(path):
        shadow = open_panel(page, server, path)
        return find(shadow, ".panel").size, find(shadow, ".heavy").value_of_css_property("color")
    assert look("/loud.html") == look("/plain.html")
    assert find(page, "code.node").value_of_css_property("display") == "inline"
    assert server.get("/plain.html").body.isascii()


def test_includes_that_differ_in_their_query_stay_apart(page, server):
    shadow = open_panel(page, server, "/plain.html")
    assert [name for name in texts(shadow, ".node code") if "habit" in name] == [
        "/habit/heap #1", "/habit/heap #2", "/habit/heap #3"]
    assert texts(shadow, ".heavy code") == ["/habit/heap #2"]


def test_it_hides_no_part_of_the_page(page, server):
    page.get(server.url("/plain.html"))
    page.execute_script("scrollTo(0, 1e6)")
    assert is_in_sight(page, find(page, "#last"))
    shadow = find(page, "memtrack-panel").shadow_root
    find(shadow, "label").click()
    assert not find(shadow, ".panel").is_displayed()


@pytest.mark.parametrize("policy, allows_own_style", [
    ("default-src 'self'", False), ("style-src 'none'; img-src *", False),
    ("style-src 'unsafe-inline'", True), ("img-src 'none'", True),
    ("style-src *; style-src-elem 'self', default-src 'none'", False)])
def test_a_policy_lets_the_panel_through_and_nothing_more(page, server, policy, allows_own_style):
    shadow = open_panel(page, server, f"/guarded.html?{policy}")
    assert find(shadow, ".panel").value_of_css_property("position") == "fixed"
    assert (find(page, "code").value_of_css_property("color") == RED) == allows_own_style
    page.get_log("browser")
