"""Starting a profile from the page, and reading its result."""

import re
import shlex
import time

import pytest
from selenium.webdriver.common.keys import Keys

from support.browser import (LAPTOP, PHONE, find, is_in_sight, leave, link, resize, set_scripts,
                             texts, until)
from support.pprof import Frame, encode
from support.tool import memtrack

LEAK, SPIKE = "/habit/leak?bytes=9000000", "/habit/heap?bytes=40000000"


@pytest.fixture
def server(httpd):
    server = httpd("event", "MemTrackAdmin On")
    server.load([LEAK, SPIKE], 1)
    return server


def open_route(page, server, route):
    page.get(f"{server.url()}?route={server.snapshot().route(route)['id']}")


def start(page, seconds=60):
    field = find(page, "#start-profile [name=seconds]")
    field.clear()
    leave(page, lambda: field.send_keys(str(seconds), Keys.ENTER))


def test_the_result_arrives_by_itself_and_outlasts_a_reload(page, server):
    open_route(page, server, "/habit/leak")
    start(page, 600)
    notice = find(page, "#demand")
    assert "A profile of this route is running" in notice.text and is_in_sight(page, notice)
    server.get(LEAK)
    until(page, lambda: "leak_heap" in find(page, "#memory-by-function").text)
    assert texts(page, "#memory-by-function [aria-sort]") == ["Retained"]
    leave(page, find(page, "#demand button").click)
    assert texts(page, "#demand") == []
    assert re.search(r"between [-\d]+ [\d:]+ and [-\d]+ [\d:]+,", find(page, "#profile").text)

    server.graceful()
    until(page, lambda: page.refresh() or "have exited" in find(page, "#profile").text)
    assert re.search(r"leak_heap.* 8\.\d+ MiB", find(page, "#memory-by-function").text)
    assert "Retained" not in find(page, "#profile").text


@pytest.mark.parametrize("has_script", [True, False])
def test_the_notice_goes_when_the_profile_ends(page, server, has_script):
    set_scripts(page, has_script)
    page.get(server.url())
    start(page, 2)
    until(page, lambda: texts(page, "#demand") == [] and texts(page, "#start-profile"))


def test_a_second_profile_does_not_end_the_first_unasked(page, server):
    open_route(page, server, "/habit/heap")
    first = f"action=profile&route={server.snapshot().route('/habit/leak')['id']}"
    assert server.status(method="POST", body=first, expect=303).text == "Done.\n"
    start(page)
    assert "Another profile is running" in find(page, "main").text
    leave(page, link(page, "Back to the status page").click)
    assert "A profile of GET /habit/leak is running" in find(page, "#demand").text
    assert texts(page, "#start-profile") == []
    assert "ended the profile" in server.status(method="POST", body=first, expect=303).text


def test_a_double_click_starts_one_profile(page, server):
    open_route(page, server, "/habit/leak")
    server.status(method="POST", expect=303,
                  body=f"action=profile&replace=no&route={page.current_url.rpartition('=')[2]}")
    start(page)
    assert "A profile of this route is running" in find(page, "#demand").text


def test_a_profile_that_finds_nothing_says_so_and_promises_other_routes_nothing(page, server):
    open_route(page, server, "/habit/leak")
    start(page)
    open_route(page, server, "/habit/heap")
    assert "of another route" in find(page, "#profile-state").text
    page.get(server.url())
    leave(page, find(page, "#demand button").click)
    assert "memory profile of GET /habit/leak finished" in find(page, "#profile-state").text
    leave(page, link(page, "See its result").click)
    assert "It found nothing. Either no request came" in find(page, "#profile-state").text


def test_an_earlier_result_does_not_pass_for_that_of_an_empty_profile(page, server):
    server.status(method="POST", body="action=profile", expect=303)
    server.get(SPIKE)
    open_route(page, server, "/habit/heap")
    until(page, lambda: texts(page, "#memory"))
    time.sleep(1)  # samples are dated to the second
    for body in "action=profile", "action=profile&seconds=0":
        server.status(method="POST", body=body, expect=303)
    open_route(page, server, "/habit/heap")
    state = find(page, "#profile-state").text
    assert "It found nothing" in state and state.endswith("from earlier profiles.")


def test_stop_leaves_the_cpu_result_first(page, server):
    server.status(method="POST", body="action=profile", expect=303)
    server.get(SPIKE)
    server.status(method="POST", body="action=profile&kind=cpu", expect=303)
    open_route(page, server, "/habit/heap")
    until(page, lambda: server.get(SPIKE) and texts(page, "#cpu") and texts(page, "#memory"))
    leave(page, find(page, "#demand button").click)
    assert texts(page, ".result > h3") == ["CPU time", "Memory"]
    assert re.fullmatch(r"The CPU profile of all routes finished at [-\d :]+\.",
                        find(page, "#profile-state").text)


def test_a_route_is_a_link_to_a_result_without_other_routes_times(page, server):
    server.status(method="POST", body="action=profile", expect=303)
    server.get(SPIKE)
    time.sleep(1.5)  # samples are dated to the second
    server.get(LEAK)
    page.get(server.url())
    until(page, lambda: len(texts(page, "#memory-by-route a")) == 2)
    first = re.search("between (.*?) and", find(page, "#memory").text)[1]
    leave(page, link(page, "GET /habit/leak").click)
    assert "leak_heap" in find(page, "#memory").text
    assert re.search("between (.*?) and", find(page, "#memory").text)[1] > first
    for size in PHONE, LAPTOP:
        resize(page, *size)
        page.execute_script("arguments[0].scrollIntoView({block: 'end'})", find(page, ".graph"))
        assert is_in_sight(page, find(page, ".readout"))
        assert is_in_sight(page, find(page, "#demand"))


def test_a_spike_is_not_ranked_by_what_it_retains(page, server):
    open_route(page, server, "/habit/heap")
    start(page)
    server.get(SPIKE)
    until(page, lambda: "push" in find(page, "#memory-by-function td").text)
    assert texts(page, "#memory-by-function [aria-sort]") in (["At the peak"], ["Allocated"])
    program, *arguments = shlex.split(find(page, ".command").text)
    assert program == "memtrack" and arguments[1] in ("--peak", "--all")
    assert "mod_habits.c:" in memtrack(*arguments).stdout


def test_a_phone_shows_every_figure_of_a_profile(page, server):
    server.status(method="POST", body="action=profile", expect=303)
    server.get(LEAK)
    server.settle()
    resize(page, *PHONE)
    open_route(page, server, "/habit/leak")
    assert page.execute_script("""
        return [...document.querySelectorAll("#profile .scroll, #measures .scroll")].map(
            table => table.scrollWidth > table.clientWidth)""") == [False] * 4


def test_the_cpu_time_has_a_button_and_a_flame_graph(page, server):
    open_route(page, server, "/habit/heap")
    leave(page, find(page, "#start-profile [value=cpu]").click)
    assert "A CPU profile of this route is running" in find(page, "#demand").text
    until(page, lambda: server.get(SPIKE) and "use_heap" in find(page, "#cpu .flame").text)
    assert texts(page, "#cpu-by-function [aria-sort]") == ["CPU time"]
    assert "mod_habits.so" in memtrack(*shlex.split(find(page, "#cpu .command").text)[1:]).stdout


@pytest.fixture
def flame(page, tmp_path):
    """A file from the tool. Below `small` is a function that is too narrow to draw."""
    def sample(size, *functions):
        frames = [Frame(function=name, file=f"{name}.c") for name in reversed(functions)]
        return frames, [1, size, 1, size], {}
    (tmp_path / "profile").write_bytes(encode(
        sample(6_000_000, "main", "large"), sample(2_000_000, "main", "small"),
        sample(100, "main", "small", "minute")))
    memtrack("report", tmp_path / "profile", "--flame", "--all", "-o", tmp_path / "flame.html")
    page.get((tmp_path / "flame.html").as_uri())
    return find(page, ".flame")


def test_a_flame_graph_says_what_it_shows_and_works_by_keyboard_on_a_phone(page, flame):
    resize(page, *PHONE)
    assert "bytes allocated, freed or not: about 7.63 MiB" in find(flame, "figcaption").text
    graph = find(flame, ".graph")
    graph.send_keys(Keys.ARROW_DOWN, Keys.ARROW_DOWN, Keys.ARROW_RIGHT, Keys.ENTER)
    assert re.fullmatch(r"small.* · 1.91 MiB, 25.0 % · small.c.*", find(flame, ".readout").text)
    assert find(flame, ".chosen").get_attribute("width") == "100%"
    graph.send_keys(Keys.ESCAPE)
    assert find(flame, ".chosen").get_attribute("width").startswith("25.")
    assert find(flame, ".graph > svg").size["width"] < PHONE[0]
    graph.send_keys(Keys.ENTER)
    assert 0 < find(flame, ".chosen text").location["x"] < 50
    assert page.execute_script("return document.body.scrollWidth <= innerWidth")


def test_a_search_finds_what_is_too_narrow_to_draw(flame):
    find(flame, "input").send_keys("minute.c ")
    assert [text.split()[0] for text in texts(flame, ".holds text")] == ["small"]
    assert "too small to draw" in find(flame, "output").text
