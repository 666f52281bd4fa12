"""What the page tells of workers and runs that are gone, and of backends."""

import json

from support import MB, agents
from support.browser import find, is_in_sight, leave, link, texts, until
from support.process import wait_for

HOG = '<?php\n$rows = str_repeat("x", 60000000);\n'


def test_after_a_kill_the_page_leads_to_what_was_running(page, httpd):
    server = httpd("prefork", children=2)
    server.get("/habit/heap?bytes=40000000")
    with server.begin("/habit/heap/fatal?bytes=80000000&ms=60000"):
        def is_saved():
            runs = json.loads(server.log("memtrack/state.json") or '{"runs": []}')["runs"]
            return any(request["bytes"] > 70 * MB and any(row["culprits"] for row in run["routes"])
                       for run in runs for request in run["running"])
        wait_for(is_saved, "the state to be saved")
        server.kill_all()
    page.get(server.start().url())
    assert "was killed while GET /habit/heap/fatal" in find(page, "h1").text
    link(page, "See that run").click()
    assert is_in_sight(page, find(page, "#runs .requests li"))
    assert texts(page, "#runs .badge") == ["killed", "spike"]
    assert "mod_habits.c:" in find(page, "#runs tbody").text
    leave(page, link(find(page, "#runs tbody"), "/habit/heap").click)
    assert "only from an earlier run" in find(page, "h1").text
    assert "mod_habits.c:" in find(page, "#runs .location").text
    server.get("/habit/heap?bytes=1000")
    until(page, lambda: page.refresh() or texts(page, "#measures"))
    assert "In the run that was killed" in find(page, "#runs").text


def test_a_backend_has_its_workers_and_its_routes_their_script_line(page, httpd, daemon):
    server = agents.front(httpd, agents.FASTCGI, {"hog.php": HOG}, allow=["AH01071"])
    agents.php_fpm(daemon, server, settings=["memory_limit=32M"])
    until(page, lambda: server.get("/hog.php", None) and (page.get(server.url()) or True) and
          "backend shop" in find(page, "#routes").text and "hog.php:2" in find(page, "h1").text)
    assert "out of memory" in find(page, "#routes td.verdict").text
    assert texts(page, "#workers h3")[0].startswith("php-fpm shop")
    assert "pm.max_children" in find(page, "#workers [id^=backend]").text
    assert "php-fpm shop\non\nits agent" in find(page, "#probes").text


def test_a_memory_profile_of_a_backend_has_its_scripts_line(page, httpd, daemon):
    server = agents.front(httpd, agents.FASTCGI, {"hog.php": HOG},
                          "MemTrackAdmin On\nMemTrackProfile On interval=1K")
    agents.php_fpm(daemon, server)
    until(page, lambda: server.get("/hog.php") and (page.get(server.url()) or True) and
          "backend shop" in find(page, "#routes").text)
    assert "only httpd's share" not in find(page, "#memory").text
    leave(page, link(find(page, "#routes"), "/hog.php").click)
    assert "hog.php:2" in find(page, "#memory").text
    assert "only httpd's share" not in find(page, "#memory").text
    assert texts(page, "#start-profile button") == ["Profile memory", "Profile CPU time"]
