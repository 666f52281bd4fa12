"""memtrack routes and push, with a real Redis."""

import gzip
import json
import os
import select
import socket
import subprocess

import pytest
from selenium.webdriver.common.by import By

from support import paths
from support.process import free_port, output, wait_for
from support.samples import MIB, culprit, growing, route, save_snapshot
from support.tool import answer, memtrack, refusal, start_redis


@pytest.fixture
def web1(tmp_path):
    return save_snapshot(tmp_path / "web1", route("/a", 300, MIB), route("/only-here", 5))


@pytest.fixture
def web2(tmp_path):
    gauges = [{"name": "jit", "value": 0.5}]
    return save_snapshot(tmp_path / "web2", growing("/a", 400, requests=100, peak=5 * MIB,
                                                    gauges=gauges))


@pytest.fixture
def redis(daemon):
    return start_redis(daemon)


def push(redis, source, *options, **keywords):
    memtrack("push", "--once", "--redis", redis.url, "--name", source.name, source, *options,
             **keywords)


def states(*arguments):
    return {host["name"]: host["state"] for host in answer("routes", *arguments)["hosts"]}


def test_a_route_is_summed_over_hosts(web1, web2):
    merged = answer("routes", web1, web2, web1)
    assert merged.names() == ["/a", "/only-here"] and len(merged["hosts"]) == 2
    assert {"verdict": "growing", "requests": 400, "peak_bytes_max": 5 * MIB,
            "peak_bytes_mean": 2 * MIB, "peak_bytes_p50": MIB, "peak_bytes_p99": 5 * MIB,
            "kept_bytes": 400000, "heap_bytes_sum": None}.items() <= merged.route("/a").items()


def test_each_host_has_a_view(web1, web2):
    assert answer("routes", "--host=*1", web1, web2).route("/a")["requests"] == 300
    by_host = answer("routes", "--per-host", "--filter=only", web1, web2)["routes_by_host"]
    assert {name: len(rows) for name, rows in by_host.items()} == {str(web1): 1, str(web2): 0}
    assert "no host matches" in refusal("routes", "--host=db", web1)


def test_hosts_with_names_of_their_own_merge_on_request(tmp_path):
    files = [save_snapshot(tmp_path / name, route("/a", vhost=f"{name}:80")) for name in "xy"]
    assert "--any-vhost" in memtrack("routes", *files).stdout
    assert answer("routes", "--any-vhost", *files).route("/a")["requests"] == 2000


def test_the_page_marks_stale_hosts_and_keeps_text_as_text(browser, tmp_path, web1):
    markup = "/<img src=x>\x1b[2J"
    old = save_snapshot(tmp_path / "<b>old", growing(markup, 400), age_seconds=7200)
    assert "\x1b" not in memtrack("routes", "--per-host", web1, old).stdout
    memtrack("routes", "--html", "--output", tmp_path / "fleet.html", web1, old)
    browser.get(f"file://{tmp_path}/fleet.html")
    text = browser.find_element(By.TAG_NAME, "body").text
    assert "2 hosts merged, 1 of them stale" in text and "<b>old STALE 2.0 h" in text
    assert "/<img src=x>%1B[2J" in text and not browser.find_elements(By.TAG_NAME, "img")


@pytest.mark.parametrize("text, cause", [
    ("", "is empty"),
    ("<html>", "is a web page"),
    ('{"format": 1, "routes": [', "not JSON"),
    ('{"format": 2, "routes": 7}', "has format 2, and this memtrack reads up to format 1"),
    ('{"format": 1}', 'no list of "routes"'),
    ('{"format": 1, "routes": [{"requests": "7"}]}', "routes[0].requests is not a whole number"),
    ('{"format": 1, "routes": [{}]}', "routes[0] lacks its id"),
    ('{"format": 1, "routes": [], "routes": []}', "routes is there twice"),
    ('{"format": 1, "routes": [], "children": [null]}', "children[0] is not an object"),
    ('{"format": 1, "routes": []}\n{}', "line 2: parse error: trailing garbage"),
    pytest.param('{"format": 1, "routes": [], "traces": [' + '{"spans": [' * 999 + "]}" * 1000,
                 "nested too deeply", id="deep"),
    ('memtrack-compact 1 1\n{"format":1,"routes":[]}\nid\n', "is cut short"),
    ("memtrack-compact 2 0\n{}\n", "has format 2"),
])
def test_a_bad_snapshot_is_refused(web1, text, cause):
    assert cause in refusal("routes", web1, "-", input=text)


def test_a_snapshot_from_a_later_version_or_from_windows_reads(tmp_path, web1):
    later = json.loads(web1.read_text())
    later["routes"][0]["new_bytes_sum"] = later["novelty"] = {"x": [1]}
    text = "\ufeff" + json.dumps(later, indent=2).replace("\n", "\r\n")
    assert answer("routes", "-", input=text)["routes"] == answer("routes", web1)["routes"]


def test_snapshots_as_scripts_pass_them_on(web1):
    doubles = json.dumps(json.loads(web1.read_text(), parse_int=float))
    assert answer("routes", "-", input=doubles)["routes"] == answer("routes", web1)["routes"]
    compact = (paths.SOURCE / "t/tool/released/snapshot.compact").read_text()
    for text in (compact[:-1], compact + "  \n", "\ufeff" + compact.replace("\n", "\r\n")):
        assert answer("routes", "-", input=text)["routes"] == \
            answer("routes", "-", input=compact)["routes"]
    assert "too few cells" in refusal("routes", "-", input=compact[:-30])


def test_a_gzipped_snapshot_reads_and_a_cut_one_does_not(tmp_path, web1):
    packed = tmp_path / "web1.gz"
    packed.write_bytes(gzip.compress(web1.read_bytes()))
    assert answer("routes", packed)["routes"] == answer("routes", web1)["routes"]
    memtrack("check", packed)
    packed.write_bytes(packed.read_bytes()[:-6])
    assert "gzip data is cut off" in refusal("routes", packed)


def test_one_server_under_two_names_is_pointed_out(tmp_path):
    saved = paths.SOURCE / "t/tool/released/snapshot.json"
    (tmp_path / "copy").write_bytes(saved.read_bytes())
    assert "seem to be one server" in memtrack("routes", saved, tmp_path / "copy").stderr


def test_memory_does_not_grow_with_the_hosts(tmp_path):
    first = save_snapshot(tmp_path / "0", *(route(f"/{number}") for number in range(1000)))
    for number in range(1, 100):
        (tmp_path / str(number)).symlink_to(first)

    def kilobytes(count):
        files = [tmp_path / str(number) for number in range(count)]
        process = subprocess.Popen([paths.TOOL, "routes", "--per-host", *files],
                                   stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return usage.ru_maxrss
    assert kilobytes(100) < kilobytes(10) + 40_000


def test_a_proxy_gets_no_request_for_loopback(httpd):
    server = httpd()
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        env = {"http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}"}
        for host in ("127.0.0.1", "LocalHost", "127.1"):
            memtrack("routes", "--timeout=5", "--user=ops:secret",
                     server.url().replace("127.0.0.1", host), env=env)
        assert not select.select([proxy], [], [], 0)[0]


def test_a_redis_cluster_gives_the_whole_fleet(daemon, tmp_path, web1):
    def cluster(node, *command):
        return output("redis-cli", "-p", node.port, "cluster", *command)
    bus_ports = free_port(), free_port()
    nodes = [start_redis(daemon, "--cluster-enabled", "yes", "--cluster-port", port,
                         "--cluster-config-file", tmp_path / f"{port}.conf") for port in bus_ports]
    cluster(nodes[0], "addslotsrange", 0, 8191)
    cluster(nodes[1], "addslotsrange", 8192, 16383)
    cluster(nodes[0], "meet", "127.0.0.1", nodes[1].port, bus_ports[1])
    wait_for(lambda: all("cluster_state:ok" in cluster(node, "info") for node in nodes), "both")
    for number in range(8):
        push(nodes[0], web1, f"--name=web{number}")
    assert all(int(output("redis-cli", "-p", node.port, "dbsize")) for node in nodes)
    assert answer("routes", "--redis", nodes[1].url).route("/a")["requests"] == 8 * 300
    nodes[0].stop()
    assert f"its node 127.0.0.1:{nodes[0].port}" in refusal("routes", "--redis", nodes[1].url)


def test_redis_gives_the_same_table_as_the_files(redis, web1, web2):
    push(redis, web1)
    push(redis, web2)
    push(redis, web2, "--fleet=staging")
    merged = answer("routes", "--redis", redis.url)
    assert merged["routes"] == answer("routes", web1, web2)["routes"]
    assert states("--redis", redis.url, "--fleet=staging") == {"web2": "fresh"}
    assert "no host has pushed" in refusal("routes", "--redis", f"{redis.url}/3")


def test_culprits_merge_across_a_fleet(redis, tmp_path):
    hostile = "/srv/\x1b[2J|<b>\t.php:7"
    files = [save_snapshot(tmp_path / name, growing("/a", 4000, culprits=culprits))
             for name, culprits in [
                 ("a", [culprit(3_000_000, hostile), culprit(1_000_000), culprit(7, kind="peak")]),
                 ("b", [culprit(3_000_000), culprit(9, kind="peak")])]]
    for path in files:
        push(redis, path)
    for sources in (files, ["--redis", redis.url]):
        found = answer("routes", *sources).route("/a")["culprits"]
        assert [(row["location"], row["kind"], row["bytes"]) for row in found] == [
            ("/srv/export.php:41", "kept", 4_000_000),
            ("/srv/%1B[2J|<b>%09.php:7", "kept", 3_000_000), ("/srv/export.php:41", "peak", 9)]
        assert found[0]["percent"] == 50 and found[0]["stack"] == culprit(0)["stack"]
    assert "GET /a kept 3.81 MiB /srv/export.php:41 rows shop".split() in \
        map(str.split, memtrack("routes", *files).stdout.splitlines())
    for flag in ("--markdown", "--html"):
        assert "<b>%09" not in memtrack("routes", flag, *files).stdout


def test_backends_and_what_died_at_its_limit_are_shown(redis, tmp_path):
    backend = {"name": "shop", "kind": "php-fpm", "agent": True, "anon_bytes": 90 * MIB,
               "deaths": 2, "sizing": {"max_workers": 50, "workers_that_fit": 20},
               "workers": [{"anon_bytes": 60 * MIB, "running": [{"url": "/secret"}]},
                           {"anon_bytes": 30 * MIB}]}
    push(redis, save_snapshot(tmp_path / "web1", route("/a", exhausted=3), backends=[backend]))
    text = memtrack("routes", "--redis", redis.url).stdout
    assert "web1 shop php-fpm yes 2 50 20 90.0 MiB 60.0 MiB 2".split() in \
        map(str.split, text.splitlines())
    assert "GET /a: 3 requests died at the interpreter's memory limit." in text
    assert "secret" not in memtrack("routes", "--json", "--redis", redis.url).stdout


def test_a_killed_run_is_told_and_its_urls_stay_out_of_redis(redis, tmp_path):
    run = {"ended": "killed", "until": 1772384645, "anon_bytes": 900 * MIB,
           "running": [{"method": "GET", "url": "/secret", "bytes": 800 * MIB}]}
    saved = save_snapshot(tmp_path / "web1", previous_runs=[run])
    assert "killed before this run, at or after 2026-03-01 17:04:05 UTC, when it held 900 MiB. " \
        "GET /secret was running, at 800 MiB." in memtrack("routes", saved).stdout
    push(redis, saved)
    told, = answer("routes", "--redis", redis.url)["hosts"][0]["previous_runs"]
    assert (told["ended"], told["running"]) == ("killed", [])


def test_a_silent_host_turns_stale_and_then_expires(redis, web1, web2):
    push(redis, web1, "--interval=1s", "--expire=5s")
    push(redis, web2)
    wait_for(lambda: states("--redis", redis.url) == {"web1": "stale", "web2": "fresh"}, "stale")
    wait_for(lambda: states("--redis", redis.url) == {"web2": "fresh"}, "the expiry")


def test_a_host_of_a_newer_version_is_named_and_the_rest_merge(redis, web1):
    push(redis, web1)
    output("redis-cli", "-p", redis.port, "hset", "memtrack:default:host:next", "snapshot",
           "memtrack-compact 2 0\n{}\n")
    done = memtrack("routes", "--redis", redis.url)
    assert "next in Redis: has format 2" in done.stderr
    assert "1 host merged; 1 more could not be read" in done.stdout


def test_passwords_come_from_a_file_or_the_environment(daemon, tmp_path, web1):
    redis = start_redis(daemon, "--requirepass", "s3 cret", "--unixsocket", tmp_path / "s",
                        "--user", "ops", "on", ">other", "~memtrack:*", "+@all")
    (tmp_path / "password").write_text("s3 cret\r\n")
    push(redis, web1, env={**os.environ, "MEMTRACK_REDIS_PASSWORD": "s3 cret"})
    assert states(f"--redis=unix:{tmp_path}/s", f"--redis-password-file={tmp_path}/password")
    assert answer("routes", f"--redis=redis://ops@127.0.0.1:{redis.port}",
                  env={"MEMTRACK_REDIS_PASSWORD": "other"})["hosts"]
    assert "NOAUTH" in refusal("push", "--once", "--redis", redis.url, web1)
    said = refusal("routes", f"--redis=redis://:hunter2@127.0.0.1:{redis.port}")
    assert "--redis-password-file" in said and "hunter2" not in said


def test_a_redis_that_never_answers_is_given_up(web1):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"redis://127.0.0.1:{silent.getsockname()[1]}"
        assert "no answer in time" in refusal("push", "--once", "--timeout=1", "--redis", url, web1)


def test_live_servers_merge_as_their_json_does(httpd, tmp_path):
    servers = [httpd("event"), httpd("prefork")]
    for number, server in enumerate(servers):
        server.load(["/habit/pool?bytes=2000000", "/hello.txt", "/habit/ok/%09%22%ff"], each=3)
        (tmp_path / str(number)).write_text(json.dumps(server.snapshot()))
    dead = f"http://127.0.0.1:{free_port()}/memtrack-status"
    merged = answer("routes", "--any-vhost", dead, *(server.url() for server in servers))
    assert merged.route("/habit/pool")["requests"] == 6
    assert sorted(host["state"] for host in merged["hosts"]) == ["failed", "fresh", "fresh"]
    from_json = answer("routes", "--any-vhost", tmp_path / "0", tmp_path / "1")
    assert merged["routes"] == [{**row, "worst": []} for row in from_json["routes"]]
    assert "onnect" in refusal("routes", dead)


def test_push_rides_out_outages_of_both_sides(httpd, daemon, tmp_path):
    server, port = httpd(), free_port()
    url = f"redis://127.0.0.1:{port}"

    def said():
        return (tmp_path / "daemons.log").read_text()

    def has_arrived(requests):
        return output("redis-cli", "-p", port, "dbsize") == "1\n" and \
            answer("routes", "--redis", url)["hosts"][0]["server"]["requests"] == requests
    pusher = daemon([paths.TOOL, "push", "--interval=1s", "--redis", url, server.url()],
                    lambda: "trying again" in said())
    redis = start_redis(daemon, port=port)
    wait_for(lambda: has_arrived(0) and "pushing again" in said(), "the first push")
    assert states("--redis", url) == {f"{socket.gethostname()}:{server.port}": "fresh"}

    server.stop()
    wait_for(lambda: said().count("trying again") == 2, "the second outage")
    redis.stop()
    server.start().get("/hello.txt")
    start_redis(daemon, port=port)
    wait_for(lambda: has_arrived(1), "a push after the outages")
    assert pusher.alive() and said().count("trying again") == 2
