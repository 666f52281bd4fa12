"""The page keeps itself up to date, and does not disturb its reader."""

import os
import signal

import pytest

from support.browser import find, leave, link, set_scripts, texts, until


@pytest.fixture(scope="module")
def server(shared_httpd):
    server = shared_httpd("event", "MemTrackProfile On")
    server.load(["/habit/leak?bytes=9000000", "/habit/heap?bytes=40000000"], 1)
    server.settle()
    return server


def requests_shown(page):
    """0 while the page is still loading."""
    tiles = texts(page, "#server .tiles b, #peaks .tiles b")[0 if "route=" in page.current_url
                                                             else 2:]
    return int(tiles[0] or 0) if tiles else 0


def see_requests_arrive(page, server, times):
    for _ in range(times):
        before = until(page, lambda: requests_shown(page))
        server.get("/habit/leak?bytes=1000000")
        until(page, lambda: requests_shown(page) > before)


def test_the_switch_is_in_the_header(page, server):
    page.get(f"{server.url()}?filter=leak")
    leave(page, link(find(page, "header"), "Keep refreshing").click)
    assert page.current_url.endswith("?filter=leak&refresh=10")
    leave(page, link(find(page, "header"), "Stop refreshing").click)
    assert page.current_url.endswith("?filter=leak")


@pytest.mark.parametrize("has_script", [True, False])
def test_it_goes_on_after_a_link_to_a_section(page, server, has_script):
    set_scripts(page, has_script)
    page.get(f"{server.url()}?refresh=1#workers")
    see_requests_arrive(page, server, 2)


def test_what_is_typed_or_opened_stays(page, server):
    page.get(f"{server.url()}?refresh=1")
    find(page, ".findings summary").click()
    field = find(page, "[name=filter]")
    field.send_keys("half a wo")
    see_requests_arrive(page, server, 3)
    assert page.switch_to.active_element == field and field.get_attribute("value") == "half a wo"
    assert "What to do" in find(page, ".findings details").text


def test_a_flame_graph_keeps_its_search_and_zoom(page, server):
    page.get(f"{server.url()}?refresh=1&route={server.snapshot().route('/habit/leak')['id']}")
    page.execute_script("arguments[0].dispatchEvent(new Event('click', {bubbles: true}))",
                        find(page, ".flame svg svg[y='44']"))
    find(page, ".flame input").send_keys("leak_heap")
    see_requests_arrive(page, server, 2)
    assert find(page, ".flame input").get_attribute("value") == "leak_heap"
    assert texts(page, "[open] .flame .match text")[0].startswith("leak_heap")
    assert len(texts(page, "[open] .flame .caller")) == 2


def test_it_says_when_the_server_is_gone_and_recovers(page, httpd):
    server = httpd()
    page.get(f"{server.url()}?refresh=1")
    server.stop()
    until(page, lambda: "could not be refreshed" in find(page, "#stale").text)
    server.start()
    until(page, lambda: not find(page, "#stale").is_displayed())


def test_a_server_that_hangs_does_not_look_live(page, httpd):
    server = httpd()
    page.get(f"{server.url()}?refresh=1")
    [child] = server.children()
    os.kill(child, signal.SIGSTOP)
    try:
        until(page, lambda: find(page, "#stale").is_displayed())
    finally:
        os.kill(child, signal.SIGCONT)
    until(page, lambda: not find(page, "#stale").is_displayed())


def test_the_page_of_a_route_that_has_gone_says_so_and_stops_asking(page, httpd):
    server = httpd("event", "MemTrackAdmin On")
    server.get("/habit/ok")
    page.get(f"{server.url()}?refresh=1&route={server.snapshot().route('/habit/ok')['id']}")
    server.stop()
    server.start()
    until(page, lambda: "has left the table" in find(page, "#gone").text)
    assert page.execute_script("return refreshSeconds()") == 0
    assert not find(page, "#stale").is_displayed()
    leave(page, link(page, "See the other routes").click)
    assert texts(page, "#routes")
