"""The walk of a heap amid threads, fibers, collections and C extensions. Once as built, and once
under AddressSanitizer, whose report ends the copy and so fails the inspection."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import MB, agents, paths
from support.building import build_sanitized
from support.process import scratch_folder, wait_for

INSPECTIONS = 6
# Each keeps about 8 MB of text in ROWS, and its route /churn says "ok" while all of that is whole.
PYTHON = """import gc, itertools, os, random, sys
ROWS = [{'number': n, 'text': str(n).rjust(800)} for n in range(10_000)]
%s
def application(environ, start):
    churn()
    start('200 OK', [])
    return [b'ok' if all(int(row['text']) == row['number'] for row in ROWS[::50]) else b'damaged']
"""
PYTHONS = {
    "threads": """import queue, threading, time
local, jobs = threading.local(), queue.Queue(50)
sys.setswitchinterval(1e-5)
def produce():
    for n in itertools.count():
        local.pages = {str(k): [k] * 9 for k in range(n % 300)}
        jobs.put(sorted(local.pages.values(), key=lambda page: -page[0]))
def consume():
    while True:
        tuple(set(page) for page in jobs.get()); time.sleep(0.002)
for work in produce, produce, consume:
    threading.Thread(target=work, daemon=True).start()
def churn():
    threading.Thread(target=time.sleep, args=[0.01]).start()""",
    "coroutines": """import asyncio, greenlet
def rows(n):
    if n: yield from rows(n - 1)
    yield [n]
def wait(n):
    kept = [str(n)] * 50
    wait(n - 1) if n else greenlet.getcurrent().parent.switch()
async def nap(n):
    await asyncio.sleep(n)
loop, WAITING = asyncio.new_event_loop(), []
def churn():
    other, generator = greenlet.greenlet(wait), rows(20)
    other.switch(30); next(generator)
    WAITING.append((other, generator, loop.create_task(nap(0.5))))
    del WAITING[:-50]
    loop.run_until_complete(nap(0))""",
    # A finaliser lets go of the lock while the collector has objects on lists of its own.
    "collection": """import threading, time, weakref
class Slow:
    def __del__(self): time.sleep(0.005)
def collect():
    while True:
        for _ in range(20):
            slow = Slow(); slow.owner = [slow, {'rows': ROWS}]
            slow.watch = weakref.ref(slow, id)
        del slow; gc.collect()
threading.Thread(target=collect, daemon=True).start()
def churn(): time.sleep(0.002)""",
    "extensions": """import numpy, sqlite3
from lxml import etree
database = sqlite3.connect(':memory:', check_same_thread=False)
database.row_factory = sqlite3.Row
database.create_function('twice', 1, lambda n: 2 * n)
KEPT = []
def churn():
    tree = etree.fromstring('<a>' + '<b c="d">text</b>' * 200 + '</a>')
    table, cursor = numpy.ones((100, 100)), database.execute('select twice(1) union select 3')
    KEPT.append([tree[7], tree.iter(), tree[3].attrib, etree.XPath('//b'), tree.xpath('//@c'),
                 table[::2].T, table.flat, table[0, 0], memoryview(table), numpy.nditer(table),
                 numpy.array([{}, [], 'a'], object), numpy.zeros(3, 'i4,U9')[0], numpy.str_('a'),
                 numpy.random.default_rng(), numpy.ma.array([1]), cursor, cursor.fetchone()])
    del KEPT[:-40]""",
}
RUBY = """ROWS = Array.new(10_000) { |n| { number: n, text: n.to_s.rjust(800) } }
KEPT = []
def keep(*objects) = KEPT.push(objects).size > 40 && KEPT.shift
%s
run lambda { |_env|
  churn
  [200, {}, [0.step(9999, 50).all? { ROWS[_1][:text].to_i == _1 } ? 'ok' : 'damaged']]
}
"""
RUBIES = {
    "threads": """jobs = SizedQueue.new(50)
2.times do
  Thread.new { loop { jobs << (Thread.current[:pages] = (1..99).to_h { [_1.to_s, [_1]] }) } }
end
Thread.new { loop { jobs.pop.sort_by { Thread.pass; _2 }; sleep 0.002 } }
def churn = keep(Thread.new { sleep 0.05 }, Thread.new { 1 }.join)""",
    "fibers": """def down(n, &block) = n.zero? ? yield : [n.to_s].each { down(n - 1, &block) }
def churn
  rows = Enumerator.new { |out| down(20) { loop { out << 'row' * 20 } } }.tap(&:next)
  keep(rows, Fiber.new { down(30) { Fiber.yield } }.tap(&:resume), Fiber.new {}, binding,
       Fiber.new {}.tap(&:resume))
end""",
    "compaction": """GC.auto_compact = true
def churn
  keep(Class.new { def a = 1 }.new, Array.new(500) { _1.to_s }.sample(20))
  GC.compact if rand(10).zero?
end""",
    # Each request leaves a collection in its sweep or its marking, with finalizers to run.
    "collection": """FINALIZER = proc {}
def churn
  200.times { ObjectSpace.define_finalizer(Array.new(9) { 'x' * 99 }, FINALIZER) }
  Array.new(50) { [Class.new.new, File.open(File::NULL), "s#{rand}".to_sym] }
  GC.start(immediate_mark: rand(2).zero?, immediate_sweep: false)
  raise 'the collection is over' if GC.latest_gc_info(:state) == :none
end""",
    "extensions": """require 'nokogiri'
require 'sqlite3'
require 'fiddle'
# A terabyte of addresses without memory, as virtual machines reserve them.
mmap = Fiddle::Function.new(Fiddle::Handle['mmap'], [Fiddle::TYPE_LONG] * 6, Fiddle::TYPE_LONG)
raise 'no reservation' if mmap.call(0, 1 << 40, 3, 0x4022, -1, 0).negative?
# Threads that share a connection deadlock when Ruby switches between them inside its function.
def database = Thread.current[:database] ||= SQLite3::Database.new(':memory:').tap do |own|
  own.create_function('twice', 1) { |call, n| call.result = 2 * n }
end
def churn
  text = "<a xmlns:n='urn:n'>#{'<b c="d">text</b>' * 200}</a>"
  tree = Nokogiri::XML(text)
  keep(tree.css('b'), tree.at('b').unlink, tree.root.namespace_definitions, tree.dup.root,
       Nokogiri::HTML5(text).at('b').attribute('c'), Nokogiri::XML::Reader(text).read,
       database.prepare('select twice(1) union select 3').tap(&:step))
end""",
}


@pytest.fixture(scope="module")
def sanitized():
    with scratch_folder() as folder:
        yield folder / "memtrack-run", build_sanitized(folder, "all", "--disable-module")


@pytest.fixture(params=["as built", "sanitized"])
def env(request, monkeypatch):
    """The backend's environment. Python's objects then come from malloc, so each has edges."""
    if request.param == "as built":
        return {}
    tool, settings = request.getfixturevalue("sanitized")
    monkeypatch.setattr(paths, "TOOL", tool)
    return settings


def inspect(server, earlier, clients):
    """The first inspection that is none of those."""
    def is_done():
        assert not [each.result() for each in clients if each.done()]
        server.get("/memtrack-status", None, "POST", body="action=inspect")
        now = server.status("json&limit=1").json()
        assert not [each for each in now["server"]["notices"] if each["subject"] == "inspections"]
        return next((each for each in now["inspections"] if each not in earlier), None)
    return wait_for(is_done, "an inspection", 120)


def check_inspections(server, holder):
    ending, inspections = threading.Event(), []

    def browse():
        while not ending.wait(0.01):
            assert server.get("/app/churn").text == "ok"
    for _ in range(40):
        server.get("/app/churn")
    with ThreadPoolExecutor() as threads:
        clients = [threads.submit(browse) for _ in range(2)]
        try:
            while len(inspections) < INSPECTIONS:
                inspections.append(inspect(server, inspections, clients))
        finally:
            ending.set()
    assert [each.result() for each in clients] and server.snapshot()["deaths"] == []
    for each in inspections:
        [rows] = [found for found in each["holders"] if found["name"] == holder]
        assert rows["items"] == 10_000 and 8 * MB < rows["bytes"] < 13 * MB
        assert 0 <= each["garbage_bytes"] < each["anon_bytes"]


@pytest.mark.parametrize("stress", PYTHONS)
def test_python(httpd, daemon, env, stress):
    server = agents.front(httpd, agents.PROXY, {"app.py": PYTHON % PYTHONS[stress]},
                          "MemTrackAdmin On")
    agents.gunicorn(daemon, server, "--timeout=0", env=env)
    check_inspections(server, "app.ROWS")


@pytest.mark.parametrize("stress", RUBIES)
def test_ruby(httpd, daemon, env, stress):
    server = agents.front(httpd, agents.PROXY, {"config.ru": RUBY % RUBIES[stress]},
                          "MemTrackAdmin On")
    agents.puma(daemon, server, "--threads", "2:2", env=env)
    check_inspections(server, "ROWS")


def test_the_buffers_of_an_extensions_dead_objects_are_garbage(httpd, daemon):
    """A parser of libyaml's points to its 64 kB from far into its struct."""
    source = "require 'yaml'\nGC.disable\nrun ->(_) { Psych::Parser.new && [200, {}, []] }"
    server = agents.front(httpd, agents.PROXY, {"config.ru": source}, "MemTrackAdmin On")
    agents.puma(daemon, server)
    server.load(["/app/parse"], each=1000)

    def garbage():
        server.get("/memtrack-status", None, "POST", body="action=inspect")
        server.get("/app/parse")
        now = server.snapshot()
        assert now.growing() == []
        return max([each["garbage_bytes"] for each in now["inspections"]], default=0)
    wait_for(lambda: garbage() > 45 * MB, "the buffers to count as garbage", 20)
