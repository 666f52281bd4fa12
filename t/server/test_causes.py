"""Where no route is guilty, the finding names the true cause."""

import contextlib
import os
import resource
import socket
import ssl

from support import MB
from support.process import output, wait_for

PERL = ("<Files *.pl>\nSetHandler perl-script\nPerlResponseHandler ModPerl::Registry\n"
        "Options +ExecCGI\n</Files>\n")
BIG_PHP = '<?php $text = str_repeat("x", 200000000); sleep((int)($_GET["wait"] ?? 0));'


def kinds(now):
    return [finding["kind"] for finding in now["findings"]]


def finding(now, kind):
    [found] = [each for each in now["findings"] if each["kind"] == kind]
    return found


def test_long_requests_that_each_hold_a_prefork_child(httpd):
    server = httpd("prefork", children=6, allow=["MaxRequestWorkers"])
    with contextlib.ExitStack() as streams:
        for _ in range(5):
            streams.enter_context(server.begin("/habit/ok/events?ms=20000"))
        now = server.snapshot_when(lambda now: "held" in kinds(now), "the finding")
    assert "/habit/ok/events" in now["server"]["summary"]
    assert "event MPM" in finding(now, "held")["advice"]


def test_mod_perl_copies_its_interpreter_for_each_thread(httpd):
    files = {"start.pl": "our %big = map { $_ => 'x' x 100 } 1 .. 40000; 1;",
             "nap.pl": "select undef, undef, undef, 0.3; print 'ok';"}
    conf = "PerlRequire @ROOT@/www/start.pl\nPerlInterpStart 1\nPerlInterpMax 6\n" + PERL
    server = httpd("event", conf, ["perl"], files)
    server.load(["/nap.pl"], each=12, clients=6)
    now = server.snapshot()
    [child] = now["children"]
    assert 3 <= child["perl_clones"] <= 6
    assert 5 * MB < child["perl_clone_bytes"] / child["perl_clones"] < 20 * MB
    assert kinds(now)[0] == "interpreters" and "background" not in kinds(now)
    assert now.route("/nap.pl")["verdict"] != "spike"
    assert now.route("/nap.pl")["kept_bytes"] < child["perl_clone_bytes"] / 4
    server.kill(child["pid"])  # it would take ten seconds to stop
    server.allow += ["died at a size"]


def test_idle_tls_connections_are_not_called_fragmentation(httpd):
    crowd = 800
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    conf = ("Listen 127.0.0.2:@PORT@\nKeepAliveTimeout 100\nAsyncRequestWorkerFactor 100\n"
            "<VirtualHost 127.0.0.2:@PORT@>\nServerName localhost\nSSLEngine On\n"
            "SSLCertificateFile @ROOT@/tls.pem\n</VirtualHost>")
    server = httpd("event", conf, ["ssl"], start=False, allow=["ssl:warn"])
    pem = server.root / "tls.pem"
    output("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
           "-nodes", "-subj", "/CN=localhost", "-keyout", pem, "-out", pem)
    server.start()
    context = ssl.create_default_context(cafile=pem)
    with contextlib.ExitStack() as idle:
        for _ in range(crowd):
            plain = socket.create_connection(("127.0.0.2", server.port))
            client = idle.enter_context(context.wrap_socket(plain, server_hostname="localhost"))
            client.sendall(b"GET /hello.txt HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert b"200 OK" in client.recv(1000)
        now = server.snapshot(requests=crowd)
    [child] = server.children()
    wait_for(lambda: len(os.listdir(f"/proc/{child}/fd")) < 30, "the crowd to leave before a stop")
    assert "connections" in kinds(now) and now.growing() == []
    assert not {"fragmentation", "background"} & set(kinds(now))
    assert now["children"][0]["open_connections_max"] >= crowd


def test_php_keeps_chunks_for_its_next_script(httpd):
    script = '<?php for ($i = 0; $i < 80000; $i++) $rows[] = str_repeat("x", 1000) . $i;'
    server = httpd("prefork", "", ["php"], {"export.php": script})
    server.load(["/export.php"], each=5)
    now = server.snapshot()
    assert 60 * MB < now["children"][0]["php_cache_bytes"] < 120 * MB
    assert "php-cache" in kinds(now)
    assert not any("MaxMemFree" in each["advice"] for each in now["findings"])


def test_sizing_remembers_a_child_that_has_gone_and_its_route(httpd):
    server = httpd("prefork", "php_admin_value memory_limit 512M", ["php"], {"big.php": BIG_PHP})
    server.get("/big.php")
    server.settle()
    server.restart()
    sizing = server.snapshot()["sizing"]
    assert 195 * MB < sizing["child_bytes"] < 215 * MB and sizing["top_route"] == "GET /big.php"
    assert sizing["room_bytes"] <= sizing["limit_bytes"] * 0.9
    assert sizing["workers_that_fit"] == sizing["room_bytes"] // sizing["child_bytes"]


def test_a_child_that_dies_of_one_allocation_is_shown_at_its_size(httpd):
    server = httpd("prefork", "php_admin_value memory_limit 512M", ["php"], {"big.php": BIG_PHP},
                   allow=["died "])
    [pid] = wait_for(server.children, "the child")
    with server.begin("/big.php?wait=30"):
        # Not through the status page, which would read the child's size.
        wait_for(lambda: int(output("ps", "-o", "rss=", pid)) > 200000, "the string to be filled")
        server.kill(pid)
    [death] = server.snapshot_when(lambda now: now["deaths"], "the death")["deaths"]
    assert 185 * MB < death["anon_bytes"] < 215 * MB


def test_an_exit_after_a_request_is_no_death_but_one_in_the_middle_is(httpd):
    files = {"bye.pl": "use Apache2::RequestUtil; Apache2::RequestUtil->request->child_terminate;",
             "out.pl": "CORE::exit(1);"}
    server = httpd("prefork", PERL, ["perl"], files, allow=["died "])
    [pid] = wait_for(server.children, "the child")
    server.get("/bye.pl")
    wait_for(lambda: pid not in server.children(), "the exit")
    now = server.snapshot()
    assert now["deaths"] == [] and now.route("/bye.pl")["requests"] == 1
    with server.begin("/out.pl"):
        server.snapshot_when(lambda now: now["deaths"], "the death")
