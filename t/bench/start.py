"""The parent's CPU time to start and to reload 20,000 virtual hosts, over that without the module.

Run: /usr/bin/python3 t/bench/start.py"""

import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.httpd import Httpd  # noqa: E402
from support.process import scratch_folder  # noqa: E402

HOSTS, RUNS = 20_000, 5
CONF = "".join(f"<VirtualHost *:@PORT@>\nServerName s{number}.test\n</VirtualHost>\n"
               for number in range(HOSTS))


def cpu_seconds(server):
    server.get("/hello.txt")
    return int(Path(f"/proc/{server.daemon.pid}/schedstat").read_text().split()[0]) / 1e9


def measure(tracked):
    with scratch_folder() as root:
        server = Httpd(root, "event", CONF, tracked=tracked).start()
        try:
            start = cpu_seconds(server)
            server.graceful()
            return start, cpu_seconds(server) - start
        finally:
            server.stop()


runs = [(measure(False), measure(True)) for _ in range(RUNS)]
for place, name in enumerate(("start", "reload")):
    ratio = statistics.median(tracked[place] / plain[place] for plain, tracked in runs)
    print(f"{name:7}{ratio:.2f} times {statistics.median(run[0][place] for run in runs):.2f} s")
