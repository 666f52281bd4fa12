"""Runs the site in t/site/ on a private httpd, and sends it traffic until Ctrl-C."""

import argparse
import signal
import sys
import time

from support import paths
from support.httpd import Httpd
from support.process import scratch_folder

SITE = paths.SOURCE / "t/site"
# Each path is asked for once in so many rounds; {} is the round's number.
TRAFFIC = {
    "/api/export": 1,
    "/products/{}": 1,
    "/cart": 1,
    "/search?q={}": 3,
    "/": 5,
    "/shop.css": 5,
    "/cgi-bin/weather": 20,
    "/dashboard.shtml": 40,
    "/reports/{}/pdf": 100,
}
# A verdict takes some hundred requests in each child, so a cycle starts at full speed.
QUICK_ROUNDS = 1000
PAUSE_SECONDS = 0.2
# A graceful restart ends each cycle, about every 15 minutes and 90 MB of leak.
ROUNDS_PER_CYCLE = 5500


def demo_server(root, port=None):
    www = SITE / "www"
    files = {path.relative_to(www): path.read_bytes() for path in www.rglob("*") if path.is_file()}
    return Httpd(root, "event", (SITE / "demo.conf").read_text(), ["rewrite", "include", "cgid"],
                 files, children=2, port=port, allow=["MemTrackPanel is on"])


def send_rounds(server, rounds, pause_seconds=0):
    for number in rounds:
        for path, interval in TRAFFIC.items():
            if number % interval == 0:
                server.get(path.format(number))
        time.sleep(pause_seconds)


def run_cycle(server, rounds=ROUNDS_PER_CYCLE):
    send_rounds(server, range(QUICK_ROUNDS))
    send_rounds(server, range(QUICK_ROUNDS, rounds), PAUSE_SECONDS)
    server.graceful()


def announce(server):
    print(f"""
The status page:   {server.url()}
The site:          {server.url("/")}
The leaking line:  ./memtrack report '{server.url()}?pprof'
Logs:              {server.root}/logs

Traffic is running, and the verdicts settle within a few seconds. Ctrl-C stops everything.""",
          flush=True)


def main():
    parser = argparse.ArgumentParser(prog="./quickstart demo", description=__doc__)
    parser.add_argument("--port", type=int, help="on 127.0.0.1; by default, any that is free")
    port = parser.parse_args().port
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, lambda *_: sys.exit(0))
    with scratch_folder() as root:
        server = demo_server(root, port)
        try:
            announce(server.start())
            while True:
                run_cycle(server)
        except (AssertionError, OSError) as error:
            sys.exit(f"The demo stopped: {error}")
        finally:
            server.stop()


if __name__ == "__main__":
    main()
