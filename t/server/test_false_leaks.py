"""Correct code whose allocation and release take different ways is not accused, and the same code
with a real leak is."""

import pytest

from support import KB, MB, compiler, paths
from support.process import scratch_folder

OTHER_ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"]


@pytest.fixture
def folder():
    with scratch_folder() as path:
        yield path


def preload(library):
    return library and {"LD_PRELOAD": str(paths.only("/usr/lib", f"*/{library}"))}


def assert_cleared(server, path, each=1000):
    server.load([path], each=each)
    row = server.snapshot().route(path)
    assert row["heap_bytes_sum"] > 15 * MB
    assert row["verdict"] == "ok" and row["kept_bytes"] < 1200 * KB


def assert_keeps(server, path, per_request, each=400):
    server.load([f"{path}?leak"], each=each)
    assert server.snapshot().route(path)["kept_bytes"] == pytest.approx(
        per_request * each, rel=0.3)


PLUGIN = """
#include <stdlib.h>
#include <string.h>
static void churn(void)
{
    static char text[200];
    memset(text, 'x', sizeof text - 1);
    for (int i = 0; i < 100; i++) free(strdup(text));
    static void *copies[100];
    for (int i = 0; i < 100; i++) copies[i] = strndup(text, 100 + i);
    for (int i = 0; i < 100; i++) free(copies[i]);
}
__attribute__((constructor)) static void on_load(void) { churn(); }
void run(int leaks) { churn(); if (leaks) memset(malloc(50000), 1, 50000); }
"""
HOST = """
static void serve(request_rec *r)
{
    void *plugin = dlopen(PLUGIN, FLAGS);
    ((void (*)(int))dlsym(plugin, "run"))(r->args != NULL);
    dlclose(plugin);
}"""


@pytest.mark.parametrize("flags, allocator", [
    ("RTLD_LAZY", None), ("RTLD_NOW | RTLD_DEEPBIND", None), ("RTLD_NOW", OTHER_ALLOCATORS[0])])
def test_a_library_that_each_request_loads_and_unloads(httpd, folder, flags, allocator):
    plugin = compiler.library(folder, "plugin.c", PLUGIN)
    conf = compiler.module(folder, "host.c", HOST, f'-DPLUGIN="{plugin}"', f"-DFLAGS={flags}")
    server = httpd("event", conf, env=preload(allocator))
    assert_cleared(server, "/host/sound")
    assert_keeps(server, "/host/leaking", 50 * KB)


OPERATORS = """
#include <new>
struct plain { char bytes[4096]; };
struct alignas(256) wide { char bytes[4096]; };
template <class T> static void each_form(bool leaks)
{
    T *one[] = {new T, new (std::nothrow) T}, *many[] = {new T[1], new (std::nothrow) T[1]};
    for (int i = 0; i < 2 && !leaks; i++) { delete one[i]; delete[] many[i]; }
}
static void serve(request_rec *r)
{
    const std::align_val_t align{256};
    each_form<plain>(r->args);
    each_form<wide>(r->args);
    if (r->args) return;
    operator delete(operator new(4096));
    operator delete(operator new(4096), std::nothrow);
    operator delete(operator new(4096, align), align);
    operator delete(operator new(4096, align), align, std::nothrow);
    operator delete[](operator new[](4096), 4096);
    operator delete[](operator new[](4096), std::nothrow);
    operator delete[](operator new[](4096, align), 4096, align);
    operator delete[](operator new[](4096, align), align, std::nothrow);
    try { operator delete(operator new(SIZE_MAX / 4)); } catch (const std::bad_alloc &) {}
}"""


@pytest.mark.parametrize("allocator", [None, *OTHER_ALLOCATORS])
def test_every_form_of_new_and_delete(httpd, folder, allocator):
    conf = compiler.module(folder, "forms.cc", OPERATORS, "-std=c++17")
    server = httpd("prefork", conf, env=preload(allocator), allow=["tcmalloc: large alloc"])
    assert_cleared(server, "/forms/sound")
    # Each block goes before the next comes, so one whose release went unseen would add up.
    server.get("/forms/once")
    once = server.snapshot().route("/forms/once")
    assert once["heap_calls_max"] in range(16, 20)
    assert once["peak_bytes_max"] - once["pool_bytes_max"] < 4 * 4096 + 16 * KB
    assert_keeps(server, "/forms/leaking", 8 * 4096, each=600)


STORED_FREE = """
static void (*release)(void *);
#define PREPARE release = LOOK_UP
static void serve(request_rec *r)
{
    static void *slots[100];
    static unsigned seed;
    for (int i = 0; i < (strstr(r->uri, "long") ? 100000 : 20); i++) {
        void **slot = &slots[rand_r(&seed) % 100];
        release(*slot);
        *slot = malloc(100 + rand_r(&seed) % 3000);
    }
    if (r->args) memset(malloc(50000), 1, 50000);
}"""


@pytest.mark.parametrize("look_up, allocator", [
    ("free", None), ('dlsym(RTLD_DEFAULT, "free")', None), ("free", OTHER_ALLOCATORS[0])])
def test_a_free_whose_address_the_parent_stored(httpd, folder, look_up, allocator):
    conf = compiler.module(folder, "cache.c", STORED_FREE, f"-DLOOK_UP={look_up}")
    server = httpd("prefork", conf, env=preload(allocator))
    assert_cleared(server, "/cache/sound", each=3000)
    server.get("/cache/long")
    long = server.snapshot().route("/cache/long")
    assert long["heap_bytes_max"] > 150 * MB and long["peak_bytes_max"] < 4 * MB
    assert_keeps(server, "/cache/leaking", 50 * KB)


STREAM = """
#include <sys/mman.h>
static int ends[2];
static size_t size;
static void *take(void)
{
    return IS_MAPPED ? mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                     : malloc(size);
}
static void *drain(void *unused)
{
    for (void *block; read(ends[1], &block, sizeof block) > 0 && write(ends[1], "", 1) > 0;) {
        IS_MAPPED ? (void)munmap(block, size) : free(block);
    }
    return unused;
}
static void serve(request_rec *r)
{
    pthread_t thread;
    size = atoi(r->args);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    pthread_create(&thread, NULL, drain, NULL);
    void *held = strstr(r->uri, "holding") ? malloc(30000000) : NULL;
    for (size_t sent = 0; sent < 100000000; sent += size) {
        void *block = take();
        write(ends[0], &block, sizeof block);
        read(ends[0], &block, 1);
    }
    close(ends[0]);
    pthread_join(thread, NULL);
    close(ends[1]);
    free(held);
}"""


@pytest.mark.parametrize("is_mapped", [0, 1], ids=["heap", "mappings"])
def test_a_stream_whose_blocks_another_thread_frees(httpd, folder, is_mapped):
    server = httpd("event", compiler.module(folder, "stream.c", STREAM, f"-DIS_MAPPED={is_mapped}"))
    for path in "small?20000", "large?2000000", "holding?100000":
        server.get(f"/stream/{path}")
    now = server.snapshot()
    assert now.route("/stream/small")["peak_bytes_max"] < 3 * MB
    assert 2 * MB <= now.route("/stream/large")["peak_bytes_max"] < 9 * MB
    assert 30 * MB <= now.route("/stream/holding")["peak_bytes_max"] < 39 * MB
