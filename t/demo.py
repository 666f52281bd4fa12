"""Runs the shop in t/site/ on a private httpd and php-fpm, and sends it traffic until Ctrl-C."""

import argparse
import contextlib
import http.client
import shlex
import signal
import sys
import time

from support import agents, paths
from support.httpd import Httpd
from support.process import Daemon, scratch_folder

SITE = paths.SOURCE / "t/site"
# Each path is asked for once in so many rounds; {} is the round's number.
TRAFFIC = {
    "/search?q={}": 1,
    "/suggest?q={}": 1,
    "/api/export": 1,
    "/products/{}": 1,
    "/cart": 2,
    "/": 5,
    "/shop.css": 5,
    "/cgi-bin/weather": 50,
    "/dashboard.shtml": 100,
    "/reports/{}": 200,
}
# A leak takes some hundred requests to tell from warm-up, so a cycle starts at full speed.
QUICK_ROUNDS = 1000
PAUSE_SECONDS = 0.1
# A graceful restart ends each cycle, about every ten minutes and 130 MB of leaks.
ROUNDS_PER_CYCLE = 6000


@contextlib.contextmanager
def running_shop(port=None):
    """Gives its httpd, and afterwards leaves no process or file behind."""
    www = SITE / "www"
    files = {path.relative_to(www): path.read_bytes() for path in www.rglob("*") if path.is_file()}
    with scratch_folder() as root, contextlib.ExitStack() as running:
        def daemon(command, ready):
            running.callback(Daemon(command, root / "logs/daemons.log", ready).stop)

        server = Httpd(root, "event", agents.FASTCGI["conf"] + (SITE / "demo.conf").read_text(),
                       [*agents.FASTCGI["modules"], "wsgi", "rewrite", "include", "cgid"],
                       files, children=2, port=port, allow=["MemTrackPanel is on"])
        running.callback(server.stop)
        server.start()
        agents.php_fpm(daemon, server, "pm = static\npm.max_children = 2")
        yield server


def send_rounds(server, rounds, pause_seconds=0):
    """A request may fail, since people kill workers and reload to see what the page says."""
    for number in rounds:
        assert server.daemon.alive(), "httpd has ended"
        for path, interval in TRAFFIC.items():
            if number % interval == 0:
                with contextlib.suppress(OSError, http.client.HTTPException):
                    server.get(path.format(number), expect=None)
        time.sleep(pause_seconds)


def run_cycle(server, rounds=ROUNDS_PER_CYCLE):
    send_rounds(server, range(QUICK_ROUNDS))
    send_rounds(server, range(QUICK_ROUNDS, rounds), PAUSE_SECONDS)
    server.graceful()


def announcement(server):
    """Its commands are the indented lines, and run from any folder."""
    search = shlex.quote(f"{server.root}/www/search/search.py")
    return f"""
The status page:  {server.url()}?refresh=5
The shop:         {server.url("/")}
Logs:             {server.root}/logs

Traffic is running. Within a minute, the page names what holds a leak in Python, clears a cache
beside it, and finds a line in PHP and one in C.
In another terminal, see the same as a table:
    {shlex.quote(str(paths.TOOL))} routes {server.url()}
Then fix the Python leak and reload httpd. The page will say when it is sure of the fix:
    sed -i /HISTORY.append/d {search} && kill -USR1 {server.daemon.pid}

Ctrl-C stops everything."""


def main():
    parser = argparse.ArgumentParser(prog="./quickstart demo", description=__doc__)
    parser.add_argument("--port", type=int, help="on 127.0.0.1; by default, any that is free")
    port = parser.parse_args().port
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, lambda *_: sys.exit(0))
    try:
        with running_shop(port) as server:
            print(announcement(server), flush=True)
            while True:
                run_cycle(server)
    except (AssertionError, OSError) as error:
        sys.exit(f"The demo stopped: {error}")


if __name__ == "__main__":
    main()
