"""MemTrackRetire replaces oversized children, and no request fails."""

import pytest

from support import MB, MPMS


@pytest.mark.parametrize("mpm", MPMS)
def test_children_retire_under_kept_alive_load(httpd, mpm):
    server = httpd(mpm, "MemTrackRetire 20M", children=2)
    first = set(server.children())
    server.load(["/habit/leak?bytes=100000", "/habit/ok?ms=5"], each=800, clients=2)
    now = server.snapshot()
    assert 2 <= now["server"]["retired"] <= 4
    assert now["server"]["child_max_anon_bytes"] < 45 * MB
    assert now["sizing"]["largest_bytes"] < 45 * MB
    assert now["deaths"] == [] and now.growing() == ["/habit/leak"]
    assert set(server.children()) - first


@pytest.mark.parametrize("mpm", ["prefork", "event"])
def test_children_that_are_born_too_large_are_left_alone(httpd, mpm):
    server = httpd(mpm, "MemTrackRetire 2M")
    server.load(["/habit/warm-up?bytes=20000000&ms=1"], each=300)
    now = server.snapshot()
    assert now["server"]["retired"] == 0
    assert any("Raise MemTrackRetire" in notice["text"] for notice in now["server"]["notices"])


def test_it_says_so_where_it_cannot_work(httpd):
    server = httpd("event", "MemTrackRetire 2M\nMemTrackIntercept Off", allow=["not measured"])
    assert any("retires no child" in notice["text"]
               for notice in server.snapshot()["server"]["notices"])


@pytest.mark.parametrize("size", ["300", "lots", "-1M"])
def test_a_size_that_cannot_be_meant_is_refused(httpd, size):
    result = httpd("prefork", f"MemTrackRetire {size}", start=False).run("-t")
    assert result.returncode and "from 1M" in result.stderr
