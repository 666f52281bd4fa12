"""The agents' socket, and who gets to see a ticket."""

import csv
import grp
import http.server
import os
import pwd
import re
import socket
import stat
import threading

import pytest

from support import MB, agents
from support.process import wait_for

PHP = {"heavy.php": "<?php $text = str_repeat('x', 30000000); echo getmypid();",
       "light.php": "<?php echo getmypid();",
       "late.php": """<?php fastcgi_finish_request();
           while (!file_exists('@ROOT@/var/go')) usleep(10000);
           $text = str_repeat('x', 30000000);"""}
WSGI = {"app.py": """
def application(environ, start):
    start('200 OK', [('Content-Type', 'text/html')])
    if environ['PATH_INFO'] == '/page':
        return [b'<!--#include virtual="/other/" -->']
    return [b'ok']
"""}


def connect(server):
    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.connect(str(server.root / "memtrack.sock"))
    return link


@pytest.fixture
def echo():
    """The port of a server that answers with the request's headers."""
    class Echo(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(str(self.headers).encode())

        def log_message(self, *_):
            pass
    with http.server.HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server.server_port
        server.shutdown()


@pytest.mark.parametrize("options, mode", [("", 0o600), ("group={}", 0o660), ("everyone", 0o666)])
def test_who_may_write_to_the_socket(httpd, options, mode):
    group = grp.getgrgid(os.getegid())
    server = httpd("event", f"MemTrackAgents var/a.sock {options.format(group.gr_name)}")
    status = (server.root / "var/a.sock").stat()
    assert stat.S_IMODE(status.st_mode) == mode
    assert status.st_uid == (os.geteuid() or pwd.getpwnam("www-data").pw_uid)
    assert mode != 0o660 or status.st_gid == group.gr_gid
    server.stop()
    assert not (server.root / "var/a.sock").exists()


def test_the_socket_outlasts_a_reload_and_goes_when_it_is_turned_off(httpd):
    server = httpd()
    path = server.root / "memtrack.sock"
    inode = path.stat().st_ino
    server.graceful()
    assert path.stat().st_ino == inode
    server.configure("MemTrackAgents off")
    server.graceful()
    assert not path.exists()


def test_neither_a_file_nor_another_server_s_socket_is_replaced(httpd):
    first = httpd()
    for taken in first.root / "memtrack.sock", first.root / "mime.types":
        inode = taken.stat().st_ino
        second = httpd("event", f"MemTrackAgents {taken}", allow=["Agents cannot report"])
        notice, = (notice for notice in second.snapshot()["server"]["notices"]
                   if notice["subject"] == "agents")
        second.stop()
        assert str(taken) in notice["text"] and taken.stat().st_ino == inode


def test_the_socket_of_a_killed_server_is_replaced(httpd):
    server = httpd(allow=["Unclean shutdown"])
    server.daemon.kill()
    wait_for(lambda: socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET).connect_ex(
        str(server.root / "memtrack.sock")), "all its processes to be gone")
    server.start()
    connect(server).close()


def test_nonsense_is_counted_and_ends_its_connection(httpd):
    server = httpd()
    collector = server.collector()
    for message in b"x", b"MTRK" + bytes(60), bytes(100_000):
        with connect(server) as link:
            link.send(message)
            assert link.recv(1) == b""
    assert server.snapshot()["server"]["agent_messages_refused"] == 3
    assert "memtrack_agent_messages_refused_total 3\n" in server.status("prometheus").text
    assert server.collector() == collector


def test_a_ticket_goes_on_to_no_other_server(httpd, daemon, echo):
    conf = f"""
        ProxyPass /other/ http://127.0.0.1:{echo}/
        ProxyPass /far/ http://far.example/
        ProxyRemote http://far.example http://127.0.0.1:{echo}
        <Location /app/page>
            Options +Includes
            SetOutputFilter INCLUDES
        </Location>"""
    server = agents.front(httpd, agents.PROXY, WSGI, conf, ["include"])
    agents.gunicorn(daemon, server)
    agents.wait_for_workers(server, 1)
    for path in "/app/page", "/far/":
        seen = server.get(path, headers={"Memtrack-Ticket": "forged"}).text
        assert "X-Forwarded-For" in seen and "memtrack" not in seen.lower()
    assert server.snapshot().route("/app/page")["backend"] == "app"

    # A neighbour with no agent is tried once.
    assert "Memtrack-Ticket" in server.get("/other/").text
    server.settle()
    assert "Memtrack-Ticket" not in server.get("/other/").text


@pytest.mark.parametrize("mpm, h2", [("prefork", False), ("event", True)])
def test_each_request_is_counted_once_across_reloads(httpd, daemon, mpm, h2):
    server = httpd(mpm, agents.FASTCGI["conf"], [*agents.FASTCGI["modules"], *["http2"] * h2], PHP,
                   children=2)
    agents.php_fpm(daemon, server, "pm = static\npm.max_children = 2\npm.max_requests = 150")
    for _ in range(3):
        server.load(["/light.php"], each=400, clients=2, h2=h2)
        server.graceful()
    now = server.snapshot()
    row = now.route("/light.php")
    assert (row["requests"], row["external_requests"], now["deaths"]) == (1200, 0, [])
    assert now["server"]["agent_messages_refused"] == 0


def test_a_record_that_comes_late_and_after_a_reload_is_joined(httpd, daemon):
    server = agents.front(httpd, agents.FASTCGI, PHP)
    agents.php_fpm(daemon, server)
    server.get("/late.php")
    server.snapshot_when(lambda now: any(request["seconds"] > 1.5 for worker in agents.workers(now)
                                         for request in worker["running"]), "a while to pass")
    server.graceful()
    (server.root / "var/go").touch()
    row = server.snapshot().route("/late.php")
    assert (row["requests"], row["verdict"]) == (1, "spike") and row["peak_bytes_max"] > 30 * MB


def test_a_backend_shows_in_every_output(httpd, daemon):
    server = agents.front(httpd, agents.FASTCGI, PHP,
                          "MemTrackGcstatLog logs/gcstat.log\n"
                          "<Location /heavy.php>\nMemTrackRoute export\n</Location>")
    agents.php_fpm(daemon, server, "pm = dynamic\npm.max_children = 50000\npm.start_servers = 1\n"
                                   "pm.min_spare_servers = 1\npm.max_spare_servers = 9")
    worker = int(server.get("/heavy.php").text)
    now = server.snapshot()
    assert now.route("export")["backend"] == "shop"
    assert any("Set pm.max_children of shop" in found["text"] for found in now["findings"])
    assert re.search(rf"Backend\[0\]Worker\[\d\]Pid: {worker}\n", server.status("auto").text)
    assert 'memtrack_backend_max_workers{backend="shop",kind="php-fpm"} 50000\n' \
        in server.status("prometheus").text
    wait_for(lambda: server.log("gcstat.log").splitlines()[1:], "the log's line")
    line, = csv.DictReader(server.log("gcstat.log").splitlines())
    assert (line["pid"], line["backend"]) == (str(worker), "shop")
