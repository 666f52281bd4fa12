"""A backend's requests all reach the gcstat log and a soak, although they are counted late."""

import pytest

from support import agents
from support.process import wait_for
from support.tool import answer

LEAKING = """kept = []
def application(environ, start):
    if environ['PATH_INFO'] == '/leak':
        kept.append(bytearray(50000))
    start('200 OK', [])
    return [b'ok']
"""


def test_the_files_of_living_workers_are_not_pruned(httpd, daemon):
    count = 140
    server = agents.front(httpd, agents.FASTCGI, {"a.php": "<?php echo getmypid();"})
    agents.php_fpm(daemon, server, f"pm = static\npm.max_children = {count}")
    folder = server.root / "logs/memtrack"
    pids = []
    wait_for(lambda: pids.extend(server.get("/a.php").text for _ in range(count))
             or len(set(pids)) == count, "every worker to serve")
    wait_for(lambda: len(pids) == sum(path.read_text().count("/a.php")
                                      for path in folder.glob("gcstat*")), "every line", seconds=20)
    assert all((folder / f"gcstat.{pid}.log").exists() for pid in pids)


@pytest.mark.parametrize("path, verdict", [("leak", "leak"), ("ok", "plateau")])
def test_a_soak_of_a_backend(httpd, daemon, path, verdict):
    server = agents.front(httpd, agents.PROXY, {"app.py": LEAKING})
    agents.gunicorn(daemon, server)
    agents.wait_for_workers(server, 1)
    found = answer("soak", "-n1500", server.url(f"/app/{path}"), expect=int(verdict == "leak"))
    assert (found["verdict"], found["route"]["requests"]) == (verdict, 1500)
    if verdict == "leak":
        for reading in found["readings"][-20:]:
            assert reading["kept_bytes"] == pytest.approx(reading["requests"] * 50000, rel=0.2)
