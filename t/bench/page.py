"""What the status handler's answers cost as the table fills. Run: /usr/bin/python3 t/bench/page.py

Each figure is the least CPU time that httpd's child took in several tries, for every row."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cost import process_seconds  # noqa: E402
from support.httpd import Httpd  # noqa: E402
from support.process import scratch_folder  # noqa: E402
from workloads import route_name  # noqa: E402

SIZES = (100, 1000, 10000)
FORMATS = ("", "json", "auto", "prometheus", "health")
TRIES = 7


def path(number):
    return f"/habit/heap/{route_name(number)}?bytes={1000 + number * 97 % 300000}"


def milliseconds(server, query):
    [child] = server.children()
    start = process_seconds(child)
    server.status(query)
    return (process_seconds(child) - start) * 1000


def child_kibibytes(server):
    status = Path(f"/proc/{server.children()[0]}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0])


def measure(routes):
    with scratch_folder() as root:
        server = Httpd(root, "prefork", f"MemTrackMaxRoutes {routes}").start()
        try:
            server.load([path(number) for number in range(routes)], each=2)
            before = child_kibibytes(server)
            assert server.snapshot("limit=1")["server"]["routes"] == routes
            times = [min(milliseconds(server, f"{name}&limit={routes}") for _ in range(TRIES))
                     for name in FORMATS]
            return times, child_kibibytes(server) - before
        finally:
            server.stop()


def main():
    print("| Routes |", *(f"`?{name}` |" if name else "Page |" for name in FORMATS), "Child grew |")
    print("|--:" * (len(FORMATS) + 2) + "|")
    for routes in SIZES:
        times, growth = measure(routes)
        print(f"| {routes:,} |", *(f"{each:.0f} ms |" for each in times), f"{growth:,} KiB |")


if __name__ == "__main__":
    main()
