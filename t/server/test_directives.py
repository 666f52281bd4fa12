"""`httpd -t` takes what the manual allows, and explains what it refuses."""

import re

import pytest

from support import paths

GLOBAL = ["MemTrackAgents agents.sock group=root", "MemTrackAgents off",
          "MemTrackWindow 1h", "MemTrackMaxRoutes 10", "MemTrackIntercept Off",
          "MemTrackGcstatLog off", "MemTrackUrlLog off", "MemTrackProfileStrings Count",
          "MemTrackState off"]
ANYWHERE = ["MemTrack Off", "MemTrackRoute %{REQUEST_URI}", "MemTrackRouteQuery do action",
            "MemTrackGreedy 1M", "MemTrackAdmin On", "MemTrackProfile On interval=64K min-peak=1M",
            "MemTrackTrace On", "MemTrackPanel On", "MemTrackHeaders On", "MemTrackAppReports On"]


@pytest.fixture(scope="module")
def unstarted(shared_httpd):
    return shared_httpd(start=False)


def check(server, conf):
    server.configure(conf)
    return server.run("-t")


@pytest.mark.parametrize("conf", [
    "\n".join(GLOBAL + ANYWHERE),
    "\n".join(["<Location /a>", "<If true>", *ANYWHERE, "</If>", "</Location>"]),
    "\n".join(f"MemTrackGreedy {size}" for size in ["4096", "512k", "16MB", "1GiB", "2mib"]),
    "\n".join(f"MemTrackWindow {time}" for time in ["4s", "90", "15m", "4h", "2d"]),
    'MemTrackUrlLog logs/urls.log greedy\nMemTrackGcstatLog "|/bin/cat"',
], ids=["server", "location", "sizes", "durations", "logs"])
def test_accepted(unstarted, conf):
    done = check(unstarted, conf)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("line, allowed", [
    ("MemTrack maybe", "On"),
    ("MemTrackIntercept sometimes", "On"),
    ("MemTrackWindow 3s", "4s"),
    ("MemTrackWindow soon", "4h"),
    ("MemTrackWindow 99999999999999999999d", "4h"),
    ("MemTrackMaxRoutes -1", "0"),
    ("MemTrackMaxRoutes 999999999999", "0"),
    ("MemTrackGreedy 16X", "512K"),
    ("MemTrackGreedy -5M", "512K"),
    ("MemTrackUrlLog urls.log some", "greedy"),
    ("MemTrackRoute %{NO_SUCH_VARIABLE}", "NO_SUCH_VARIABLE"),
    ("MemTrackProfile On often", "interval="),
    ("MemTrackAgents everyone", "path"),
    ("MemTrackAgents agents.sock group=no-such-group", "exists"),
    ("MemTrackAgents off everyone", "path"),
    ("MemTrackProfileStrings All", "Count"),
])
def test_a_bad_value_is_named_with_what_is_allowed(unstarted, line, allowed):
    directive, *_, value = line.split()
    done = check(unstarted, line)
    assert done.returncode != 0
    message = done.stderr.partition("httpd.conf:")[2]
    assert all(word in message for word in (directive, value, allowed)), message


@pytest.mark.parametrize("line", GLOBAL)
def test_global_directives_are_refused_in_a_virtual_host(unstarted, line):
    done = check(unstarted, f"<VirtualHost *:80>\n{line}\n</VirtualHost>")
    assert done.returncode != 0 and line.split()[0] in done.stderr


def test_none_is_allowed_in_htaccess(httpd):
    lines = GLOBAL + ANYWHERE
    files = {f"{number}/.htaccess": line + "\n" for number, line in enumerate(lines)}
    server = httpd("event", "<Directory @ROOT@/www>\nAllowOverride All\n</Directory>",
                   files=files, allow=["not allowed here"])
    for number in range(len(lines)):
        server.get(f"/{number}/", expect=500)


def test_the_manual_and_these_tests_cover_every_directive(unstarted):
    unstarted.configure("")
    built = set(re.findall(r"^(\w+) \(mod_memtrack\.c\)", unstarted.run("-L").stdout, re.M))
    manual = (paths.SOURCE / "docs/directives.md").read_text()
    assert built == set(re.findall(r"\bMemTrack\w*", manual))
    assert built >= {line.split()[0] for line in GLOBAL + ANYWHERE}
