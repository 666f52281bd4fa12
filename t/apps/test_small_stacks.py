"""Programs that allocate with little stack left run as they do without the module."""

from support import MB, agents, compiler
from support.process import scratch_folder

# Since 8.3, PHP keeps the last 48 KiB of a stack from scripts.
FIBER = """<?php ini_set('fiber.stack_size', PHP_VERSION_ID < 80300 ? '12K' : '60K');
$fiber = new Fiber(function () {
    for ($i = 0; $i < 600; $i++) $rows[] = str_repeat('x', 100000);
    Fiber::suspend(count($rows));
});
echo $fiber->start(); $fiber->resume();
"""
# A stack of 4 KiB with no guard page, above bytes that must stay as they are.
COROUTINE = """#include <ucontext.h>
static struct { char below[32768], stack[4096]; } memory;
static void hold(void) {
    static void *blocks[600];
    for (int i = 0; i < 600; i++) blocks[i] = malloc(100000); // SPIKE
    for (int i = 0; i < 600; i++) free(blocks[i]);
}
static void serve(request_rec *r) {
    ucontext_t back, own;
    getcontext(&own);
    own.uc_stack = (stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack};
    own.uc_link = &back;
    makecontext(&own, hold, 0);
    swapcontext(&back, &own);
    for (int i = 0; i < sizeof memory.below; i++) if (memory.below[i]) abort();
}
"""
# The recursion is in an extension and makes no objects, since Ruby itself aborts or spins if a step
# of its collector falls on the end of the stack.
RECURSION = """#include <stdlib.h>
void rb_define_global_function(const char *, long (*)(void), int);
static void *block;
static long recurse(void) {
    volatile char frame[200] = {0};
    free(__atomic_exchange_n(&block, NULL, __ATOMIC_RELAXED));
    block = malloc(2000000);
    return recurse() + frame[0];
}
void Init_recursion(void) { rb_define_global_function("recurse", recurse, 0); }
"""
DEEP = """require '%s'
run lambda { |env|
  rows = Array.new(200) { 'x' * 100_000 }
  begin
    recurse if env['PATH_INFO'] == '/deep'
    [200, {}, [rows.size.to_s]]
  rescue SystemStackError
    [200, {}, ['too deep']]
  end
}
"""
# A Ruby extension that tells how deep into the stack realloc and free of a sampled block write.
GAUGE = """#include <stdlib.h>
enum { SPAN = 8192, PAINT = 0x5a, GC_END_MARK = 0x800000 };
void rb_add_event_hook(void (*)(void), unsigned, long);
void rb_define_global_function(const char *, long (*)(void), int);
static long depth;
static long paint_and_measure(void) {
    volatile char below[SPAN];
    long untouched = 0;
    while (untouched < SPAN && below[untouched] == PAINT) untouched++;
    for (int i = 0; i < SPAN; i++) below[i] = PAINT;
    return SPAN - untouched;
}
static void measure(void) {
    void *block = malloc(2000000);
    paint_and_measure();
    free(realloc(block, 3000000));
    depth = paint_and_measure();
}
static long depth_in_gc(void) { return 2 * depth + 1; }
static long depth_now(void) { measure(); return 2 * depth + 1; }
void Init_gauge(void) {
    rb_add_event_hook(measure, GC_END_MARK, 0);
    rb_define_global_function("depth_in_gc", depth_in_gc, 0);
    rb_define_global_function("depth_now", depth_now, 0);
}
"""
GAUGED = """require '%s'
run ->(env) { GC.start; [200, {}, ["#{depth_in_gc} #{depth_now}"]] }
"""


def test_a_spike_in_a_small_php_fiber_has_its_line(httpd, daemon):
    server = agents.front(httpd, agents.FASTCGI, {"fiber.php": FIBER})
    agents.php_fpm(daemon, server)
    assert server.get("/fiber.php").text == "600"
    agents.wait_for_culprit(server, "/fiber.php", "fiber.php:3")


def test_nothing_is_written_below_a_coroutine_s_stack(httpd):
    with scratch_folder() as folder:
        server = httpd("prefork", compiler.module(folder, "small.c", COROUTINE, "-Wl,-z,now"))
        assert server.get("/small").text == "done"
        line = agents.line_of((folder / "small.c").read_text(), "SPIKE")
        agents.wait_for_culprit(server, "/small", f"small.c:{line}")


def puma_with_extension(httpd, daemon, application, name, source):
    with scratch_folder() as folder:
        extension = compiler.library(folder, name, source, "-Wl,-z,now")
        server = agents.front(httpd, agents.PROXY, {"config.ru": application % extension})
        agents.puma(daemon, server, "--workers", 1, "--threads", "1:1")
        agents.wait_for_workers(server, 1)
        assert server.get("/app/").text
    return server


def test_puma_is_still_measured_after_a_rescued_stack_overflow(httpd, daemon):
    server = puma_with_extension(httpd, daemon, DEEP, "recursion.c", RECURSION)
    for _ in range(12):
        assert server.get("/app/deep").text == "too deep"
    assert server.get("/app/shallow").text == "200"
    now = server.snapshot()
    assert now.route("/app/deep")["external_requests"] == 0
    assert now.route("/app/shallow")["heap_bytes_max"] >= 20 * MB


def test_the_stack_is_not_probed_while_ruby_collects(httpd, daemon):
    """An overflow is then no exception, but the end of the worker."""
    server = puma_with_extension(httpd, daemon, GAUGED, "gauge.c", GAUGE)
    in_gc, outside = map(int, server.get("/app/").text.split())
    assert 0 < in_gc < 1024 < outside
