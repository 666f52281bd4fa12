"""The status page and the panel in Chromium, and the documentation of their fields."""

import re

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support import expected_conditions
from selenium.webdriver.support.ui import Select, WebDriverWait

from support import paths
from support.process import PATIENCE_SECONDS

CONF = """MemTrackAdmin On
          MemTrackAppReports On
          <Location /habit/ok/app>
              Header set Memtrack-Report "gc_runs=3, jit_ratio=0.25"
          </Location>
          <Location /parts>
              Options +Includes
              SetOutputFilter INCLUDES
              MemTrackTrace On
              MemTrackPanel On
          </Location>"""
INCLUDES = ('<!--#include virtual="/habit/ok" -->'
            '<!--#include virtual="/habit/heap/heavy?bytes=5000000" -->')
LOUD_STYLE = """<style>* { color: lime !important; font-size: 40px !important;
                           letter-spacing: 9px !important; display: block !important }
                       details, summary, .node { display: none !important }</style>"""
FILES = {"parts/plain.html": f"<html><body><code class=node>own</code>{INCLUDES}</body></html>",
         "parts/loud.html": f"<html><body>{LOUD_STYLE}{INCLUDES}</body></html>"}
ODD_PATH = "/habit/ok/caf%C3%A9%E2%80%AE%3Cimg%20src=x%3E%22'"


@pytest.fixture(scope="module")
def server(shared_httpd):
    """One with something in every section."""
    server = shared_httpd("event", CONF, ["include", "headers"], FILES,
                          allow=["died|exit signal|/habit/heap/", "MemTrackPanel is on"])
    with server.begin("/habit/heap/fatal?bytes=30000000&ms=30000"):
        server.kill(running(server)["pid"])
    server.snapshot_when(lambda now: now["deaths"], "the death")
    server.load(["/habit/leak?bytes=20000", "/habit/pool?bytes=300000", "/hello.txt"], each=1000)
    for path in "/habit/heap?bytes=40000000", "/habit/ok/app", "/parts/plain.html", ODD_PATH:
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
def page(browser, server):
    """The overview. Whatever the test then does, the browser has nothing to complain of."""
    browser.set_window_size(1400, 1000)
    browser.get_log("browser")
    browser.get(server.url())
    yield browser
    assert [line for line in browser.get_log("browser") if "favicon" not in line["message"]] == []


def find(within, selector):
    return within.find_element(By.CSS_SELECTOR, selector)


def texts(within, selector):
    return [element.text for element in within.find_elements(By.CSS_SELECTOR, selector)]


def routes(page):
    return texts(page, "#routes td.name code")


def leave(page, action):
    """Does something that loads another page, and waits for that."""
    old = find(page, "html")
    action()
    WebDriverWait(page, PATIENCE_SECONDS, 0.02).until(expected_conditions.staleness_of(old))


def test_the_first_sentence_is_the_answer(page, server):
    now = server.snapshot()
    answer = find(page, "h1").text
    assert answer == now["server"]["summary"]
    assert re.match(r"GET /habit/leak keeps .* per request, .* still growing", answer)
    assert texts(page, ".findings .badge")[:2] == ["death", "spike"]
    assert routes(page)[:2] == ["/habit/leak", "/habit/heap"]
    assert texts(page, "#routes td .badge")[:2] == ["growing", "spike"]
    assert "× average" in texts(page, "#routes tbody tr")[1]
    assert "/habit/heap/fatal" in find(page, "#deaths").text
    assert str(now["children"][0]["pid"]) in find(page, "#children").text
    assert texts(page, "#worst td code")[0] == "/habit/heap?bytes="


def test_the_policy_is_strict_and_nothing_else_is_loaded(page, server):
    headers = server.status().headers
    assert headers["Content-Security-Policy"].startswith("default-src 'none'; ")
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store"
    assert page.execute_script("return performance.getEntriesByType('resource')") == []
    assert find(page, "body").value_of_css_property("margin-top") == "0px"


def test_a_url_shows_as_text_with_its_accents_and_without_its_tricks(page):
    assert "/habit/ok/café%E2%80%AE<img src=x>\"'" in [
        name.replace("%20", " ") for name in routes(page)]
    assert texts(page, "img") == []
    leave(page, lambda: find(page, "[name=filter]").send_keys("café\n"))
    assert len(routes(page)) == 1


def test_every_column_sorts_as_json_does(page, server):
    assert all(header.find_elements(By.TAG_NAME, "a")
               for header in page.find_elements(By.CSS_SELECTOR, "#routes th"))
    sorts = re.findall(r'class=sort href="\?(sort=[^#]*)', server.status().text)
    assert {"sort=pool_bytes_mean", "sort=app_gc_runs_max", "sort=gauge.jit_ratio"} <= set(sorts)
    for sort in sorts:
        table = server.status(sort).text.partition("class=routes")[2].partition("</table>")[0]
        wanted = [row["id"] for row in server.snapshot(sort)["routes"]]
        assert re.findall(r"route=(\w+)", table) == wanted, sort


def test_the_controls_work_without_script(page):
    page.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        leave(page, find(page, "a[href*=pool_bytes_mean]").click)
        assert routes(page)[0] == "/habit/pool"
        Select(find(page, "[name=group]")).select_by_value("handler")
        leave(page, find(page, ".view button").click)
        assert routes(page) == ["habit", "default-handler"]
        leave(page, find(page, "#routes td.name a").click)
        assert routes(page)[0] == "/habit/pool" and "/*.txt" not in routes(page)
    finally:
        page.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})


def test_with_script_a_choice_applies_at_once_and_a_finding_stays_open(page):
    find(page, ".findings summary").click()
    leave(page, lambda: Select(find(page, "[name=window]")).select_by_value("all"))
    assert "since" in find(page, "#routes h2").text
    assert "What to do" in find(page, ".findings details").text


def test_a_route_has_a_page(page, server):
    leave(page, page.find_element(By.LINK_TEXT, "/habit/heap").click)
    assert "takes up to 38." in find(page, "h1").text
    assert len(texts(page, "#peaks .chart rect")) == 1
    assert texts(page, "#worst td code") == ["/habit/heap?bytes="]
    assert texts(page, "#traces") == []
    server.status("route=nonsense", expect=404)


def test_a_trace_opens_at_its_heavy_part_and_folds(page):
    heavy = find(page, "#traces .heavy")
    assert "/habit/heap/heavy" in heavy.text
    heavy.find_element(By.XPATH, "ancestor::div[@class='branch'][1]/../summary").click()
    assert not page.execute_script("return arguments[0].checkVisibility()", heavy)


def test_it_follows_the_colour_scheme_and_fits_a_phone(page):
    def brightness(scheme):
        page.execute_cdp_cmd("Emulation.setEmulatedMedia",
                             {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        colour = find(page, "body").value_of_css_property("background-color")
        return int(re.search(r"\d+", colour)[0])
    assert brightness("dark") < 50 and brightness("light") > 200
    page.set_window_size(400, 800)
    assert page.execute_script("return document.body.scrollWidth <= innerWidth")


def test_the_panel_and_the_page_around_it_leave_each_other_alone(page, server):
    def opened_panel(path):
        page.get(server.url(path))
        shadow = find(page, "memtrack-panel").shadow_root
        find(shadow, "summary").click()
        heavy = find(shadow, ".heavy")
        assert "/habit/heap/heavy" in heavy.text
        return find(shadow, ".panel").size, heavy.value_of_css_property("color")
    assert opened_panel("/parts/loud.html") == opened_panel("/parts/plain.html")
    assert find(page, "code.node").value_of_css_property("display") == "inline"
    assert server.get("/parts/plain.html").body.isascii()


def test_the_buttons_are_for_admins_and_act(browser, httpd):
    server = httpd("event", "MemTrackAdmin On")
    server.get("/habit/ok")
    browser.get(server.url(f"/memtrack-status?route={server.snapshot()['routes'][0]['id']}"))
    leave(browser, find(browser, "button[value=profile]").click)
    assert "/habit/ok" in find(browser, ".subject").text
    browser.get(server.url())
    find(browser, "button[value=reset]").click()
    browser.switch_to.alert.accept()
    server.snapshot_when(lambda now: now["server"]["requests"] == 0, "the reset")
    assert "method=post" not in httpd().status().text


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
    with server.begin("/habit/heap?bytes=30000000&ms=1000"):
        running(server)
        now = server.snapshot()
    now["server"]["notices"] = httpd(conf="MemTrackIntercept Off").snapshot()["server"]["notices"]
    measures = [name.removesuffix("_mean") for name in now["routes"][0] if name.endswith("_mean")]
    documented = {}
    for section in (paths.SOURCE / "docs/status-page.md").read_text().split("\n### ")[1:]:
        names = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", section, re.MULTILINE)))
        documented[section.partition("\n")[0]] = {
            name.replace("MEASURE", measure) for name in names for measure in measures}
    assert field_names(now, "The snapshot", {}) == documented
