"""The CPU time of a start, over that without the module: of httpd's parent with 20,000 virtual
hosts, and of an application server up to its first answer.

Run: /usr/bin/python3 t/bench/start.py"""

import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cost import cpu_seconds, running  # noqa: E402
from support.httpd import Httpd  # noqa: E402
from support.process import scratch_folder  # noqa: E402
from workloads import all_workloads  # noqa: E402

HOSTS, RUNS = 20_000, 5
CONF = "".join(f"<VirtualHost *:@PORT@>\nServerName s{number}.test\n</VirtualHost>\n"
               for number in range(HOSTS))


def parent_seconds(server):
    server.get("/hello.txt")
    return int(Path(f"/proc/{server.daemon.pid}/schedstat").read_text().split()[0]) / 1e9


def start_and_reload(tracked):
    with scratch_folder() as root:
        server = Httpd(root, "event", CONF, tracked=tracked).start()
        try:
            start = parent_seconds(server)
            server.graceful()
            return start, parent_seconds(server) - start
        finally:
            server.stop()


def start_backend(workload, tracked):
    with running(workload, {"tracked": tracked}, 0) as server:
        server.get(workload.urls[0])
        return cpu_seconds(server)


def show(title, pairs):
    ratio = statistics.median(tracked / plain for plain, tracked in pairs)
    print(f"| {title} | {statistics.median(plain for plain, _ in pairs):.2f} s | {ratio:.2f} |",
          flush=True)


print("| Start | Without | Ratio |\n|---|--:|--:|")
runs = [(start_and_reload(False), start_and_reload(True)) for _ in range(RUNS)]
for place, title in enumerate((f"httpd's parent, with {HOSTS:,} virtual hosts", "Its reload")):
    show(title, [(plain[place], tracked[place]) for plain, tracked in runs])
for name in "gunicorn", "uwsgi", "uvicorn", "puma", "passenger":
    workload = all_workloads()[name]
    show(f"`{name}` and httpd, up to the first answer",
         [(start_backend(workload, False), start_backend(workload, True)) for _ in range(RUNS)])
