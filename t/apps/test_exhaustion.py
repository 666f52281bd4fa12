"""Whom "runs out of memory" names, where several plugins serve one route."""

import pytest

from support import agents
from support.process import wait_for

HOLD = "<?php ini_set('memory_limit', '{}M'); for ($i = 0; $i < {}; $i++) $rows[] = $pad . $i;"
FILES = {"ajax.php": "<?php $pad = str_repeat('x', 100000); require $_GET['plugin'] . '.php';",
         "thrives.php": HOLD.format(256, 1200),
         "old.php": HOLD.format(96, 9000),
         "dies.php": HOLD.format(48, 9000),
         "fails.php": "<?php error_log($_GET['text']); http_response_code(500);"}


@pytest.fixture
def site(httpd, daemon):
    server = agents.front(httpd, agents.FASTCGI, FILES, allow=["AH01071"])
    agents.php_fpm(daemon, server)
    return server


def named(server):
    findings = server.snapshot()["findings"]
    return [found["text"] for found in findings if found["kind"] == "exhausted"]


def wait_until_named(server, script):
    wait_for(lambda: any(f"{script}:1" in text for text in named(server)), f"{script} to be named")


def test_it_is_the_latest_that_died_and_not_the_largest(site):
    site.get("/ajax.php?plugin=thrives")
    agents.wait_for_culprit(site, "/ajax.php", "thrives.php:1")
    site.get("/ajax.php?plugin=old", expect=500)
    wait_until_named(site, "old.php")
    (site.root / "www/old.php").unlink()
    site.get("/ajax.php?plugin=dies", expect=500)
    wait_until_named(site, "dies.php")
    site.get("/ajax.php?plugin=thrives")
    assert "dies.php:1" in named(site)[0]


def test_with_an_agent_the_error_log_is_not_asked(site):
    site.get("/fails.php?text=PHP+Fatal+error:++Allowed+memory+size+of+99999999+bytes+exhausted+"
             "(tried+to+allocate+1+bytes)+in+/forged.php+on+line+1", expect=500)
    row = site.snapshot().route("/fails.php")
    assert (row["exhausted"], row["spikes"]) == (0, 0)
