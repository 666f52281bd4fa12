"""A backend is its site, through reloads and as its agent comes and goes."""

import os
import re
import signal

import pytest

from support import agents, paths
from support.process import wait_for

APP = """import os
SEEN = []


def application(environ, start):
    start('200 OK', [])
    if environ['PATH_INFO'] == '/leak':
        SEEN.append(bytearray(100000))
    return [b'%d' % os.getpid()]
"""


def leak_until_growing(server):
    def is_growing():
        server.load(["/app/leak"], each=100)
        return server.snapshot().growing()
    wait_for(is_growing, "a verdict")


def test_one_site_s_reload_changes_nothing_for_another_of_its_name(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, {"app.py": APP},
                          "ProxyPass /blog/ unix:@ROOT@/var/blog.sock|http://blog/\n")
    root = server.root
    agents.gunicorn(daemon, server)
    agents.wait_for_workers(server, 1)
    blog = daemon(["env", "--chdir", root / "www", paths.TOOL, "run", "--socket",
                   root / "memtrack.sock", "gunicorn", f"--bind=unix:{root}/var/blog.sock", "app"],
                  lambda: agents.accepts(root / "var/blog.sock"))
    agents.wait_for_workers(server, 2)
    leak_until_growing(server)
    old = server.get("/blog/pid").text
    blog.process.send_signal(signal.SIGHUP)
    wait_for(lambda: server.get("/blog/pid").text != old, "the blog's new worker")
    server.get("/app/leak")
    now = server.snapshot()
    assert sorted(backend["name"] for backend in now["backends"]) == ["app", "app (2)"]
    assert (now.route("/app/leak")["backend"], now.route("/blog/pid")["backend"]) == (
        "app", "app (2)")
    assert now.route("/app/leak")["since_reload"] is None


def test_a_recycled_worker_is_no_reload_and_a_new_master_is(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, {"app.py": APP})
    master = agents.gunicorn(daemon, server)
    agents.wait_for_workers(server, 1)
    leak_until_growing(server)
    old = server.get("/app/leak").text
    os.kill(int(old), signal.SIGTERM)
    wait_for(lambda: server.get("/app/leak", expect=None).text.isdigit()
             and agents.children(master) not in ([], [int(old)]), "a new worker")
    server.get("/app/leak")
    assert server.snapshot().route("/app/leak")["since_reload"] is None
    master.stop()
    agents.gunicorn(daemon, server)
    server.get("/app/leak")
    now = server.snapshot()
    assert now.route("/app/leak")["since_reload"] == "too early" and len(now["backends"]) == 1


def test_a_pool_keeps_its_agent_while_a_new_worker_waits_for_its_first_request(httpd, daemon):
    server = agents.front(httpd, agents.FASTCGI, {"a.php": "<?php echo getmypid();"})
    master = agents.php_fpm(daemon, server, "pm = static\npm.max_children = 1\npm.max_requests = 2")
    server.get("/a.php")
    server.settle()
    old = int(server.get("/a.php").text)
    [new] = wait_for(lambda: set(agents.children(master)) - {old}, "a new worker")
    server.graceful()  # a new collector looks at once
    now = server.snapshot_when(lambda now: [each["pid"] for each in agents.workers(now)] == [new],
                               "it to be listed")
    assert [(each["name"], each["agent"]) for each in now["backends"]] == [("shop", True)]


def advice(now):
    return " ".join(found["advice"] for found in now["findings"] if found["kind"] == "external")


def wait_for_advice(server, path, word):
    def is_given():
        server.get(path)
        text = advice(server.snapshot())
        return word in text and text
    return wait_for(is_given, f"advice about {word}")


@pytest.mark.parametrize("start, path, step", [(agents.php_fpm, "/a.php", "extension=memtrack.so"),
                                               (agents.gunicorn, "/app/a", "memtrack run -- gun")])
def test_the_advice_follows_an_agent_that_comes_and_goes(httpd, daemon, start, path, step):
    server = agents.front(httpd, agents.FASTCGI if start is agents.php_fpm else agents.PROXY,
                          {"app.py": APP, "a.php": "<?php echo 1;"})
    for has_agent, requests in (False, 30), (True, 3), (True, 100), (False, 3):
        master = start(daemon, server, has_agent=has_agent)
        server.get(path)
        if has_agent:
            agents.wait_for_workers(server, 1)
        server.load([path], each=requests)
        if has_agent:
            assert not advice(server.snapshot())
        else:
            assert "MemTrackAgents" not in wait_for_advice(server, path, step)
        server.get(path)  # while an agent answered, httpd seldom asked who listens
        now = server.snapshot_when(
            lambda now: [each["pid"] for each in agents.workers(now)] == agents.children(master),
            "its worker to be listed")
        master.stop()
    assert len(now["backends"]) == 1 and now.route(path)["verdict"] == "external"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a pool of another user")
def test_a_refused_agent_is_given_the_line_that_admits_it(httpd, daemon):
    server = agents.front(httpd, agents.FASTCGI, {"a.php": "<?php echo 1;"})
    agents.php_fpm(daemon, server, user="nobody")
    text = wait_for_advice(server, "/a.php", "runs as nobody")
    line = re.search('"(MemTrackAgents .*)"', text)[1]
    assert line == "MemTrackAgents memtrack.sock group=www-data"
    server.configure(agents.FASTCGI["conf"] + line)
    server.graceful()
    wait_for(lambda: server.get("/a.php") and not advice(server.snapshot()), "the agent's word")
    assert server.snapshot().route("/a.php")["backend"] == "shop"
