"""?prometheus with a real Prometheus, the alert rules, ?health, and the section in mod_status."""

import json
import re
import urllib.parse
import urllib.request

import pytest

from support import agents, paths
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


def start_prometheus(daemon, folder, server):
    """With the documented configuration. Returns ask(query), which gives the rows of the answer."""
    configuration = (fenced("yaml").replace("localhost:80", f"127.0.0.1:{server.port}")
                     .replace("/usr/share/mod_memtrack", str(paths.SOURCE)))
    (folder / "prometheus.yml").write_text(
        configuration + "global: {scrape_interval: 1s, evaluation_interval: 1s}\n")
    address = f"127.0.0.1:{free_port()}"
    daemon(["prometheus", f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"],
           ready=lambda: "ready to receive" in (folder / "daemons.log").read_text())

    def ask(query):
        url = f"http://{address}/api/v1/query?query={urllib.parse.quote(query)}"
        with urllib.request.urlopen(url) as answer:
            return json.load(answer)["data"]["result"]
    wait_for(lambda: ask("up == 1"), "the first scrape")
    return ask


def test_every_query_of_the_dashboard_has_an_answer(httpd, daemon, tmp_path):
    server = agents.front(httpd, agents.FASTCGI, {"big.php": "<?php\nstr_repeat('x', 40000000);"})
    agents.php_fpm(daemon, server)
    server.load([LEAK], each=1000)
    server.get("/big.php")
    server.settle()
    ask = start_prometheus(daemon, tmp_path, server)
    server.load([LEAK, "/big.php"], each=3)

    def rows(query):
        for name, value in {"$instance": ".*", "$__range": "1h", "$__rate_interval": "5m"}.items():
            query = query.replace(name, value)
        return wait_for(lambda: ask(query), f"an answer to {query}")

    found = {}
    for panel in json.loads(RULES.with_name("dashboard.json").read_text())["panels"]:
        for target in panel["targets"]:
            found[panel["title"]] = rows(target["expr"])
            for row in found[panel["title"]]:
                assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= \
                    set(row["metric"]), panel["title"]
    assert found["Growing routes"][0]["value"][1] == "1"
    assert found["Kept, by route"][0]["metric"]["route"] == "/habit/leak"
    assert found["Spikes a minute"][0]["metric"]["route"] == "/big.php"
    assert found["Largest worker"][0]["metric"]["backend"] == "shop"
    assert rows('memtrack_route_culprit_bytes{kind="peak", location=~".*big.php:2"} > 39e6')


def test_prometheus_scrapes_and_answers_the_documented_queries(leaking, daemon, tmp_path):
    rows = start_prometheus(daemon, tmp_path, leaking)

    def ask(query):
        return {row["metric"].get("route"): float(row["value"][1]) for row in rows(query)}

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
    alerts = wait_for(lambda: ask('ALERTS{route!=""}'), "the rules to be evaluated")
    assert list(alerts) == ["/habit/leak"]


def test_health_is_small_and_agrees_with_the_snapshot(leaking):
    def has_culprit():
        leaking.load([LEAK], each=50)
        return leaking.status("health").json()["culprit"]
    culprit = wait_for(has_culprit, "a culprit")
    assert (culprit["route"], culprit["package"]) == ("GET /habit/leak", "mod_habits.so")
    leaking.settle()
    answer = leaking.status("health")
    health, server = answer.json(), leaking.snapshot()["server"]
    assert len(answer.body) < 1500
    assert (health["verdict"], health["growing_routes"]) == ("growing", 1)
    assert health["live_bytes"] >= health["kept_bytes"] == server["kept_bytes"] > 15e6
    first_cells = re.findall(r"(?m)^\| (`.*?) \|", DOCS.partition("## ?health")[2])
    assert set(health) == set(re.findall(r"\w+", " ".join(first_cells)))


def test_mod_status_links_to_the_page_and_keeps_its_auto(leaking):
    section = leaking.get("/server-status").text.partition("<h2>mod_memtrack")[2]
    assert "growing" in section and 'href="/memtrack-status"' in section
    assert "/habit/leak" not in section
    assert "memtrack" not in leaking.get("/server-status?auto").text.lower()
