"""What is special to Passenger: the agent comes through its environment, to every application."""

import os

import pytest

from support import MB, agents, servers

RUBY = {"config.ru": """KEPT = []
    run ->(_env) { KEPT << 'x' * 5_000_000 and [200, {}, ["#{Process.pid} #{ENV['RUBYOPT']}"]] }"""}
PYTHON = {"passenger_wsgi.py": """import os
def application(environ, start):
    start('200 OK', [])
    return [f"{len(bytearray(5_000_000))} {os.environ.get('PYTHONPATH')}".encode()]"""}


def test_with_agents_off_a_worker_is_only_listed(httpd):
    server = servers.passenger(httpd, RUBY, "MemTrackAgents off")
    server.get("/app/logo.txt")
    for _ in range(20):
        pid = int(server.get("/app/orders").text)
    server.settle()
    now = server.snapshot_when(lambda now: now["backends"], "the backend")
    assert (now.route("/app/orders")["verdict"], now.route("/app/*.txt")["verdict"]) == (
        "external", "ok")
    [backend] = now["backends"]
    [worker] = backend["workers"]
    assert (backend["kind"], backend["agent"], worker["pid"]) == ("passenger", False, pid)
    assert worker["anon_bytes"] > 100 * MB


@pytest.mark.parametrize("files, conf, own", [
    (RUBY, "SetEnv RUBYOPT -W0", "-W0"), (PYTHON, "SetEnv PYTHONPATH /opt/shop", "/opt/shop"),
    (RUBY, "PassengerSpawnMethod direct", ""),
], ids=["RUBYOPT", "PYTHONPATH", "direct"])
def test_the_first_request_is_measured_and_the_site_s_settings_stay(httpd, files, conf, own):
    server = servers.passenger(httpd, files, conf)
    assert server.get("/app/orders").text.partition(" ")[2] == own
    assert server.snapshot().route("/app/orders")["peak_bytes_max"] > 4 * MB


def test_passenger_as_the_first_handler(httpd):
    server = servers.passenger(httpd, RUBY, """DocumentRoot @ROOT@/www/shop/public
        PassengerHighPerformance on
        Alias /memtrack-status @ROOT@/www/hello.txt""")
    server.get("/orders")
    assert server.snapshot().route("/orders")["peak_bytes_max"] > 4 * MB


def test_each_application_is_a_backend(httpd):
    conf = "PassengerMaxPoolSize 3\n" + servers.mount("/blog", "blog")
    server = servers.passenger(httpd, RUBY, conf, start=False)
    for name, text in {**PYTHON, "public/logo.txt": ""}.items():
        server.write(f"blog/{name}", text)
    server.start()
    server.get("/app/orders")
    server.get("/blog/posts")
    now = agents.wait_for_workers(server, 2)
    assert sorted((each["name"], each["sizing"]["max_workers"]) for each in now["backends"]) == [
        ("blog", 3), ("shop", 3)]
    assert server.snapshot().route("/blog/posts")["peak_bytes_max"] > 4 * MB


def test_another_handler_s_program_gets_no_agent(httpd):
    conf = f"{servers.PASSENGER}ScriptAlias /cgi @ROOT@/www/cgi"
    script = "#!/bin/sh\necho Content-Type: text/plain\necho\nenv"
    server = httpd("prefork", conf, ["passenger", "cgi"], {"cgi/env": script},
                   allow=[servers.PASSENGER_LINES])
    server.configure(f"{conf}\nPassEnv RUBYOPT PYTHONPATH")
    server.allow.append("AH01506")  # neither is set
    server.graceful()
    assert "agent" not in server.get("/cgi/env").text


def test_an_agent_that_a_user_cannot_read_stays_out_of_the_application(httpd):
    server = servers.passenger(httpd, RUBY, start=False)
    (server.root / "lib").chmod(0o700)
    server.start().get("/app/orders")
    now = server.snapshot()
    assert now.route("/app/orders")["verdict"] == "external"
    assert f"must be in {server.root}/lib/agent, readable" in str(now["server"]["notices"])


def test_the_page_says_how_to_admit_an_application_s_own_user(httpd):
    server = servers.passenger(httpd, RUBY, "PassengerUser nobody")
    server.get("/app/orders")
    server.settle()
    now = server.snapshot_when(lambda now: now["backends"], "the backend")
    is_switched = os.geteuid() == 0  # only root can
    assert ("MemTrackAgents memtrack.sock group=nogroup" in str(now["findings"])) == is_switched
