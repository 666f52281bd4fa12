"""The programs that a request starts and waits for, and the threads that it starts."""

import os

import pytest

from support import KB, MB, agents, compiler
from support.process import scratch_folder

# Takes the megabytes that its first argument says, and ends with the status of its second.
HUNGRY = """#!/usr/bin/perl
my $text = "x";
$text x= ($ARGV[0] // $ENV{QUERY_STRING}) * 1e6;
print "Content-Type: text/plain\\n\\nfed\\n" if $ENV{GATEWAY_INTERFACE};
exit($ARGV[1] // 0);
"""
PHP = """<?php
$command = "@ROOT@/www/hungry.cgi $_GET[size] 3";
echo match (trim($_SERVER["PATH_INFO"], "/")) {
    "exec" => exec($command, $lines, $status) . $status,
    "popen" => pclose(popen("cat >/dev/null; $command", "w")),
    "proc_open" => proc_close(proc_open($command, [], $pipes)),
};"""
PYTHON = """
import os, subprocess
def application(environ, start_response):
    words = ["@ROOT@/www/hungry.cgi", environ["QUERY_STRING"].removeprefix("size="), "3"]
    status = {
        "/subprocess": lambda: subprocess.run(words).returncode,
        "/system": lambda: os.system(" ".join(words)) >> 8,
        "/option": lambda: os.system("-x 2>/dev/null") >> 8,
        "/spawn": lambda: os.waitid(os.P_PID, os.posix_spawn(words[0], words, {}),
                                    os.WEXITED).si_status,
        "/abandon": lambda: globals().update(left=subprocess.Popen(words)) or 3,
        "/reap": lambda: left.wait(),
        "/reap-any": lambda: os.system("true") or os.wait()[1] >> 8,
        "/spawn-any": lambda: os.posix_spawn(words[0], words, {}) and os.wait()[1] >> 8,
    }[environ["PATH_INFO"]]()
    start_response("200 OK", [])
    return [str(status).encode()]
"""
WAYS = ["/run.php/exec", "/run.php/popen", "/run.php/proc_open", "/python/subprocess",
        "/python/system", "/python/spawn", "/python/spawn-any"]


@pytest.fixture
def site(httpd):
    return httpd("prefork", "Options +ExecCGI\nAddHandler cgi-script .cgi\n"
                 "WSGIScriptAlias /python @ROOT@/www/run.wsgi application-group=%{GLOBAL}",
                 ["cgi", "php", "wsgi"], {"hungry.cgi": HUNGRY, "run.php": PHP, "run.wsgi": PYTHON})


def largest_program(now, path):
    return now.route(path)["subprocess_peak_bytes_max"]


def test_a_command_that_looks_like_an_option_ends_as_with_libc(site):
    site.allow.append("sh: ")
    assert int(site.get("/python/option").text) == os.system("-x 2>/dev/null") >> 8


def test_each_program_is_measured_though_a_larger_one_came_before(site):
    sizes = dict(zip(WAYS, range(140, 0, -12)))
    for path, size in sizes.items():
        assert site.get(f"{path}?size={size}").text == "3"
    assert site.get("/hungry.cgi?70").text == "fed\n"
    now = site.snapshot()
    for path, size in {**sizes, "/hungry.cgi": 70}.items():
        assert size * MB <= largest_program(now, path) < (size + 10) * MB, path
        assert now.route(path)["verdict"] == "spike"
    first = next(finding for finding in now["findings"] if finding["kind"] == "spike")
    assert first["text"].startswith("GET /run.php/exec runs a program that takes up to 1")


def test_of_several_programs_the_largest_is_blamed(site):
    site.write("three.php", "<?php" + "".join(
        f'\nexec("@ROOT@/www/hungry.cgi {size}");' for size in (70, 80, 120, 60)))
    site.get("/three.php")
    agents.wait_for_culprit(site, "/three.php", "three.php:4")


def test_a_small_program_is_not_given_the_size_of_its_worker(site):
    site.get("/habit/leak?bytes=60000000")
    site.get("/habit/heap?bytes=100000000")
    for path in WAYS:
        site.get(f"{path}?size=0")
    site.get("/hungry.cgi?0")
    now = site.snapshot()
    assert {largest_program(now, path) for path in [*WAYS, "/hungry.cgi"]} == {0}


@pytest.mark.parametrize("path", ["/python/reap", "/python/reap-any"])
def test_a_request_is_not_charged_for_reaping_anothers_program(site, path):
    site.get("/python/abandon?size=120")
    assert site.get(path).text == "3"
    assert largest_program(site.snapshot(), path) == 0


THREADS = """
static void *work(void *stays) { while (stays) pause(); return NULL; }
static void serve(request_rec *r)
{
    static int pool_size;
    pthread_t threads[4];
    int count = strstr(r->uri, "pool") ? pool_size++ < 8 : strstr(r->uri, "sound") ? 4 : 1;
    for (int i = 0; i < count; i++) {
        pthread_create(&threads[i], NULL, work, strstr(r->uri, "endless"));
    }
    for (int i = 0; i < count; i++) {
        if (strstr(r->uri, "joined")) pthread_join(threads[i], NULL);
        if (strstr(r->uri, "detached")) pthread_detach(threads[i]);
    }
}"""


def test_threads_that_never_end_or_are_never_joined_are_a_leak(httpd):
    leaking = ["/threads/endless-detached", "/threads/forgotten"]
    sound = ["/threads/sound-joined", "/threads/sound-detached", "/threads/endless-pool"]
    with scratch_folder() as folder:
        server = httpd("prefork", compiler.module(folder, "threads.c", THREADS))
    server.load(leaking + sound, each=400)
    now = server.snapshot()
    assert now.growing() == leaking
    for path in sound:
        assert now.route(path)["verdict"] == "ok" and now.route(path)["kept_bytes"] < 400 * KB
    assert now.route(leaking[0])["kept_bytes"] == pytest.approx(400 * 16 * KB, rel=0.1)


DEEP_THREADS = """
static void *work(void *unused)
{
    volatile char stack[200000];
    for (size_t i = 0; i < sizeof stack; i += 1000) stack[i] = 1;
    while (stack[0]) pause();
    return NULL;
}
static void serve(request_rec *r)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
}"""


def test_the_stacks_of_leaked_threads_are_not_fragmentation(httpd):
    with scratch_folder() as folder:
        server = httpd("prefork", compiler.module(folder, "threads.c", DEEP_THREADS))
    server.load(["/threads/deep"], each=400)
    findings = server.snapshot()["findings"]
    assert [each["kind"] for each in findings] == ["growing", "threads"]
    assert "has 401 threads" in findings[1]["text"]
