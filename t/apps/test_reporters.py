"""The PHP and Ruby reporters, from real applications through httpd to the snapshot."""

import shutil

import pytest

from support import MB, backends, paths
from support.httpd import read_to_end
from support.process import output, scratch_folder, wait_for
from support.snapshot import walk_spans

REPORTS = "MemTrackAppReports On\nMemTrackTrace On\n"
ODD_ROUTE = 'caf%C3%A9 "a\\b"%0D%0AX: 1'
PHP_SETTINGS = {"memory_limit": "64M", "error_reporting": "-1", "log_errors": "1",
                "output_buffering": "4096", "opcache.jit": "tracing",
                "opcache.jit_buffer_size": "8M"}
PHP_PROLOGUE = "<?php use function Memtrack\\{gauge, route, span};"
PHP = {f"{name}.php": PHP_PROLOGUE + code for name, code in {
    "orders": """
        route('orders#index');
        gauge('cart_items', 3);
        gauge('fill_ratio', 0.25);
        echo span('layout', function () {
            for ($i = 0; $i < 200; $i++) span('_row', fn () => $i);
            return span('_heavy', fn () => strlen(str_repeat('x', 30000000)));
        });""",
    "garbage": "$a = new stdClass(); $a->a = $a; unset($a); gc_collect_cycles();",
    "odd": r"""
        route("caf\u{e9} \"a\\b\"\r\nX: 1");
        foreach (['Bad Name' => 1, 'route' => 1, 'nan' => NAN, 'huge' => 1e300] as $name => $n) {
            gauge($name, $n);
        }
        echo span("\xff" . str_repeat('xxx ', 1250), fn () => 'ok');""",
    "many": """
        for ($n = 0; $n < 3000; $n++) {
            span("part $n", fn () => $n == 150 && str_repeat('x', 30000000));
        }
        function nest($depth) { return $depth ? span('deep', fn () => nest($depth - 1)) : 'ok'; }
        echo nest(100);""",
    "streams": "span('page', function () { echo str_repeat('x', 10000); span('late', 'time'); });",
    "throws": """
        try { span('failing', function () { throw new DomainException('mine'); }); }
        catch (DomainException $error) { echo span('after', fn () => $error->getMessage()); }""",
    "exhausts": "for (;;) $list[] = str_repeat('x', 3000);",
    "plain": """
        echo json_encode([array_keys(get_defined_vars()), ob_get_level(), error_get_last()]);""",
}.items()}


def php_server(sapi, httpd, daemon, folder, settings):
    if sapi == "php-fpm":
        port = backends.php_fpm(daemon, folder, [f"{k}={v}" for k, v in settings.items()])
        return httpd("event", REPORTS + backends.php_fpm_conf(port), backends.FASTCGI, PHP)
    (folder / "memtrack.ini").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
    return httpd("prefork", REPORTS, ["php"], PHP, env={"PHP_INI_SCAN_DIR": f":{folder}"})


@pytest.fixture(scope="module", params=["php-fpm", "mod_php"])
def php(request, shared_httpd, shared_daemon):
    with scratch_folder() as folder:
        # The server's user may be unable to read the source tree.
        reporter = shutil.copy(paths.SOURCE / "reporters/memtrack_reporter.php", folder)
        yield php_server(request.param, shared_httpd, shared_daemon, folder,
                         {**PHP_SETTINGS, "auto_prepend_file": reporter})


@pytest.fixture(scope="module")
def ruby(shared_httpd, shared_daemon):
    port = backends.puma(shared_daemon, {"RUBY_YJIT_ENABLE": "1"})
    conf = f"{REPORTS}ProxyPass /memtrack-status !\nProxyPass / http://127.0.0.1:{port}/"
    return shared_httpd("event", conf, backends.PROXY)


class Visit:
    """One request, and what the module made of its report."""

    def __init__(self, server, path, route=None, expect=200):
        response = server.get(path, expect)
        now = server.snapshot()
        assert "Memtrack-Report" not in response.headers
        assert now["server"]["app_reports_refused"] == 0
        self.text, self.row = response.text, now.route(route or path)
        self.gauges = {gauge["name"]: gauge["value"] for gauge in self.row["gauges"]}
        trace = next(trace for trace in now["traces"] if trace["url"] == path)
        self.spans = [span for span in walk_spans(trace) if span["reported"]]

    def span(self, name):
        return next(span for span in self.spans if span["name"] == name)


def assert_folded_around_the_heavy_part(visit):
    assert visit.text == "ok"
    assert visit.span("part 150")["peak_bytes"] >= 29 * MB
    assert sum(span["count"] for span in visit.spans if span["name"] != "deep") >= 3000


def test_php_reports_its_route_peak_gauges_and_spans(php):
    visit = Visit(php, "/orders.php", "orders#index")
    assert visit.text == "30000000"
    assert 30 * MB <= visit.row["app_peak_bytes_max"] <= 32 * MB
    assert (visit.row["verdict"], visit.row["app_partial_sum"]) == ("spike", 0)
    assert visit.row["worst"][0]["peak_bytes"] == visit.row["peak_bytes_max"] >= 30 * MB
    wait_for(lambda: "/orders.php ***" in php.log("memtrack_urls.log"), "the URL log's line")
    assert (visit.gauges["cart_items"], visit.gauges["fill_ratio"]) == (3, 0.25)
    assert visit.gauges["php_opcache_used_bytes"] > 0 and visit.gauges["php_jit_free_bytes"] > 0
    assert [(span["name"], span["count"]) for span in visit.span("layout")["spans"]] == [
        ("_row", 200), ("_heavy", 1)]
    assert 30 * MB <= visit.span("_heavy")["peak_bytes"] <= 31 * MB


def test_php_counts_collections(php):
    assert Visit(php, "/garbage.php").row["app_gc_runs_sum"] == 1


def test_php_names_stay_text_and_bad_gauges_are_left_out(php):
    visit = Visit(php, "/odd.php", ODD_ROUTE)
    assert visit.spans[0]["name"].startswith("%FFxxx")
    assert all(name.startswith("php_") for name in visit.gauges)


def test_php_folds_what_does_not_fit(php):
    assert_folded_around_the_heavy_part(Visit(php, "/many.php"))


def test_php_reports_what_ran_before_the_first_output(php):
    visit = Visit(php, "/streams.php")
    assert len(visit.text) == 10000
    assert [span["name"] for span in visit.spans] == ["page"]
    assert visit.row["app_partial_sum"] == 1


def test_php_exceptions_pass_through_a_span(php):
    visit = Visit(php, "/throws.php")
    assert visit.text == "mine"
    assert [(span["name"], span["spans"]) for span in visit.spans] == [
        ("failing", []), ("after", [])]


def test_php_reports_a_script_that_exhausts_its_memory(php):
    php.allow.append("Allowed memory size")
    assert Visit(php, "/exhausts.php", expect=500).row["app_peak_bytes_max"] > 60 * MB


def test_php_leaves_no_variable_buffer_or_error(php):
    variables, buffers, error = php.get("/plain.php").json()
    assert all(name.startswith("_") for name in variables)
    assert (buffers, error) == (1, None)


def test_ruby_reports_the_action_and_its_templates(ruby):
    visit = Visit(ruby, "/orders", "orders#index")
    assert visit.text.count("<p>") == 200
    assert visit.row["app_peak_bytes_max"] >= 29 * MB and visit.row["app_objects_sum"] > 1000
    assert [(span["name"], span["count"]) for span in visit.span("orders/index")["spans"]] == [
        ("orders/_row", 200), ("orders/_heavy", 1)]
    assert visit.span("orders/_heavy")["peak_bytes"] >= 29 * MB
    assert visit.span("orders/_row")["peak_bytes"] < 3 * MB
    assert visit.span("layouts/shop")["count"] == 1
    for gauge in "rss_bytes", "rss_delta_bytes", "heap_pages", "live_slots":
        assert visit.gauges[f"ruby_{gauge}"] > 0
    has_yjit = "+YJIT" in output("ruby", "--yjit", "--version")  # Debian 13's is built without
    assert (visit.gauges.get("ruby_yjit_code_bytes", 0) > 0) == has_yjit


def test_ruby_says_when_the_body_is_still_to_be_made(ruby):
    for path, route, partial in ("/stream", None, 1), ("/orders", "orders#index", 0):
        assert Visit(ruby, path, route).row["app_partial_max"] == partial


def test_ruby_counts_collections_and_objects(ruby):
    visit = Visit(ruby, "/garbage")
    minor, major = visit.gauges["ruby_minor_gc_runs"], visit.gauges["ruby_major_gc_runs"]
    assert major >= 1 and minor + major == visit.row["app_gc_runs_sum"] >= 2
    assert visit.row["app_gc_micros_sum"] > 0
    assert 50_000 <= visit.row["app_objects_sum"] <= 51_000


def test_ruby_names_stay_text(ruby):
    assert Visit(ruby, "/odd", ODD_ROUTE).spans[0]["name"].startswith("%FFxxx")


def test_ruby_folds_what_does_not_fit(ruby):
    assert_folded_around_the_heavy_part(Visit(ruby, "/many"))


def test_ruby_claims_no_figures_for_a_request_that_overlapped(ruby):
    with ruby.begin("/left") as left:
        ruby.sent += 1
        visit = Visit(ruby, "/right")
        assert read_to_end(left).endswith(b"ok")
    assert visit.gauges["ruby_overlapped"] == 1 and visit.row["app_objects_sum"] is None


def test_ruby_leaves_failures_and_odd_responses_alone(ruby):
    assert Visit(ruby, "/fail", expect=500).row["app_reports"] == 0
    assert Visit(ruby, "/pairs").text == "ok"
    assert Visit(ruby, "/ok").gauges["ruby_overlapped"] == 0
