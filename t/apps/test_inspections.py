"""Inspections on demand, and that no inspection harms the application, whatever becomes of it."""

import concurrent.futures
import os
import signal
from pathlib import Path

import pytest

from support import agents, compiler, holders, mounts, objects, tool
from support.holders import PYTHON, RUBY
from support.process import wait_for

ADMIN = "MemTrackAdmin On"
# An object whose references an extension lists by calling one of libc's functions.
TRAP = PYTHON + """
class Slot(ctypes.Structure):
    _fields_ = [('slot', ctypes.c_int), ('function', ctypes.c_void_p)]
class Spec(ctypes.Structure):
    _fields_ = [('name', ctypes.c_char_p), ('size', ctypes.c_int), ('item_size', ctypes.c_int),
                ('flags', ctypes.c_uint), ('slots', ctypes.POINTER(Slot))]
TRAVERSE, HAS_GC = 71, 1 << 14
gc.disable()
slots = (Slot * 2)((TRAVERSE, ctypes.cast(ctypes.CDLL('./trap.so').TRAP, ctypes.c_void_p)))
spec = Spec(b'trap.Trap', 16, 0, HAS_GC, slots)
ctypes.pythonapi.PyType_FromSpec.restype = ctypes.py_object
trap = ctypes.pythonapi.PyType_FromSpec(ctypes.byref(spec))()
import atexit; atexit.register(os._exit, 0)
"""
TRAPS = """#include <fcntl.h>
int crash(void) { return *(volatile int *)0; }
int hang(void) { for (;;); }
int scribble(void) { creat("../var/scribbled", 0600); return 0; }
"""
WITHOUT_CLONE = PYTHON + """
import errno, platform, struct
CLONE = {'x86_64': 56, 'aarch64': 220}[platform.machine()]
rules = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *rule) for rule in [
    (0x20, 0, 0, 0), (0x15, 0, 1, CLONE), (6, 0, 0, 0x50000 | errno.EPERM), (6, 0, 0, 0x7fff0000)]))
libc, NO_NEW_PRIVILEGES, SECCOMP = ctypes.CDLL(None), 38, 22
libc.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0)
assert not libc.prctl(SECCOMP, 2, struct.pack('HP', 4, ctypes.addressof(rules)))
"""
WATCHFUL = PYTHON + """
import signal
noticed, worker = [], os.getpid()
class Connection:
    def __del__(self):
        open('../var/finalised', 'w').close()
gc.disable()
cycle = Connection(); cycle.owner = cycle; del cycle
gc.callbacks.append(lambda *_: noticed.append('collection'))
os.register_at_fork(before=lambda: noticed.append('fork'))
signal.signal(signal.SIGCHLD, lambda *_: noticed.append('signal'))
def application(environ, start):
    keep(environ['PATH_INFO'][1:], make_rows())
    try:
        noticed.append(os.waitpid(-1, os.WNOHANG))
    except ChildProcessError:
        pass
    start('200 OK', [])
    return [repr(noticed).encode()]
"""


def start(httpd, daemon, source=PYTHON, conf=ADMIN, gunicorn_conf=""):
    files = {"app.py": source, "gunicorn.conf.py": gunicorn_conf}
    server = agents.front(httpd, agents.PROXY, files, conf)
    if "trap.so" in source:
        compiler.library(server.root / "www", "trap.c", TRAPS)
    server.master = agents.gunicorn(daemon, server)
    server.worker = int(agents.workers(agents.wait_for_workers(server, 1))[0]["pid"])
    server.get("/app/neighbour")
    return server


def ask(server, form="", expect=303):
    return server.get("/memtrack-status", expect, "POST", body=f"action=inspect{form}").text


def demand(server):
    server.snapshot_when(lambda now: now["server"]["inspectable"], "the first request's record")
    ask(server)
    server.get("/app/neighbour")


def notice_of(server):
    now = server.snapshot_when(lambda now: not now["server"]["inspections_waiting"], "the answer")
    assert now["inspections"] == now["deaths"] == []
    assert int(server.get("/app/neighbour").text) == server.worker
    return next(each["text"] for each in now["server"]["notices"]
                if each["subject"] == "inspections")


def load_until_growing(server):
    def is_growing():
        server.load(["/app/global"], each=200)
        return (now := server.snapshot()).growing() == ["/app/global"] and now
    return wait_for(is_growing, "the rule's verdict")


def test_a_quiet_worker_is_inspected_only_on_demand(httpd, daemon):
    server = start(httpd, daemon)
    server.load(["/app/neighbour"], each=20)
    assert server.snapshot()["inspections"] == []
    assert "backend takes one of: app" in ask(server, "&backend=other", 400)
    with concurrent.futures.ThreadPoolExecutor() as threads:
        shown = threads.submit(tool.memtrack, "inspect", "--backend", "app", server.url())
        wait_for(lambda: server.get("/app/neighbour") and shown.done(), "the command's end")
    assert f"app, worker {server.worker}" in shown.result().stdout
    [inspection] = tool.answer("inspect", "--latest", server.url())["inspections"]
    assert {holder["trend"] for holder in inspection["holders"]} == {"new"}


def test_the_command_says_why_it_cannot_ask(httpd):
    assert "Actions need MemTrackAdmin On" in tool.refusal("inspect", httpd("event").url())
    assert "Nothing can be inspected" in tool.refusal("inspect", httpd("event", ADMIN).url())


def test_diagnose_off_stops_inspections(httpd, daemon):
    server = start(httpd, daemon, conf=f"{ADMIN}\nMemTrackDiagnose Off")
    now = load_until_growing(server)
    assert now["inspections"] == [] and not now["server"]["inspectable"]
    ask(server, expect=409)


def test_the_application_notices_nothing(httpd, daemon):
    server = start(httpd, daemon, WATCHFUL)
    now = holders.load_until_named(server, ["global"])
    assert now["inspections"][0]["garbage_bytes"] > 0 and now["deaths"] == []
    assert server.get("/app/neighbour").text == "[]"
    assert not (server.root / "var/finalised").exists()
    wait_for(lambda: not agents.copies_of(server.worker), "the copy's reaping")


def test_an_extension_cannot_act_from_the_copy(httpd, daemon):
    server = start(httpd, daemon, TRAP.replace("TRAP", "scribble"))
    demand(server)
    server.snapshot_when(lambda now: now["inspections"], "the inspection")
    assert not (server.root / "var/scribbled").exists()


def test_a_copy_that_crashes_costs_only_its_answer_and_the_rule_decides(httpd, daemon):
    server = start(httpd, daemon, TRAP.replace("TRAP", "crash"))
    demand(server)
    assert f"ended with signal {signal.SIGSEGV.value}" in notice_of(server)
    now = load_until_growing(server)
    assert now.route("/app/global")["holders"] == []


def test_where_clone_is_refused_the_page_says_so(httpd, daemon):
    server = start(httpd, daemon, WITHOUT_CLONE)
    demand(server)
    assert "refuses to let a worker clone itself (Operation not permitted)" in notice_of(server)


@pytest.mark.parametrize("source, conf", [(WITHOUT_CLONE, ""), (PYTHON, "MemTrackDiagnose Off")],
                         ids=["refused", "off"])
def test_without_inspections_refilling_a_free_list_is_no_leak(httpd, daemon, source, conf):
    server = start(httpd, daemon, conf=conf, source=source + """
def keep(kind, rows):
    records = [{'price': n + .5, 'key': (n, kind)} for n in range(30 if kind == 'small' else 200)]
    if kind == 'small':
        RECENT.append([records, 'r' * 1000 + kind])
""")
    holders.load_until(server, ["small"], lambda now: now.growing() == ["/app/small"]
                       and now.route("/app/neighbour")["requests"] > 1000, "the leak")


def test_without_room_there_is_no_copy_and_the_page_says_so(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, {"app.py": PYTHON}, ADMIN)
    server.write("meminfo", "MemTotal: 1000000 kB\nMemFree: 1000 kB\nMemAvailable: 1000 kB\n")
    program = [*mounts.after_mounting("--bind meminfo /proc/meminfo"), "gunicorn"]
    server.master = agents.gunicorn(daemon, server, program=program)
    server.worker = int(server.get("/app/neighbour").text)
    demand(server)
    assert "too little memory is free for a copy of a worker of" in notice_of(server)


@pytest.mark.parametrize("victim", ["nobody", "worker", "collector"])
def test_a_copy_that_hangs_holds_nothing_and_ends(httpd, daemon, victim):
    server = start(httpd, daemon, TRAP.replace("TRAP", "hang"))
    demand(server)
    [copy] = wait_for(lambda: agents.copies_of(server.worker), "the copy")
    folder = Path(f"/proc/{copy}")
    wait_for(lambda: "Seccomp:\t2" in (folder / "status").read_text(), "its walk")
    assert (folder / "comm").read_text() == "memtrack-copy\n"
    assert os.geteuid() or list((folder / "fd").iterdir()) == []
    assert [each["pid"] for each in agents.workers(server.snapshot())] == [server.worker]
    assert int(server.get("/app/neighbour").text) == server.worker
    if victim != "nobody":
        os.kill(server.worker if victim == "worker" else server.collector(), signal.SIGKILL)

    def has_ended():
        try:
            return "State:\tZ" in (folder / "status").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True
    wait_for(has_ended, "the copy's end")
    if victim == "nobody":
        assert "gave no answer within" in notice_of(server)


def test_a_master_that_inherits_a_copy_goes_on(httpd, daemon):
    """As process 1 of a container does."""
    subreaper = "import ctypes; SUBREAPER = 36; ctypes.CDLL(None).prctl(SUBREAPER, 1, 0, 0, 0)"
    server = start(httpd, daemon, TRAP.replace("TRAP", "hang"), gunicorn_conf=subreaper)
    demand(server)
    [copy] = wait_for(lambda: agents.copies_of(server.worker), "the copy")
    os.kill(server.worker, signal.SIGTERM)
    wait_for(lambda: not Path(f"/proc/{copy}").exists(), "the copy's reaping")
    assert int(server.get("/app/neighbour").text) != server.worker


def test_ractors_start_while_new_objects_are_hooked(httpd, daemon):
    source = RUBY.replace("  when '/store'", """  when '/ractor'
    outer = Ractor.new(2, name: 'outer') { |n| Ractor.new(n) { _1 * 21 }.take }
    raise unless outer.name == 'outer' && outer.inspect.include?('config.ru') && outer.take == 42
  when '/store'""")
    server = holders.puma(httpd, daemon, source=source, conf=objects.ON)
    for path in ["/app/constant", "/app/ractor"] * 3:
        server.get(path)
    now = holders.load_until(server, ["constant"], lambda now: now.growing(), "the leak")
    assert now.route("/app/constant")["holders"][0]["name"] == "Shop::SEEN"


def test_a_reference_to_a_freed_slot_is_passed_over(httpd, daemon):
    source = RUBY + """require 'fiddle'
GC.disable
(slot = Fiddle::Pointer.malloc(40))[0, 40] = "\\0" * 40
$stale = [Fiddle.dlunwrap(slot.to_i)]
at_exit { $stale.clear }
"""
    server = holders.puma(httpd, daemon, source=source, conf=ADMIN)
    server.get("/app/neighbour")
    demand(server)
    now = server.snapshot_when(lambda now: not now["server"]["inspections_waiting"], "the answer")
    assert now["inspections"], now["server"]["notices"]


def test_a_block_that_points_to_an_object_is_not_taken_for_one(httpd, daemon):
    """An array of pointers can start like a dead object: with 0, and then an address."""
    source = PYTHON + """
def keep(kind, rows):
    for _ in range(3000):
        (ctypes.py_object * 8)()[1] = ZEROS
ZEROS = bytes(300)
"""
    server = start(httpd, daemon, source, objects.ON)
    assert {int(server.get("/app/arrays").text) for _ in range(5)} == {server.worker}
