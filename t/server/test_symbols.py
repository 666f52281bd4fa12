"""The collector gives C frames their lines, and never a wrong one."""

import os
import re
import signal
import struct
from pathlib import Path

import pytest

from support import paths
from support.memory import READABLE_CHILDREN
from support.inheritance import holdings
from support.process import output, wait_for

SOURCE = """\
#include <stdlib.h>
#include <string.h>
#include <httpd.h>
#include <http_config.h>
void *volatile last;
static inline __attribute__((always_inline)) void inner(void)
{
    last = malloc(100000); /* line 8 */
}
int handle_shop(request_rec *r)
{
    if (strcmp(r->uri, "/shop"))
        return DECLINED;
    inner(); /* line 14 */
    return OK;
}
static void hooks(apr_pool_t *pool) { ap_hook_handler(handle_shop, NULL, NULL, APR_HOOK_FIRST); }
module shop_module = {STANDARD20_MODULE_STUFF, .register_hooks = hooks};
"""
CONF = "LoadModule shop_module @ROOT@/mod_shop.so\nMemTrackProfile On interval=4K\n"


def build(server, *options, source=SOURCE):
    """Replaces the module's file, as a package manager does."""
    (server.root / "shop.c").write_text(source)
    apr = output(paths.apxs("APR_CONFIG"), "--includes", "--cppflags").split()
    output("cc", "-g", "-O2", "-fPIC", "-shared", f"-I{paths.apxs('INCLUDEDIR')}", *apr, *options,
           "shop.c", "-o", "new.so", cwd=server.root)
    return (server.root / "new.so").replace(server.root / "mod_shop.so")


@pytest.fixture
def shop(httpd):
    return httpd("prefork", CONF + READABLE_CHILDREN, start=False)


def frames(server):
    """What pprof itself makes of the server's answer, without opening any binary."""
    profile = server.root / "profile.pb.gz"
    profile.write_bytes(server.status("pprof").body)
    return output("go", "tool", "pprof", "-symbolize=none", "-raw", profile)


def serve(server):
    server.start().load(["/shop"], each=5)
    server.settle()


def has_both_lines(text):
    return bool(re.search(r"inner \S*shop\.c:8\b.*\n.* handle_shop \S*shop\.c:14\b", text))


def test_lines_and_inlined_calls_come_straight_from_the_url(shop):
    build(shop)
    serve(shop)
    assert has_both_lines(frames(shop))
    for pid in (shop.collector(), *shop.children()):
        maps = output("setpriv", "--reuid", Path(f"/proc/{pid}").stat().st_uid, "--regid",
                      Path(f"/proc/{pid}").stat().st_gid, "--keep-groups", "cat",
                      f"/proc/{pid}/maps")
        assert "mod_shop" in maps and "libdw" not in maps


def test_a_debug_file_that_is_installed_later_counts_after_a_reload(shop):
    module = build(shop)
    output("objcopy", "--only-keep-debug", module, shop.root / "mod_shop.debug")
    output("objcopy", "--strip-all", "--add-gnu-debuglink", shop.root / "mod_shop.debug", module)
    (shop.root / "mod_shop.debug").rename(shop.root / "not_yet")
    serve(shop)
    without = frames(shop)
    assert "handle_shop" in without and "shop.c" not in without
    (shop.root / "not_yet").rename(shop.root / "mod_shop.debug")
    shop.graceful()
    wait_for(lambda: has_both_lines(frames(shop)), "the lines")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_replaced_binary_gives_no_line(shop, build_id):
    build(shop, f"-Wl,--build-id={build_id}")
    serve(shop)
    build(shop, f"-Wl,--build-id={build_id}", source="\n\n" + SOURCE)
    text = frames(shop)
    assert "mod_shop.so+0x" in text and "shop.c" not in text


def test_lines_outlast_their_binary_and_the_collector(shop):
    build(shop, "-Wl,--build-id=none")
    serve(shop)
    assert has_both_lines(frames(shop))
    build(shop, source="\n\n" + SOURCE)
    shop.graceful()
    assert has_both_lines(frames(shop))


@pytest.mark.parametrize("damage", ["cut", "sections", "fifo"])
def test_a_damaged_binary_gives_no_line_and_stops_nothing(shop, damage):
    module = build(shop)
    serve(shop)
    collector, data = shop.collector(), module.read_bytes()
    [sections] = struct.unpack_from("<Q", data, 0x28)
    module.unlink()
    if damage == "fifo":
        os.mkfifo(module)
    else:
        module.write_bytes(data[:sections // 2] if damage == "cut"
                           else data[:sections] + b"\xff" * (len(data) - sections))
    text = frames(shop)
    assert "shop.c" not in text and "ap_run_handler" in text
    assert shop.collector() == collector


def test_a_reader_that_hangs_or_crashes_holds_up_no_log(shop):
    module = build(shop)
    output("objcopy", "--only-keep-debug", module, shop.root / "mod_shop.debug")
    output("objcopy", "--strip-all", "--add-gnu-debuglink", shop.root / "mod_shop.debug", module)
    (shop.root / "mod_shop.debug").unlink()
    os.mkfifo(shop.root / "mod_shop.debug")
    shop.configure(CONF + "MemTrackUrlLog logs/urls.log all")
    serve(shop)
    collector = shop.collector()
    assert "shop.c" not in frames(shop)
    shop.get("/hello.txt")
    wait_for(lambda: "/hello.txt" in shop.log("urls.log"), "the line")
    [reader] = Path(f"/proc/{collector}/task/{collector}/children").read_text().split()
    assert "segment" in holdings(shop, collector) and holdings(shop, reader) == set()
    os.kill(int(reader), signal.SIGKILL)
    assert "ap_run_handler" in frames(shop)
    assert shop.collector() == collector


def test_a_spike_that_waits_for_its_lines_outlasts_a_reload(shop):
    module = build(shop, source=SOURCE.replace("100000", "40000000"))
    debug = shop.root / "mod_shop.debug"
    output("objcopy", "--only-keep-debug", module, debug)
    output("objcopy", "--strip-all", "--add-gnu-debuglink", debug, module)
    aside = debug.rename(shop.root / "aside")
    os.mkfifo(debug)
    shop.start().get("/shop")
    collector = shop.collector()
    wait_for(Path(f"/proc/{collector}/task/{collector}/children").read_text, "the reader")
    assert shop.snapshot().route("/shop")["culprits"] == []
    debug.unlink()
    aside.rename(debug)
    shop.graceful()
    now = shop.snapshot_when(lambda now: now.route("/shop")["culprits"], "the culprit")
    assert now.route("/shop")["culprits"][0]["location"].endswith("shop.c:8")
