"""The PHP extension in php-fpm, from a script through httpd to the snapshot."""

import os
import signal

import pytest

from support import MB, agents, paths
from support.process import output, wait_for

SHOP = """<?php
function hold($count) {
    for ($i = 0; $i < $count; $i++) $rows[] = str_repeat('x', 1000) . $i; // SPIKE
    return $rows;
}
switch ($_SERVER['PATH_INFO']) {
    case '/export': echo count(hold(60000)); break;
    case '/after': echo 'ok'; fastcgi_finish_request(); usleep(200000); hold(60000); break;
    case '/exhaust': ini_set('memory_limit', '16M'); hold(60000); break;
    case '/slow': $held = hold(30000); sleep(60); break;
    case '/leak': FFI::cdef('void *calloc(size_t, size_t);')->calloc(1, 20000); break; // LEAK
    case '/pid': echo getmypid(); break;
    case '/close':
        $libc = FFI::cdef('int close(int); int dup2(int, int);');
        foreach (range(3, 30) as $number) {
            $target = (string) @readlink("/proc/self/fd/$number");
            $inode = preg_quote(trim($target, 'socket:[]'), '/');
            $is_packets = preg_match("/ 0005 0. +$inode$/m", file_get_contents('/proc/net/unix'));
            if ($is_packets || str_ends_with($target, 'statm')) $closed += !$libc->close($number);
        }
        echo $closed;
        break;
    case '/environment':
        echo json_encode([$_SERVER, $_ENV, getenv(), getenv('MEMTRACK_TICKET'),
                          filter_input_array(INPUT_SERVER), filter_input_array(INPUT_ENV)]);
}
"""
FILES = {"shop.php": SHOP}
SETTINGS = ["ffi.enable=1", "variables_order=EGPCS", "error_reporting=1"]
SPIKE = f"shop.php:{agents.line_of(SHOP, 'SPIKE')}"
PHP_ERROR = r"AH01071: .*Allowed memory size"
APART = ["unshare", *["--map-current-user"] * (os.geteuid() != 0), "--pid", "--kill-child",
         "--mount-proc"]
BROKEN_BACKEND = r"AH01067|AH01075|died"


def start(httpd, daemon, conf="", allow=(), **options):
    server = agents.front(httpd, agents.FASTCGI, FILES, conf, allow=allow)
    return server, agents.php_fpm(daemon, server, **{"settings": SETTINGS, **options})


def assert_measured(server):
    """Resets the table, and sees a new spike arrive in it."""
    def is_seen():
        server.get("/shop.php/export")
        rows = server.status("json").json()["routes"]
        return any((row["peak_bytes_max"] or 0) > 60 * MB for row in rows)
    wait_for(is_seen, "a measured request")


@pytest.fixture(scope="module")
def shop(shared_httpd, shared_daemon):
    pool = 'pm = static\npm.max_children = "2" ; as many as fit'
    return start(shared_httpd, shared_daemon, pool=pool)[0]


@pytest.mark.parametrize("route", ["/shop.php/export", "/shop.php/after"])
def test_a_spike_is_measured_and_blamed_on_its_line(shop, route):
    shop.get(route)
    row = agents.wait_for_culprit(shop, route, SPIKE)
    assert row["requests"] == 1
    assert 70 * MB < row["peak_bytes_max"] < 90 * MB


def test_one_action_s_explained_spike_does_not_hide_another_s(httpd, daemon):
    server, _ = start(httpd, daemon)
    server.write("admin-ajax.php", "<?php $_SERVER['PATH_INFO'] = '/export'; require 'shop.php';")
    for route in "/admin-ajax.php?action=export", "/admin-ajax.php?action=backup":
        server.get(route)
        agents.wait_for_culprit(server, route, SPIKE)


def test_a_script_that_dies_at_its_limit_is_counted_once(httpd, daemon):
    shop, _ = start(httpd, daemon, allow=[PHP_ERROR])
    shop.get("/shop.php/exhaust", expect=500)
    assert agents.wait_for_culprit(shop, "/shop.php/exhaust", SPIKE)["exhausted"] == 1


def test_a_leak_outside_the_heap_of_php_is_blamed_on_its_line(shop):
    agents.wait_for_culprit(
        shop, "/shop.php/leak", f"shop.php:{agents.line_of(SHOP, 'LEAK')}",
        lambda: shop.load(["/shop.php/leak", "/shop.php/pid"], each=200))
    assert shop.snapshot().growing() == ["/shop.php/leak"]


@pytest.mark.parametrize("conf, header", [
    ('MemTrackRoute "%{resp:X-Route}"', "X-Route: %s"),
    ("MemTrackAppReports On", 'Memtrack-Report: route="%s"')], ids=["directive", "report"])
def test_a_leak_is_the_path_s_where_responses_give_it_several_names(httpd, daemon, conf, header):
    server, _ = start(httpd, daemon, conf)
    for script in "shared.php", "own.php":
        server.write(script, f"""<?php header(sprintf('{header}', $_GET['name']));
            $_SERVER['PATH_INFO'] = $_GET['name'] == 'clean' ? '/pid' : '/leak';
            require 'shop.php';""")
    urls = ["/shared.php?name=leaky", "/shared.php?name=clean", "/own.php?name=alone"]
    for url in urls:
        server.get(url)
    server.load(urls, each=200)
    assert server.snapshot().route("clean")["kept_bytes"] < MB  # what httpd keeps
    for route in "/shared.php", "alone":
        agents.wait_for_culprit(server, route, f"shop.php:{agents.line_of(SHOP, 'LEAK')}",
                                lambda: server.load(urls, each=200))
    now = server.snapshot()
    assert sorted(now.growing()) == ["/shared.php", "alone"] and not now.route("clean")["culprits"]


def test_spikes_are_blamed_under_the_names_that_responses_give(httpd, daemon):
    server, _ = start(httpd, daemon, 'MemTrackRoute "%{resp:X-Route}"')
    server.write("shared.php", """<?php header('X-Route: ' . $_GET['name']);
        $rows = $_GET['name'] == 'first' ? str_repeat('x', 30000000) : null;
        $rows ??= str_repeat('x', 60000000);""")
    for name, line in ("first", 2), ("second", 3):
        server.get(f"/shared.php?name={name}")
        assert len(agents.wait_for_culprit(server, name, f"shared.php:{line}")["culprits"]) == 1


def test_names_from_the_query_are_bounded_and_need_a_good_answer(httpd, daemon):
    server, _ = start(httpd, daemon)
    server.write("admin-ajax.php",
                 "<?php http_response_code($_GET['action'][0] == 'x' ? 400 : 200);")
    server.get("/admin-ajax.php?action=xylophone", expect=400)
    server.load([f"/admin-ajax.php?action=do_{a}{b}" for a in "ghijklmnop" for b in "ghijklmnop"],
                each=1)
    names = server.snapshot().names()
    assert 60 <= sum("?action=do_" in name for name in names) <= 64 and "xylo" not in str(names)


def test_a_leak_is_found_without_the_heap_probe_in_httpd(httpd, daemon):
    server, _ = start(httpd, daemon, "MemTrackIntercept Off")
    server.load(["/shop.php/leak", "/shop.php/pid"], each=200)
    assert server.snapshot().route("/shop.php/leak")["kept_bytes"]
    agents.wait_for_culprit(server, "/shop.php/leak", f"shop.php:{agents.line_of(SHOP, 'LEAK')}",
                            lambda: server.load(["/shop.php/leak"], each=200))
    now = server.snapshot()
    assert now["server"]["growing_routes"] == 1 and now["findings"][0]["kind"] == "growing"
    assert any("leaks inside httpd cannot be told" in found["text"] for found in now["findings"])


def test_the_backend_has_the_name_and_the_size_of_its_pool(shop):
    shop.get("/shop.php/pid")
    [backend] = shop.snapshot()["backends"]
    assert (backend["name"], backend["kind"], backend["agent"]) == ("shop", "php-fpm", True)
    assert backend["sizing"]["max_workers"] == 2


def test_a_master_that_preloads_is_no_worker_and_its_workers_are_measured(httpd, daemon):
    server = agents.front(httpd, agents.FASTCGI, {**FILES, "preload.php": "<?php class Cart {}"})
    agents.php_fpm(daemon, server, settings=[f"opcache.preload={server.root}/www/preload.php",
                                             "opcache.preload_user=root"])
    server.get("/shop.php/export")
    agents.wait_for_culprit(server, "/shop.php/export", SPIKE)
    assert [backend["name"] for backend in server.snapshot()["backends"]] == ["shop"]


@pytest.mark.parametrize("eager", [0, 1])
def test_a_script_cannot_see_the_ticket(httpd, daemon, eager):
    server, _ = start(httpd, daemon, settings=[*SETTINGS, f"auto_globals_jit={1 - eager}"])
    seen = server.get("/shop.php/environment").text
    assert "FCGI_ROLE" in seen and "MEMTRACK" not in seen
    assert server.get("/shop.php/environment").json()[3] is False
    assert server.snapshot().route("/shop.php/environment")["verdict"] == "ok"


@pytest.mark.parametrize("unread_body", [None, b"x" * 100_000], ids=["GET", "PUT"])
def test_a_worker_has_its_size_from_after_php_gave_its_heap_back(httpd, daemon, unread_body):
    server, _ = start(httpd, daemon, "MemTrackRetire 60M")
    server.load(["/shop.php/pid"], each=110)
    pid = server.get("/shop.php/pid").text
    server.get("/shop.php/export", method="PUT" if unread_body else "GET", body=unread_body)
    assert server.get("/shop.php/pid").text == pid


def test_loaded_for_one_pool_it_harms_no_other_that_shares_compiled_code(httpd, daemon):
    script = "<?php gc_mem_caches(); phpinfo(INFO_MODULES); fastcgi_finish_request();"
    server = agents.front(httpd, agents.FASTCGI, {"both.php": script}, "ProxyPass /plain/ "
                          "unix:@ROOT@/var/plain.sock|fcgi://plain@ROOT@/www/")
    root, one_worker = server.root, "pm = static\npm.max_children = 1"
    agents.php_fpm(daemon, server, has_agent=False, settings=[
        "opcache.jit=function", "opcache.jit_buffer_size=8M", "opcache.file_update_protection=0",
        f"memtrack.socket={root}/memtrack.sock"
    ], pool=f"php_admin_value[extension] = {agents.PHP_EXTENSION}\n{one_worker}\n[plain]\n"
        f"user = www-data\nlisten = {root}/var/plain.sock\nlisten.mode = 0666\n{one_worker}")
    assert "must be loaded for all pools" in server.get("/both.php").text
    assert "This request is measured" not in server.get("/plain/both.php").text
    assert "Load it for all pools" in str(server.snapshot()["server"]["notices"])


def test_a_worker_that_has_grown_retires_without_a_failed_request(httpd, daemon):
    server, _ = start(httpd, daemon, "MemTrackRetire 1M")
    first = server.get("/shop.php/pid").text
    agents.load_until_retired(server, "/shop.php/leak", 2)
    assert server.get("/shop.php/pid").text != first


def test_busy_workers_that_are_born_too_large_are_left_alone(httpd, daemon):
    """The limit is above the 1.5 MB that httpd's own child gains under this load."""
    server, _ = start(httpd, daemon, "MemTrackRetire 3M", pool="pm = static\npm.max_children = 4")
    server.write("boot.php", """<?php $libc = FFI::cdef(
        'char *getenv(const char *); int setenv(const char *, const char *, int);');
        $libc->getenv('KEPT') ?? $libc->setenv('KEPT', str_repeat('x', 5000000), 0);""")
    server.load(["/boot.php"], each=4000, clients=8)
    assert server.snapshot()["server"]["retired"] == 0


def test_workers_that_are_recycled_reloaded_or_stopped_are_no_deaths(httpd, daemon):
    server, master = start(httpd, daemon, pool="pm=static\npm.max_children=1\npm.max_requests=3")
    assert len({server.get("/shop.php/pid").text for _ in range(8)}) == 3
    server.settle()
    [old] = agents.children(master)
    master.process.send_signal(signal.SIGUSR2)
    wait_for(lambda: agents.children(master) not in ([], [old]), "php-fpm to reload")
    server.get("/shop.php/pid")
    server.settle()
    master.stop()
    assert server.snapshot_when(lambda now: not agents.workers(now), "no workers")["deaths"] == []


@pytest.mark.parametrize("prefix", [(), APART], ids=["here", "apart"])
def test_a_killed_worker_leaves_its_story_from_any_pid_namespace(httpd, daemon, prefix):
    server, master = start(httpd, daemon, allow=[BROKEN_BACKEND], prefix=prefix)
    with server.begin("/shop.php/slow"):
        now = server.snapshot_when(
            lambda now: any(request["bytes"] > 34 * MB for worker in agents.workers(now)
                            for request in worker["running"]), "the request to grow")
        [worker] = agents.workers(now)
        assert worker["anon_bytes"] > 30 * MB
        os.kill(worker["pid"], signal.SIGKILL)
        [death] = server.snapshot_when(lambda now: now["deaths"], "the death")["deaths"]
    master.kill()
    assert (death["backend"], death["running"][0]["url"]) == ("shop", "/shop.php/slow")


def test_the_agent_goes_on_after_a_script_has_closed_its_descriptors(httpd, daemon):
    server, _ = start(httpd, daemon)
    assert server.get("/shop.php/close").text == "2"
    assert_measured(server)
    now = server.snapshot()
    assert now["deaths"] == [] and now.route("/shop.php/export")["rss_delta_bytes_max"] > 0


def test_the_agent_finds_httpd_again_after_a_restart(httpd, daemon):
    server, _ = start(httpd, daemon)
    server.get("/shop.php/pid")
    server.stop()
    server.start()
    assert_measured(server)


def test_requests_go_on_while_the_collector_stands_still(httpd, daemon):
    server, _ = start(httpd, daemon)
    server.get("/shop.php/pid")
    collector = server.collector()
    os.kill(collector, signal.SIGSTOP)
    try:
        server.load(["/shop.php/pid"], each=1500)
    finally:
        os.kill(collector, signal.SIGCONT)
    assert_measured(server)


def test_the_agent_is_quiet_when_nobody_listens(httpd, daemon):
    server, _ = start(httpd, daemon, "MemTrackAgents off")
    server.load(["/shop.php/pid"], each=50)
    assert server.snapshot().route("/shop.php/pid")["verdict"] == "external"
    assert "WARNING" not in server.log("fpm.log")


def test_the_command_line_is_left_alone():
    script = "echo extension_loaded('memtrack'), count(glob('/proc/self/fd/*'));"
    plain = output("php", "-r", script)
    assert output("php", f"-dextension={agents.PHP_EXTENSION}", "-r", script) == f"1{plain}"


def test_beside_mod_php_nothing_is_counted_twice(httpd, tmp_path):
    (tmp_path / "memtrack.ini").write_text(f"extension={agents.PHP_EXTENSION}\n")
    files = {**FILES, "loaded.php": "<?php echo extension_loaded('memtrack');"}
    server = httpd("prefork", "", ["php"], files, env={"PHP_INI_SCAN_DIR": f":{tmp_path}"})
    assert server.get("/loaded.php").text == "1"
    server.get("/shop.php/export")
    now = server.snapshot()
    assert now["backends"] == [] and now["server"]["requests"] == 2
    assert 70 * MB < now.route("/shop.php/export")["peak_bytes_max"] < 90 * MB


def test_beside_the_reporter_nothing_is_counted_twice(httpd, daemon):
    reporter = (paths.SOURCE / "reporters/memtrack_reporter.php").read_text()
    server = agents.front(httpd, agents.FASTCGI, {**FILES, "reporter.php": reporter},
                          "MemTrackAppReports On")
    agents.php_fpm(daemon, server, settings=[f"auto_prepend_file={server.root}/www/reporter.php",
                                             "output_buffering=4096"])
    server.get("/shop.php/export")
    row = server.snapshot().route("/shop.php/export")
    assert row["requests"] == 1
    assert 70 * MB < row["peak_bytes_max"] < 90 * MB
    assert 70 * MB < row["app_peak_bytes_max"] < 90 * MB
