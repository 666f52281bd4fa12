"""The module's own memory: the difference between a server with it and one without."""

import pytest

from support import MB, MPMS
from support.memory import READABLE_CHILDREN, private_bytes, shared_resident_bytes, shared_segments

# The segment has a slot for each child and thread that httpd could ever start.
HTTPD_DEFAULTS = {"prefork": "ServerLimit 256", "worker": "ServerLimit 16\nThreadLimit 64",
                  "event": "ServerLimit 16\nThreadLimit 64"}
ROUTES = [f"/habit/{habit}/section{n % 20}/page{n}x?bytes=20000"
          for n in range(100) for habit in ("heap", "pool")]


def child_bytes(server, mpm):
    clients = 1 if mpm == "prefork" else 8
    server.load(["/hello.txt", *ROUTES], each=24, clients=clients)
    [child] = server.children()
    return private_bytes(child)


@pytest.mark.parametrize("mpm", MPMS)
def test_an_ordinary_child_is_at_most_half_a_megabyte_larger(httpd, mpm):
    tracked, plain = (httpd(mpm, READABLE_CHILDREN, tracked=tracked) for tracked in (True, False))
    added = child_bytes(tracked, mpm) - child_bytes(plain, mpm)
    print(f"{mpm}: {added:,} more private bytes in a child")
    assert len(tracked.snapshot()["routes"]) == len(ROUTES) + 1
    assert 0 < added <= MB / 2


@pytest.mark.parametrize("mpm", MPMS)
def test_few_of_the_segment_s_pages_are_ever_touched(httpd, mpm):
    tracked, plain = (httpd(mpm, HTTPD_DEFAULTS[mpm], tracked=tracked)
                      for tracked in (True, False))
    tracked.load(ROUTES, each=2)
    tracked.snapshot()
    added = sum(sum(map(len, shared_segments(server.daemon.pid))) * sign
                for server, sign in ((tracked, 1), (plain, -1)))
    touched = sum(shared_resident_bytes(pid) for pid in [tracked.daemon.pid, *tracked.children()])
    print(f"{mpm}: {added:,} more shared bytes, of which {touched:,} are resident")
    assert 0 < added <= 64 * MB and 0 < touched <= 12 * MB
