"""A pool that another thread is using is never looked into."""

import pytest

from support import paths

LENDER = f"""LoadModule lender_module {paths.HABITS.with_name("mod_lender.so")}
<Location /lend/>
    SetHandler lender
</Location>
"""
WAYS = [f"/lend/{way}" for way in ("own", "locked", "nested", "early")]


@pytest.mark.parametrize("mpm, conf", [
    ("event", ""), ("prefork", "MemTrackProfile On"), ("worker", "MemTrackIntercept Off"),
    ("event", "MemTrack Off"),
])
def test_a_module_may_lend_a_subpool_to_its_own_thread(httpd, mpm, conf):
    server = httpd(mpm, LENDER + conf)
    server.load(WAYS, each=150)
    recorded = [] if conf == "MemTrack Off" else WAYS
    now = server.snapshot(requests=150 * len(recorded))
    assert sorted(now.names()) == sorted(recorded)
    assert now["deaths"] == [] and now.growing() == []
