"""A guilty and an innocent script in each embedded interpreter, and work done elsewhere."""

import pytest

from support import KB, MB, backends

PHP = {
    "rows.php": '<?php for ($i = 0; $i < 80000; $i++) $rows[] = str_repeat("x", 1000) . $i;',
    "blob.php": '<?php $blob = str_repeat("x", 100000000);',
    "tiny.php": '<?php echo "ok";',
    # A persistent stream outlives the request, and each new name makes another.
    "drip.php": """<?php $name = str_repeat("x", 4000) . hrtime(true);
                   pfsockopen("udp://127.0.0.1:@PORT@/$name");""",
}
PERL = """
package Shop;
use Apache2::RequestRec ();
use Apache2::RequestIO ();
our @kept;
sub rows { map { "x" x 1000 . $_ } 1 .. shift }
sub handler {
    my $r = shift;
    my ($habit) = $r->uri =~ m{(\\w+)$};
    my @rows = rows($habit eq "blob" ? 30000 : 4);
    push @kept, map { "y" x 1000 . $_ } 1 .. 4 if $habit eq "drip";
    push @kept, @rows if $habit eq "hoard";
    $r->print("ok");
    return 0;
}
1;
"""
PERL_CONF = """
PerlSwitches -I@ROOT@/www
PerlModule Shop
<Location /app/>
    SetHandler modperl
    PerlResponseHandler Shop
</Location>"""
LUA = """
kept = {}
function handle(r)
    local habit, rows = r.uri:match("%w+$"), {}
    for i = 1, habit == "blob" and 30000 or 4 do rows[i] = string.rep("x", 1000) .. i end
    if habit == "drip" then kept[#kept + 1] = rows end
    if habit == "blob" then rows = nil end
    collectgarbage(habit == "blob" and "collect" or "step")
    r:puts("ok")
    return apache2.OK
end
"""
LUA_CONF = "LuaScope thread\nLuaCodeCache forever\nLuaMapHandler ^/app/ @ROOT@/www/app.lua"
PYTHON = """
KEPT = []
def application(environ, start_response):
    habit = environ["PATH_INFO"]
    rows = [bytearray(1000) for _ in range(30000 if habit == "/blob" else 4)]
    if habit == "/drip":
        KEPT.append(rows)
    elif habit == "/garbage":
        rows.append(rows)
    elif habit in ("/names", "/scratch"):
        rows = [f"{number:400}" for number in range(10 if habit == "/names" else 200)]
        KEPT.extend(rows if habit == "/names" else [])
    start_response("200 OK", [])
    return [b"ok"]
"""
# Python takes ten seconds to unload from a threaded child.
PYTHON_CONF = "WSGIDestroyInterpreter Off\nWSGIScriptAlias /app @ROOT@/www/app.wsgi"
EMBEDDED = {
    "perl": ("prefork", PERL_CONF, ["perl"], {"Shop.pm": PERL}),
    "lua": ("prefork", LUA_CONF, ["lua"], {"app.lua": LUA}),
    "python": ("event", PYTHON_CONF, ["wsgi"], {"app.wsgi": PYTHON}),
}


@pytest.mark.parametrize("language", EMBEDDED)
def test_a_global_leaks_and_garbage_does_not(httpd, language):
    server = httpd(*EMBEDDED[language])
    server.get("/app/start")
    server.load(["/app/garbage", "/app/drip"], each=4000)
    server.load(["/app/blob"], each=2)
    now = server.snapshot()
    assert now.growing() == ["/app/drip"]
    assert 12 * MB <= now.route("/app/drip")["kept_bytes"] <= 25 * MB
    assert now.route("/app/garbage")["kept_bytes"] < 7 * MB  # Python 3.13 collects at about 4 MB
    assert now.route("/app/garbage")["peak_bytes_p50"] < 300 * KB
    assert 30 * MB <= now.route("/app/blob")["peak_bytes_max"] <= 75 * MB


def test_of_an_older_lua_array_only_the_growth_is_in_the_peak(httpd):
    server = httpd(*EMBEDDED["lua"])
    server.write("app.lua", """rows = {}
        function handle(r)
            for _ = 1, r.uri == "/app/fill" and 2^21 or 1 do rows[#rows + 1] = true end
            return apache2.OK
        end""")
    server.get("/app/fill")
    server.get("/app/double")
    now = server.snapshot()
    assert now.route("/app/double")["peak_bytes_max"] == pytest.approx(
        now.route("/app/fill")["peak_bytes_max"], rel=0.1)


def test_a_buffer_that_perl_passes_between_routes_belongs_to_who_keeps_it(httpd):
    """The last string that rows() builds for one request is the first one's buffer in the next."""
    server = httpd(*EMBEDDED["perl"])
    server.get("/app/start")
    server.load(["/app/garbage", "/app/hoard"], each=4000)
    now = server.snapshot()
    assert now.growing() == ["/app/hoard"]
    assert now.route("/app/garbage")["kept_bytes"] < 500 * KB


def test_a_perl_leak_stays_growing_although_its_interpreter_is_replaced(httpd):
    _, conf, modules, files = EMBEDDED["perl"]
    server = httpd("event", f"{conf}\nPerlInterpMaxRequests 2000", modules, files)
    server.load(["/app/garbage", "/app/drip"], each=800)
    for _ in range(8):
        server.load(["/app/garbage", "/app/drip"], each=800)
        assert server.snapshot().growing() == ["/app/drip"]
    assert server.snapshot().route("/app/drip")["kept_bytes"] < 15 * MB  # of 30 MB that it leaked


def test_small_python_objects_belong_to_who_keeps_them_and_not_to_who_fills_the_arena(httpd):
    server = httpd(*EMBEDDED["python"])
    server.get("/app/start")
    server.load(["/app/scratch", "/app/names"], each=2000)
    now = server.snapshot()
    assert now.growing() == ["/app/names"]
    assert 6.5 * MB <= now.route("/app/names")["kept_bytes"] <= 13 * MB
    assert now.route("/app/scratch")["kept_bytes"] < 700 * KB
    assert now["server"]["summary"].startswith(
        ("GET /app/names leaks about ", "GET /app/names is growing by about "))


def test_python_without_arenas_is_not_counted_twice(httpd):
    server = httpd(*EMBEDDED["python"], env={"PYTHONMALLOC": "malloc"})
    server.get("/app/start")
    server.load(["/app/names"], each=2000)
    assert 6.5 * MB <= server.snapshot().route("/app/names")["kept_bytes"] <= 13 * MB


def test_a_php_peak_belongs_to_the_script_that_made_it(httpd):
    server = httpd("prefork", "", ["php"], PHP)
    for path in ["/rows.php"] * 5 + ["/tiny.php"] * 3 + ["/blob.php"]:
        server.get(path)
    now = server.snapshot()
    assert now["server"]["probes"]["php"] == "on"
    assert 95 * MB <= now.route("/rows.php")["peak_bytes_mean"] <= 120 * MB
    assert 100 * MB <= now.route("/blob.php")["peak_bytes_max"] <= 110 * MB
    assert now.route("/blob.php")["verdict"] == "spike"
    assert now.route("/tiny.php")["peak_bytes_max"] < 3 * MB
    assert now.route("/tiny.php")["verdict"] == "ok"
    assert now.growing() == []


def test_a_persistent_php_resource_leaks(httpd):
    server = httpd("prefork", "", ["php"], PHP)
    server.load(["/drip.php", "/tiny.php"], each=800)
    assert server.snapshot().growing() == ["/drip.php"]


def assert_external(server, path):
    server.load([path, "/habit/ok"], each=3)
    now = server.snapshot()
    assert now.route(path)["verdict"] == "external"
    assert now.route(path)["peak_bytes_max"] < 1 * MB
    assert now.route("/habit/ok")["verdict"] == "ok"


@pytest.mark.parametrize("mpm, module", [("prefork", "cgi"), ("event", "cgid")])
def test_cgi_is_external(httpd, mpm, module):
    script = "#!/bin/sh\nprintf 'Content-Type: text/plain\\n\\nok'\n"
    conf = "Options +ExecCGI\nAddHandler cgi-script .cgi"
    assert_external(httpd(mpm, conf, [module], {"run.cgi": script}), "/run.cgi")


def test_php_fpm_is_external(httpd, daemon, tmp_path):
    conf = backends.php_fpm_conf(backends.php_fpm(daemon, tmp_path))
    assert_external(httpd("event", conf, backends.FASTCGI, PHP), "/blob.php")


def test_a_proxied_leak_is_external(httpd):
    backend = httpd(tracked=False)
    conf = f"""RewriteEngine On
               RewriteRule ^/export$ {backend.url("/habit/leak")}?bytes=20000000 [P]"""
    assert_external(httpd("event", conf, [*backends.PROXY, "rewrite"]), "/export")
