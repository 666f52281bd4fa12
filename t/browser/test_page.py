"""The status page in Chromium, and the documentation of its fields."""

import re
import string

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from support import paths
from support.browser import (PHONE, find, is_in_sight, leave, link, resize, set_scheme,
                             set_scripts, texts, until)
from support.process import wait_for

CONF = """MemTrackAdmin On
          MemTrackAppReports On
          <Location /habit/ok/app>
              Header set Memtrack-Report "gc_runs=3, jit_ratio=0.25"
          </Location>
          <Location /parts>
              Options +Includes
              SetOutputFilter INCLUDES
              MemTrackTrace On
          </Location>"""
FILES = {"parts/heavy.html": '<!--#include virtual="/habit/ok" -->'
                             '<!--#include virtual="/habit/heap/heavy?bytes=5000000" -->',
         "parts/light.html": '<!--#include virtual="/habit/pool/light?bytes=900000" -->',
         "habits/list.txt": ""}
ODD_PATH = "/habit/ok/caf%C3%A9%E2%80%AE%3Cimg%20src=x%3E%22'"
LONG_PATH = "/habit/ok/administration/warehouses/replenishment/suggestions/spreadsheet"


@pytest.fixture(scope="module")
def server(shared_httpd):
    """One with something in every section."""
    server = shared_httpd("event", CONF, ["include", "headers"], FILES,
                          allow=["died|exit signal|/habit/heap/"])
    with server.begin("/habit/heap/fatal?bytes=30000000&ms=30000"):
        server.kill(running(server)["pid"])
    server.snapshot_when(lambda now: now["deaths"], "the death")
    server.load(["/habit/leak?bytes=20000", "/habit/pool?bytes=300000", "/habits/list.txt"], 1000)
    for path in ("/habit/heap?bytes=40000000", "/habit/ok/app", "/parts/heavy.html",
                 "/parts/light.html", ODD_PATH, LONG_PATH):
        server.get(path)
    server.settle()
    return server


def running(server):
    """The child that runs a large request, once there is one."""
    def busy(now):
        return [child for child in now["children"]
                if any(request["bytes"] > 20e6 for request in child["running"])]
    return busy(server.snapshot_when(busy, "a large running request"))[0]


@pytest.fixture
def overview(page, server):
    page.get(server.url())
    return page


def routes(page):
    return texts(page, "#routes td.name code")


def click(page, text):
    leave(page, link(page, text).click)


def search(page, text):
    field = find(page, "[name=filter]")
    page.execute_script("arguments[0].value = arguments[1]", field, text)
    leave(page, lambda: field.send_keys(Keys.ENTER))


def test_the_first_sentence_is_the_answer(overview, server):
    now = server.snapshot()
    assert find(overview, "h1").text == now["server"]["summary"]
    assert re.match(r"GET /habit/leak .* per request", now["server"]["summary"])
    assert texts(overview, ".findings .badge")[:2] == ["death", "spike"]
    assert routes(overview)[:2] == ["/habit/leak", "/habit/heap"]
    assert texts(overview, "#routes td .badge")[:2] == ["growing", "spike"]
    assert "1 spike" in texts(overview, "#routes tbody tr")[1]
    assert "/habit/heap/fatal" in find(overview, "#deaths").text
    assert str(now["children"][0]["pid"]) in find(overview, "#children").text
    assert texts(overview, "#worst td code")[0] == "/habit/heap?bytes="


def test_the_line_is_in_the_answer_the_table_and_the_routes_page(overview, server):
    def has_culprit():
        server.load(["/habit/leak?bytes=20000"], 50)
        return server.snapshot().route("/habit/leak")["culprits"]
    line = wait_for(has_culprit, "the culprit")[0]["location"].rpartition("/")[2]
    overview.refresh()
    assert line.startswith("mod_habits.c:") and line in find(overview, "h1").text
    assert find(overview, "#answer .location").text.endswith(line)
    assert find(overview, "#routes td.source").text.endswith(f"{line}\nmodule mod_habits.so")
    for grouping in "Handlers", "Hosts", "Routes":
        leave(overview, link(find(overview, "#routes"), grouping).click)
        assert line in find(overview, "#routes .growing td.source").text
    search(overview, line)
    assert routes(overview) == ["/habit/leak"]
    click(overview, "/habit/leak")
    assert re.search(rf"leak_heap this line\s.*{line}", find(overview, "#answer .own").text)
    assert "ap_run_handler" in find(overview, "#answer ol").text
    assert "THE LEAK" not in overview.page_source


def test_a_route_is_not_ok_until_it_is_judged(overview):
    rows = dict(zip(routes(overview), texts(overview, "#routes td.verdict")))
    assert rows["/habit/pool"].startswith("ok")
    assert re.fullmatch(r"too early\nneeds \d+ more", rows["/habit/ok/app"])
    growth = dict(zip(routes(overview), texts(overview, "#routes [data-title=Growth]")))
    assert (growth["/habit/pool"], growth["/habit/ok/app"]) == ("0\n0", "–\n–")
    click(overview, "/habit/ok/app")
    assert "too early to tell whether it leaks" in find(overview, "#answer").text
    assert "memtrack soak" in find(overview, "#answer").text


def test_a_young_server_says_what_it_waits_for(page, httpd):
    server = httpd()
    server.load(["/habit/ok"], 5)
    server.settle()
    page.get(server.url())
    assert re.search(r"(?s)too early.*/habit/ok, which needs about \d+ more.*What to do",
                     find(page, "#answer").text)


def test_unmeasured_work_gets_no_green_badge(page, httpd):
    server = httpd("prefork", "Options +ExecCGI\nAddHandler cgi-script .cgi", ["cgi"], {
        "hello.cgi": "#!/bin/sh\nprintf 'Content-Type: text/plain\\n\\nhello'\n"})
    server.load(["/hello.cgi"], 5)
    server.snapshot(requests=5)
    page.get(server.url())
    assert find(page, "#answer .badge").text == "external"
    assert find(page, "h1").text.startswith("Most of the work is not measured. GET /hello.cgi")


def test_a_reload_is_followed_until_the_leak_has_paused(page, httpd):
    server = httpd()

    def see_with_traffic(size, words):
        def is_said():
            server.load([f"/habit/leak?bytes={size}"], 200)
            page.get(server.url())
            return words in find(page, "#findings").text
        wait_for(is_said, words)
    see_with_traffic(20000, "growing\nGET /habit/leak")
    server.graceful()
    see_with_traffic(20000, "is still growing")
    server.graceful()
    page.get(server.url())
    assert "too early to tell whether that is fixed" in find(page, "#answer").text
    see_with_traffic(0, "paused\nNo route is growing")
    assert texts(page, "#routes td .badge") == ["paused"]


def test_the_policy_is_strict_and_nothing_else_is_loaded(overview, server):
    headers = server.status().headers
    assert headers["Content-Security-Policy"].startswith("default-src 'none'; ")
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store"
    assert overview.execute_script("return performance.getEntriesByType('resource')") == []
    assert find(overview, "body").value_of_css_property("margin-top") == "0px"


def test_a_url_shows_as_text_with_its_accents_and_without_its_tricks(overview):
    assert "/habit/ok/café%E2%80%AE<img src=x>\"'" in [
        name.replace("%20", " ") for name in routes(overview)]
    assert texts(overview, "img") == []


def test_a_name_is_found_as_it_is_shown_or_pasted(overview):
    [cell] = [text for text in texts(overview, "#routes td.name") if "café" in text]
    for pasted in "café", cell.replace("\n", "\t"), cell.partition("\n")[0] + "  ":
        search(overview, pasted)
        assert len(routes(overview)) == 1 and "café" in routes(overview)[0], pasted
    search(overview, "nowhere")
    assert "No route matching nowhere" in find(overview, "#routes").text
    click(overview, "Show every route")
    assert len(routes(overview)) > 5


def test_the_filter_finds_the_url_of_a_worst_request(overview):
    search(overview, texts(overview, "#worst td.name")[0])
    assert routes(overview) == ["/habit/heap"]


def test_links_keep_the_readers_place_and_choices(overview):
    def place():
        return overview.execute_script(
            "return [scrollY, document.querySelector('.wide').scrollLeft]")

    def press(selector):  # without scrolling to it
        leave(overview, lambda: overview.execute_script("arguments[0].click()",
                                                        find(overview, selector)))
    resize(overview, 1000, 600)
    search(overview, "habit")
    click(overview, "All measures")
    overview.execute_script("""document.querySelector('.findings details').open = true;
                               document.querySelector('.wide').scrollTo(200, 0);
                               scrollTo(0, 777)""")
    for selectors in (["#worst .more a"], ["a[href*=pool_bytes_mean]"], ["#refresh"],
                      ["#routes td.name a", ".back"]):
        for selector in selectors:
            press(selector)
        assert place() == [777, 200], selectors
        assert find(overview, "[name=filter]").get_attribute("value") == "habit"
        assert texts(overview, "#worst .more") == [] and texts(overview, ".findings [open]")


def test_after_a_reset_the_tile_counts_the_deaths_that_are_listed(page, httpd):
    server = httpd("event", "MemTrackAdmin On", allow=["died|exit signal"])
    server.kill(server.snapshot()["children"][0]["pid"])
    server.snapshot_when(lambda now: now["deaths"], "the death")
    page.get(server.url())
    assert "Deaths\n1\nsince the start" in find(page, "#server").text
    server.status(method="POST", body="action=reset", expect=303)
    page.refresh()
    assert "Deaths\n0\nsince the reset" in find(page, "#server").text
    assert texts(page, "#deaths") == []


def test_the_footer_keeps_the_filter(overview):
    search(overview, "GET /habit/leak")
    click(overview, "Text")
    assert re.findall(r"Route\[\d+\]Route: (.*)", find(overview, "body").text) == ["/habit/leak"]


def test_every_column_sorts_as_json_does(overview, server):
    click(overview, "All measures")
    assert all(header.find_elements(By.TAG_NAME, "a")
               for header in overview.find_elements(By.CSS_SELECTOR, "#routes th:not(.source)"))
    sorts = re.findall(r'class=sort href="\?(sort=[^&]*)', server.status("full=measures").text)
    assert {"sort=pool_bytes_mean", "sort=app_gc_runs_max", "sort=gauge.jit_ratio"} <= set(sorts)
    for sort in sorts:
        table = server.status(sort).text.partition("scroll routes")[2].partition("</table>")[0]
        wanted = [row["id"] for row in server.snapshot(sort)["routes"]]
        assert re.findall(r"route=(\w+)", table) == wanted, sort
        assert table.count("aria-current=true") == 1, sort


def test_a_group_leads_to_its_members_alone_without_script(overview):
    set_scripts(overview, False)
    click(overview, "All measures")
    leave(overview, find(overview, "a[href*=pool_bytes_mean]").click)
    click(overview, "Handlers")
    assert sorted(routes(overview)) == ["default-handler", "habit"]
    click(overview, "habit")
    assert routes(overview)[0] == "/habit/pool" and "/habits/*.txt" not in routes(overview)
    assert "with the handler habit." in find(overview, ".narrowing").text


def test_a_group_does_not_guess_what_one_worker_keeps(httpd):
    server = httpd()
    server.load(["/habit/leak/a?bytes=3000000", "/habit/leak/b?bytes=3000000"], 1)
    [both], [one] = (server.snapshot(f"group=handler&filter={text}")["routes"]
                     for text in ("leak", "leak/a"))
    assert both["kept_bytes"] > 5e6 and both["kept_child_max_bytes"] is None
    assert one["kept_child_max_bytes"] == one["kept_bytes"] > 2e6


def test_the_controls_are_true_after_back_and_arrow_keys_do_nothing(overview):
    link(overview, "Routes").send_keys(Keys.ARROW_DOWN)
    click(overview, "Since the start")
    search(overview, "leak")
    for chosen in "Since the start", "Recent":
        overview.back()
        assert texts(overview, ".choices [aria-current=true]") == ["Routes", chosen, "Brief"]
        assert find(overview, "[name=filter]").get_attribute("value") == ""


def test_the_answer_leads_to_its_route_and_back_by_keyboard(overview):
    find(overview, "#refresh").send_keys(Keys.TAB)
    for _ in range(3):
        if overview.switch_to.active_element.text != "Open the route":
            overview.switch_to.active_element.send_keys(Keys.TAB)
    leave(overview, lambda: overview.switch_to.active_element.send_keys(Keys.ENTER))
    assert "/habit/leak" in find(overview, ".subject").text
    leave(overview, lambda: find(overview, ".back").send_keys(Keys.ENTER))
    assert routes(overview)[0] == "/habit/leak"


def test_a_route_has_a_page_that_its_header_stays_on(overview):
    click(overview, "/habit/heap")
    assert "up to 38." in find(overview, "h1").text
    assert len(texts(overview, "#peaks .chart rect")) == 1
    assert all(re.fullmatch(r"[\d.]+ MiB", text) for text in texts(overview, "#peaks .axis text"))
    assert "Number of requests" in find(overview, "#peaks .keys").text
    assert texts(overview, "#worst td code") == ["/habit/heap?bytes="]
    assert texts(overview, "#traces") == []
    for stop in overview.find_elements(By.CSS_SELECTOR, "header nav a"):
        stop.click()
        assert is_in_sight(overview, find(overview, ":target h2"))
    assert "/habit/heap" in find(overview, ".subject").text


def test_each_line_of_a_chart_is_in_its_key(overview, server):
    server.snapshot_when(lambda now: now["children"][0]["anon_history"]["bytes"], "a history")
    until(overview, lambda: overview.refresh() or texts(overview, "#children .key")
          and texts(overview, "#server .key"))
    assert texts(overview, "#server .keys .key") == ["kept by routes", "httpd's children"]
    assert texts(overview, "#children .keys .key") == [
        f"process {child['pid']}" for child in server.snapshot()["children"]]


def test_what_is_left_out_is_a_click_away(overview, server):
    shown = texts(overview, "#worst td code")
    assert len(shown) == len(set(shown))
    click(overview, f"Show {len(server.snapshot()['worst']) - len(shown)} more")
    assert len(texts(overview, "#worst tbody tr")) == len(server.snapshot()["worst"])
    link(overview, "Legend").click()
    until(overview, lambda: "grew a worker" in find(overview, "#legend").text)


def test_traces_are_told_apart_and_open_at_the_heavy_part(overview):
    highest, lowest = texts(overview, ".trace > summary")
    assert "mostly in /habit/pool/light" in lowest and "mostly in /habit/heap/heavy" in highest
    find(overview, ".trace > summary > b").click()
    heavy = find(overview, "#traces .heavy")
    assert "/habit/heap/heavy" in heavy.text
    heavy.find_element(By.XPATH, "ancestor::div[@class='branch'][1]/../summary").click()
    assert not overview.execute_script("return arguments[0].checkVisibility()", heavy)


def test_it_follows_the_colour_scheme_and_fits_a_phone(overview):
    def brightness(scheme):
        set_scheme(overview, scheme)
        colour = find(overview, "body").value_of_css_property("background-color")
        return int(re.search(r"\d+", colour)[0])
    assert brightness("dark") < 50 and brightness("light") > 200
    resize(overview, *PHONE)
    lines_per_piece = overview.execute_script("""
        return [...arguments[0].childNodes].filter(node => node.data).map(node => {
            const range = new Range();
            range.selectNode(node);
            return range.getClientRects().length;
        })""", find(overview, f"#routes code[title='{LONG_PATH}']"))
    assert lines_per_piece == [1] * LONG_PATH.count("/")
    for text in "All measures", "/habit/leak", None:
        assert overview.execute_script("return document.body.scrollWidth <= innerWidth")
        if text:
            click(overview, text)


@pytest.mark.parametrize("query", ["limit=1000", "limit=1000&full=measures"])
def test_the_headings_stay_in_sight_in_a_long_table(page, httpd, query):
    server = httpd()
    server.load([f"/habit/ok/{one}/{other}" for one in string.ascii_lowercase[6:16]
                 for other in string.ascii_lowercase[6:16]], 1)
    server.settle()
    page.get(f"{server.url()}?{query}#routes")
    last = find(page, "#routes tbody tr:last-child .name")
    page.execute_script("arguments[0].scrollIntoView({block: 'end'})", last)
    assert len(page.find_elements(By.CSS_SELECTOR, "#routes td.name")) == 100
    assert is_in_sight(page, last)
    assert is_in_sight(page, find(page, "#routes th.name"))
    assert is_in_sight(page, find(page, "#refresh"))


def test_an_empty_server_gives_the_next_step_and_a_reset_is_announced(page, httpd):
    server = httpd("event", "MemTrackAdmin On")
    page.get(server.url())
    assert "Open a page of the site" in find(page, "#answer").text
    assert texts(page, "#reset") == [] and find(page, "#answer .badge").text == "waiting"
    server.get("/hello.txt")
    server.settle()
    page.get(f"{server.url()}?window=all#routes")
    leave(page, lambda: (find(page, "[value=reset]").click(), page.switch_to.alert.accept()))
    assert re.search(r"were reset at [-\d]+ [\d:]+, \d+ s ago", find(page, "#reset").text)
    assert is_in_sight(page, find(page, "#reset"))
    assert "since the reset" in find(page, "#routes h2").text
    assert "method=post" not in httpd().status().text


def test_a_mistake_has_a_way_back(overview, server):
    for query, cause in ("route=nonsense", "No route has that id"), ("sort=size", "peak_bytes_max"):
        overview.get(f"{server.url()}?{query}")
        assert cause in find(overview, "main").text
        click(overview, "Back to the status page")
    click(overview, "/habit/pool")
    overview.execute_script("arguments[0].type = 'text'; arguments[0].value = 'soon'",
                            find(overview, "#start-profile [name=seconds]"))
    leave(overview, find(overview, "#start-profile button").click)
    assert "seconds takes a number" in find(overview, "main").text
    click(overview, "Back to the status page")
    assert "/habit/pool" in find(overview, ".subject").text
    assert server.status("route=nonsense", expect=404).headers.get_content_type() == "text/plain"


def field_names(node, name, found):
    """Adds {the name of each kind of object: its fields} to `found`."""
    if isinstance(node, list):
        for item in node:
            field_names(item, name, found)
    elif isinstance(node, dict) and name != "self":
        found["Histories" if name.endswith("_history") else name] = set(node)
        for key, value in node.items():
            field_names(value, key, found)
    return found


def test_the_docs_list_every_field_and_no_other(server, httpd):
    with server.begin("/habit/heap?bytes=30000000&ms=3000"):
        running(server)
        now = server.snapshot()
    now["server"]["notices"] = httpd(conf="MemTrackIntercept Off").snapshot()["server"]["notices"]
    measures = [name.removesuffix("_mean") for name in now["routes"][0] if name.endswith("_mean")]
    documented = {}
    for section in (paths.SOURCE / "docs/fields.md").read_text().split("\n## ")[1:]:
        names = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", section, re.MULTILINE)))
        documented[section.partition("\n")[0]] = {
            name.replace("MEASURE", measure) for name in names for measure in measures}
    assert now.route("/habit/heap")["culprits"]
    found = field_names(now, "The snapshot", {})
    assert found == {name: documented.get(name) for name in found}
