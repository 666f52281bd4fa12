"""The demo shows what it promises, stays bounded, and leaves nothing behind."""

import itertools
import os
import re
import signal
import subprocess
import sys

import pytest

import demo
from support import MB, paths
from support.process import is_listening, output, wait_for
from support.snapshot import walk_spans

LINES = {"/search": ("www/search/search.py", "THE LEAK", None),
         "/reports/{id}": ("www/shop/app/plugins/sales-report/plugin.php", "THE SPIKE",
                           "sales-report"),
         "/api/export": ("mod_habits.c", "THE LEAK", "mod_habits.so")}
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def shop():
    with demo.running_shop() as server:
        yield server
    assert server.complaints() == []


def with_traffic_until(shop, condition, what):
    def look():
        demo.send_rounds(shop, itertools.islice(NUMBERS, 100))
        now = shop.snapshot_when(bool, "an answer")
        return condition(now) and now
    return wait_for(look, what, 120)


@pytest.fixture(scope="module")
def settled(shop):
    def is_settled(now):
        leaks = [now.route(route)["verdict"] for route in ("/search", "/api/export")]
        caches = [now.route(route) for route in ("/products/{id}", "/suggest")]
        return (all(now.route(route)["culprits"] for route in LINES) and
                leaks == ["growing"] * 2 and now.route("/search")["holders"] and
                "/search leaks" in now["server"]["summary"] and  # after "is growing"
                all(cache["judged"] and cache["verdict"] == "plateau" for cache in caches))
    return with_traffic_until(shop, is_settled, "every line")


def test_each_verdict_is_the_one_on_the_front_page(shop, settled):
    promised = re.findall(r">(/[^<]*)</a>.*<td>(\w+)", shop.get("/").text)
    assert {verdict for _, verdict in promised} == {"growing", "spike", "plateau", "external", "ok"}
    assert [(route, settled.route(route)["verdict"]) for route, _ in promised] == promised
    assert re.match(r"GET /search leaks .* into search\.HISTORY, at search\.py:\d+",
                    settled["server"]["summary"])
    assert shop.complaints() == []


def test_the_cache_beside_the_leak_is_cleared_while_it_still_fills(settled):
    [cache] = settled.route("/suggest")["holders"]
    assert cache["name"] == "search.suggestions" and cache["items"] < cache["limit"] == 5000
    assert any("fills the cache search.suggestions" in each["text"] for each in settled["findings"])


@pytest.mark.parametrize("route", LINES)
def test_each_language_is_named_with_its_line(settled, route):
    name, marker, package = LINES[route]
    culprit = settled.route(route)["culprits"][0]
    file, line = culprit["location"].rsplit(":", 1)
    assert os.path.basename(file) == os.path.basename(name) and culprit["package"] == package
    assert marker in (demo.SITE / name).read_text().splitlines()[int(line) - 1]


def test_the_heavy_include_stands_out(settled):
    spans = walk_spans(settled["traces"][0])
    *_, second, first = sorted((span for span in spans if span["kind"] == "subrequest"),
                               key=lambda span: span["peak_bytes"])
    assert "sales-chart" in first["name"]
    assert first["peak_bytes"] > 20 * second["peak_bytes"]


def test_its_commands_run_as_printed_and_fix_the_leak(shop, settled):
    table, _ = (output("sh", "-c", command, cwd="/")
                for command in re.findall(r"(?m)^    (.*)", demo.announcement(shop)))
    assert re.search(r"growing.*/search|/search.*growing", table)
    with_traffic_until(
        shop, lambda now: [now.route(route)["since_reload"] for route in ("/search", "/api/export")]
        == ["fixed", "still leaking"], "the fix to show")


def test_it_outlives_a_killed_child_and_a_cycle_gives_its_leaks_back(shop, settled):
    shop.allow += ["died|exit signal", "wsgi:"]
    os.kill(shop.snapshot_when(bool, "an answer")["children"][0]["pid"], signal.SIGKILL)
    demo.send_rounds(shop, range(1, 20))
    shop.snapshot_when(lambda now: now["deaths"], "the death")
    shop.graceful()
    shop.snapshot_when(lambda now: now["server"]["kept_bytes"] < 1 * MB, "new workers")


def test_ctrl_c_leaves_nothing_behind():
    command = [sys.executable, "-B", paths.SOURCE / "t/demo.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as running:
        try:
            said = "".join(running.stdout.readline() for _ in range(5))
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)/memtrack-status", said)[1])
            logs = re.search(r"Logs: +(.*)", said)[1]
            assert is_listening(port)
        finally:
            running.send_signal(signal.SIGINT)
        assert running.wait() == 0
    assert not is_listening(port) and not os.path.exists(logs)
    wait_for(lambda: os.path.dirname(logs) not in output("ps", "-eww", "-o", "args"),
             "every process to end")
