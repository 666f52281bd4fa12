"""Only a change to the culprit's file is a fix. Without one, a fault that stops has paused."""

import time

from support import compiler
from support.tool import memtrack

LEAK = "static void serve(request_rec *r) { if (r->args) memset(malloc(%d), 1, 16); }"
SPIKE = "static void serve(request_rec *r) { if (r->args) free(memset(malloc(%d), 1, 16)); }"


def deploy(server, source):
    """As a package manager does, it leaves the old file to the workers that have loaded it."""
    (server.root / "mod_drip.so").unlink(missing_ok=True)
    return compiler.module(server.root, "mod_drip.c", source).replace("/mod_drip>", "/drip>")


def blamed_server(httpd, source, each):
    server = httpd("prefork", start=False)
    server.configure(deploy(server, source))
    server.start()

    def is_blamed(now):
        server.load(["/drip?bad"], each=each)
        return any(row["verdict"] in ("growing", "spike") and row["culprits"]
                   for row in now["routes"])
    server.snapshot_when(is_blamed, "the line")
    time.sleep(1.5)  # the collector reads the file once a second
    return server


def after_quiet_reload(server, outcome):
    server.graceful()

    def has_outcome(now):
        server.load(["/drip"], each=200)
        return now.route("/drip")["since_reload"] == outcome
    return server.snapshot_when(has_outcome, outcome)


def test_a_leak_that_stops_with_the_same_code_has_paused_and_keeps_its_line(httpd):
    server = blamed_server(httpd, LEAK % 16000, 400)
    deploy(server, LEAK % 16000)
    now = after_quiet_reload(server, "paused")
    assert "drip.c" in now.route("/drip")["culprits"][0]["location"]
    assert "paused" in now["server"]["summary"] and now["server"]["verdict"] == "ok"
    server.load(["/drip?bad"], each=1000)
    row = server.snapshot().route("/drip")
    assert (row["verdict"], row["since_reload"]) == ("growing", "still leaking")


def test_a_leak_that_stops_with_other_code_is_fixed(httpd):
    server = blamed_server(httpd, LEAK % 16000, 400)
    deploy(server, SPIKE % 16000)
    row = after_quiet_reload(server, "fixed").route("/drip")
    assert (row["verdict"], row["culprits"]) == ("ok", [])


def test_a_spike_is_over_only_once_its_code_has_changed(httpd):
    server = blamed_server(httpd, SPIKE % 90000000, 2)
    assert after_quiet_reload(server, "paused").route("/drip")["verdict"] == "spike"
    deploy(server, SPIKE % 900)
    assert after_quiet_reload(server, "fixed")["server"]["verdict"] == "ok"
    deploy(server, SPIKE % 90000000)
    server.graceful()
    server.get("/drip?bad")
    row = server.snapshot().route("/drip")
    assert row["verdict"] == "spike" and row["since_reload"] != "fixed"


# Two steps are no steady growth.
STEPS = """
static void serve(request_rec *r)
{
    static int count;
    if (++count == 50 || count == 900) memset(malloc(20000000), 1, 20000000);
}"""


def test_soak_clears_only_what_is_flat(httpd):
    server = httpd("prefork", start=False)
    server.configure(deploy(server, STEPS))
    server.start()
    said = memtrack("soak", "-n1000", server.url("/drip"), expect=2).stdout
    assert "Cannot tell" in said
    assert "Plateau" in memtrack("soak", "-n6000", server.url("/drip")).stdout
