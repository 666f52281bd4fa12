"""Each frame reader under its interpreter's own stress, with a stack for nearly every allocation
and the CPU sampler on. Once as built, and once under AddressSanitizer."""

import pytest

from support import agents, config, paths
from support.building import build_sanitized
from support.pprof import column, report
from support.process import scratch_folder
from support.scripts import LUA, PERL, PHP, PYTHON

SAMPLING = "MemTrackProfile On interval=2K\nMemTrackProfileCpu On\n"
ROUNDS = 20
STRESS = {
    "php": (PHP, """<?php
        function down($n) { return $n ? str_repeat('x', 50) . down($n - 1) : ''; }
        function rows($n) { if ($n) yield from rows($n - 1); yield str_repeat('y', 900); }
        class Last { function __destruct() { $this->text = down(20); } }
        for ($i = 0; $i < 10; $i++) {
            $fiber = new Fiber(function () { foreach (rows(20) as $row) Fiber::suspend(down(9)); });
            for ($fiber->start(); !$fiber->isTerminated();) $fiber->resume();
            try { array_map(fn ($n) => throw new Error(down($n)), [300]); } catch (Error) {}
            $last = new Last; $last->self = $last; unset($last); gc_collect_cycles();
            eval('$text = down(30);');
            for ($j = $sum = 0; $j < 200000; $j++) $sum += $j % 7;
        }
        register_shutdown_function(fn () => down(50));
        echo 'ok'; flush();
        ini_set('log_errors', 0);
        if (mt_rand(0, 1)) undefined();
        ini_set('memory_limit', '8M'); str_repeat('z', 9000000);"""),
    "python": (PYTHON, """import asyncio, gc, threading, zlib
def down(n): return [str(n) * 20, *map(down, [n - 1])] if n else []
def rows(n):
    if n: yield from rows(n - 1)
    yield bytearray(900)
class Last:
    def __del__(self): down(20)
async def wait(n):
    await asyncio.sleep(0)
    return zlib.compress(repr(down(n)).encode())
async def waits(): await asyncio.gather(*map(wait, range(10)))
def application(environ, start_response):
    thread = threading.Thread(target=down, args=[100])
    thread.start()
    for i in range(10):
        list(rows(40))
        last = Last(); last.self = last; del last; gc.collect(0)
        try: exec(f"def fail{i}(): down(150); 1 / 0\\nfail{i}()", dict(globals()))
        except ZeroDivisionError: pass
    asyncio.run(waits())
    thread.join()
    start_response("200 OK", [])
    return [b"ok"]"""),
    "perl": (PERL, """#!/usr/bin/perl
        no warnings;
        our $depth += 40; # each request moves the context stack
        sub down { my $n = shift; $n ? 'x' x 50 . down($n - 1) : '' }
        sub jump { @_ = (20); goto &down }
        sub Last::DESTROY { down(20) }
        down($depth);
        for my $i (1 .. 10) {
            my @rows = sort { length down($a) <=> length down($b) } 1 .. 8;
            eval { my $last = bless [], 'Last'; die jump() };
            eval "sub { down($i) }->() . BEGIN { 'y' x 9000 }";
            (my $text = 'ab' x 9) =~ s/a(?{ down(5) })/down(5)/ge;
            local $SIG{__DIE__} = sub { down(9) };
            eval { die };
        }
        print 'ok';"""),
    "lua": (LUA, """
        local function down(n) return n > 0 and down(n - 1) .. "x" or "" end
        function handle(r)
            down(1000) -- which moves the state's stack, as does the next collection
            for i = 1, 10 do
                local rows = coroutine.wrap(function()
                    for n = 1, 5 do
                        pcall(function() coroutine.yield(down(60 * n)) error({}) end)
                    end
                end)
                for row in rows do string.gsub("abc", ".", function() return down(9) end) end
                setmetatable({}, {__gc = function() down(50) end})
                xpcall(load("return ('y'):rep(9000) .. nil"), debug.traceback)
                for j = 1, 100000 do end
            end
            collectgarbage()
            r:puts("ok")
            return apache2.OK
        end"""),
}
RUBY = """def down(n) = n.zero? ? '' : ('x' * 50) + [n - 1].map { down(_1) }.first
run lambda { |_env|
  thread = Thread.new { down(100) }
  rows = Enumerator.new { |out| 30.times { out << down(_1) } }
  30.times { rows.next }
  10.times { eval('down(40) + raise(down(9))') rescue nil }
  GC.compact
  thread.join
  [200, {}, ['ok']]
}
"""


@pytest.fixture(scope="module")
def sanitized_module():
    with scratch_folder() as folder:
        yield folder / ".libs/mod_memtrack.so", build_sanitized(folder, "all")


def stress(server, file, clients):
    server.get("/app/first")
    children = server.children()
    server.load(["/app/x"], each=ROUNDS, clients=clients)
    server.settle()
    assert server.children() == children
    lines = column(report(server.url(), "--top=0")["by_location"], "allocated_bytes")
    assert sum(size for name, size in lines.items() if f"/{file}:" in name) > 1000000


def serve(httpd, language, **options):
    script, text = STRESS[language]
    mpm = script.mpms[-1]
    server = httpd(mpm, f"{script.conf}\n{SAMPLING}", [script.module], {script.file: text},
                   **options)
    return server, script.file, 1 if mpm == "prefork" else 4


@pytest.mark.parametrize("language", STRESS)
def test_as_built(httpd, language):
    stress(*serve(httpd, language))


@pytest.mark.parametrize("mode", ["tracing", "function"])
def test_phps_jit(httpd, tmp_path, mode):
    (tmp_path / "jit.ini").write_text(
        f"opcache.jit={mode}\nopcache.jit_buffer_size=16M\nopcache.file_update_protection=0\n")
    server, *rest = serve(httpd, "php", env={"PHP_INI_SCAN_DIR": f":{tmp_path}"})
    server.write("jit.php", "<?php var_export(opcache_get_status()['jit']['on']);")
    assert server.get("/jit.php").text == "true"
    stress(server, *rest)


def test_ruby(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, {"config.ru": RUBY},
                          SAMPLING + "MemTrackGreedy 100K")
    puma = agents.puma(daemon, server, "--threads", "4:4")
    server.load(["/app/x"], each=5 * ROUNDS, clients=4)
    assert puma.alive()
    agents.wait_for_culprit(server, "/app/x", "config.ru:1")


@pytest.mark.parametrize("language", STRESS)
def test_under_the_sanitizer(httpd, sanitized_module, monkeypatch, language):
    """Python's objects come from malloc, so that reading a freed one is caught. The sanitizer
    refuses the way in which PHP loads its extensions."""
    module, env = sanitized_module
    monkeypatch.setattr(config, "MEMTRACK", config.MEMTRACK.replace(str(paths.MODULE), str(module)))
    stress(*serve(httpd, language, env={**env, "PHP_INI_SCAN_DIR": ""}))
