"""?prometheus with a real Prometheus, the alert rules, ?health, and the section in mod_status."""

import json
import re
import urllib.parse
import urllib.request

import pytest

from support import paths
from support.process import free_port, output, wait_for

DOCS = (paths.SOURCE / "docs/monitoring.md").read_text()
RULES = paths.SOURCE / "monitoring/alerts.yml"
LEAK, SPIKE = "/habit/leak?bytes=20000", "/habit/heap?bytes=20000000"
MOD_STATUS = """MemTrackAdmin On
                <Location /server-status>
                    SetHandler server-status
                </Location>"""


def fenced(language):
    return re.search(f"```{language}\n(.*?)```", DOCS, re.DOTALL)[1]


def samples(server, query=""):
    """{series: value}"""
    server.settle()
    lines = server.status(f"prometheus&{query}").text.splitlines()
    return {series: float(value) for series, value
            in (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))}


def by_route(series, metric):
    return {re.search(r'route="(.*?)"', name)[1]: value for name, value in series.items()
            if name.startswith(f"memtrack_{metric}{{")}


@pytest.fixture(scope="module")
def leaking(shared_httpd):
    server = shared_httpd("event", MOD_STATUS, ["status"])
    server.load(["/habit/ok", LEAK], each=1000)
    server.get(SPIKE)
    server.get('/habit/ok/"quoted"%5C%0A%C3%A9')
    server.settle()
    return server


def test_promtool_accepts_the_metrics_and_the_docs_list_them(leaking):
    answer = leaking.status("prometheus")
    assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    output("promtool", "check", "metrics", input=answer.text)
    table = DOCS.partition("### Metrics")[2].partition("###")[0]
    assert set(re.findall(r"# TYPE (\w+)", answer.text)) == set(re.findall(r"memtrack_\w+", table))


def test_the_alert_rules_pass_their_tests():
    assert "SUCCESS" in output("promtool", "test", "rules", RULES.with_name("alerts_test.yml"))


def test_the_limit_bounds_labels_and_loses_nothing(leaking):
    series = samples(leaking, "limit=1")
    requests = by_route(series, "route_requests_total")
    assert requests == {"/habit/ok": 1000, "(other)": leaking.sent - 1000}
    assert by_route(series, "route_peak_bytes_count") == requests
    kept = by_route(series, "route_kept_bytes")
    assert set(kept) == {"/habit/leak", "(other)"}
    assert sum(kept.values()) == series["memtrack_kept_bytes"]


def test_no_counter_falls(httpd):
    server = httpd("event", "MemTrackAdmin On\nMemTrackMaxRoutes 8", children=2)
    server.load([f"/habit/ok/{name}" for name in "abcdef"], each=5)

    def displace_rows():
        for name in "stuvwxyz":
            server.get(f"/habit/heap/{name}?bytes=17000000")

    def reset():
        server.status(method="POST", body="action=reset", expect=303)
        server.sent = 0

    before = samples(server, "limit=3")
    for upheaval in lambda: server.get(SPIKE), server.graceful, displace_rows, reset:
        upheaval()
        after = samples(server, "limit=3")
        counters = [name for name in before if re.match(r"\w+_(total|bucket|sum|count)\b", name)]
        assert sum(name in after for name in counters) >= 20
        assert [name for name in counters if after.get(name, before[name]) < before[name]] == []
        before = after
    assert after["memtrack_requests_total"] == 39
    assert after["memtrack_displaced_routes_total"] > 0


def test_what_is_not_measured_has_no_sample(httpd):
    server = httpd("prefork", "MemTrackIntercept Off", allow=["probe"])
    server.get("/habit/ok")
    series = samples(server)
    assert series['memtrack_probe_state{probe="heap",state="off"}'] == 1
    assert [name for name in series if re.match(r"\w+(kept|heap|live|growing_routes)", name)] == []


def test_prometheus_scrapes_and_answers_the_documented_queries(leaking, daemon, tmp_path):
    configuration = (fenced("yaml").replace("localhost:80", f"127.0.0.1:{leaking.port}")
                     .replace("/usr/share/mod_memtrack", str(paths.SOURCE)))
    (tmp_path / "prometheus.yml").write_text(
        configuration + "global: {scrape_interval: 1s, evaluation_interval: 1s}\n")
    address = f"127.0.0.1:{free_port()}"
    daemon(["prometheus", f"--config.file={tmp_path}/prometheus.yml",
            f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address={address}"],
           ready=lambda: "ready to receive" in (tmp_path / "daemons.log").read_text())

    def ask(query):
        url = f"http://{address}/api/v1/query?query={urllib.parse.quote(query)}"
        with urllib.request.urlopen(url) as answer:
            return {row["metric"].get("route"): float(row["value"][1])
                    for row in json.load(answer)["data"]["result"]}

    wait_for(lambda: ask("up == 1"), "the first scrape")
    leaking.load([LEAK], each=200)
    leaking.get(SPIKE)
    wait_for(lambda: ask(f"memtrack_requests_total == {leaking.sent}"), "a scrape after the load")

    kept, growth, peaks, heap, unexplained, headroom = map(ask, fenced("promql").split("\n\n"))
    assert max(kept, key=kept.get) == max(growth, key=growth.get) == "/habit/leak"
    assert 16 << 20 < peaks["/habit/heap"] <= 64 << 20
    assert 20_000 <= heap["/habit/leak"] < 25_000
    assert 0 < unexplained[None] < leaking.snapshot()["server"]["anon_bytes"] - 15e6
    assert headroom[None] > 0
    assert any('"quoted"\\' in route for route in kept)
    alerts = wait_for(lambda: ask("ALERTS"), "the rules to be evaluated")
    assert list(alerts) == ["/habit/leak"]


def test_health_is_small_and_agrees_with_the_snapshot(leaking):
    answer = leaking.status("health")
    health, server = answer.json(), leaking.snapshot()["server"]
    assert len(answer.body) < 1000
    assert (health["verdict"], health["growing_routes"]) == ("growing", 1)
    assert health["live_bytes"] >= health["kept_bytes"] == server["kept_bytes"] > 15e6
    documented = DOCS.partition("It has `")[2].partition(". With")[0]
    assert set(health) == set(re.findall(r"(\w+)`", documented))


def test_mod_status_links_to_the_page_and_keeps_its_auto(leaking):
    section = leaking.get("/server-status").text.partition("<h2>mod_memtrack")[2]
    assert "growing" in section and 'href="/memtrack-status"' in section
    assert "/habit/leak" not in section
    assert "memtrack" not in leaking.get("/server-status?auto").text.lower()
