"""Applications whose routes each keep memory in another kind of holder, and the means to wait for
the verdicts. A line that ends with a route's name is the one that stores."""

from . import agents
from .process import wait_for

PYTHON = """import collections, ctypes, functools, gc, itertools, logging, os, threading
numbers = itertools.count()
RECENT, SESSIONS, LATEST = [], {}, None
per_thread, log = threading.local(), logging.getLogger('shop')
QUEUE, RING = collections.deque(), collections.deque(maxlen=100_000)


class Cart:
    history = []

    def __init__(self, rows, before=None):
        self.rows, self.before = rows, before

    @functools.lru_cache(maxsize=None)
    def total(self):
        return len(self.rows)


class Signal:
    def __init__(self):
        self.receivers = []


class Bag:
    pass


saved, bag = Signal(), Bag()


def recorder():
    seen = []

    def record(rows):
        seen.append(rows)  # closure
    return record


record = recorder()


def make_rows():
    return [{'number': n, 'text': str(n) + 'r' * 400} for n in range(20)]


@functools.lru_cache(maxsize=100_000)
def cached(key):
    return make_rows()


def handler_for(rows):
    handler = logging.NullHandler()
    handler.rows = rows
    return handler


def keep(kind, rows, memo=[]):
    global LATEST
    if kind == 'global':
        RECENT.append(rows)  # global
    elif kind == 'dict':
        SESSIONS['key-Q7w%dZ' % next(numbers)] = rows  # dict
    elif kind == 'deque':
        QUEUE.append(rows)  # deque
    elif kind == 'class':
        Cart.history.append(rows)  # class
    elif kind == 'receivers':
        saved.receivers.append(lambda: rows)  # receivers
    elif kind == 'thread':
        per_thread.__dict__.setdefault('pages', []).append(rows)  # thread
    elif kind == 'closure':
        record(rows)
    elif kind == 'default':
        memo.append(rows)  # default
    elif kind == 'handlers':
        log.addHandler(handler_for(rows))  # handlers
    elif kind == 'memoised':
        Cart(rows).total()  # memoised
    elif kind == 'chain':
        LATEST = Cart(rows, LATEST)  # chain
    elif kind == 'reference':
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(rows))
    elif kind == 'setattr':
        setattr(bag, 'key_Q7w%dZ' % next(numbers), rows)
    elif kind == 'lru':
        cached(next(numbers))
    elif kind == 'ring':
        RING.append(rows)
    elif kind == 'cycle':
        gc.disable()
        rows.append(rows)


def application(environ, start):
    keep(environ['PATH_INFO'][1:], make_rows())
    start('200 OK', [])
    return [str(os.getpid()).encode()]
"""
PYTHON_HOLDERS = {
    "global": "app.RECENT", "dict": "app.SESSIONS", "deque": "app.QUEUE",
    "class": "app.Cart.history",
    "receivers": "app.saved.receivers", "thread": "app.per_thread.pages",
    "closure": "app.recorder.<locals>.seen", "default": "app.keep(memo=)",
    "handlers": "app.log.handlers", "memoised": "app.Cart.total", "chain": "app.LATEST",
    "reference": "list objects that C code or a running function holds", "setattr": "app.bag"}
UNSEEN_STORES = {"reference", "setattr"}

RUBY = """require 'active_support'
require 'active_support/cache'
module Shop
  SEEN = []
  SESSIONS = {}
  CACHE = ActiveSupport::Cache::MemoryStore.new(size: 1 << 30)
  Visit = Struct.new(:number, :before)
  @@audit = []
  def self.audit(rows) = @@audit << rows # class
  def self.bus = @bus ||= Bus.new
  class Bus
    def subscribe(&block) = (@subscribers ||= []) << block # subscribers
  end
end
def make_rows = Array.new(20) { |n| { number: n, text: n.to_s + 'r' * 400 } }
captured = []
run lambda { |env|
  rows = make_rows
  case env['PATH_INFO']
  when '/constant' then Shop::SEEN << rows # constant
  when '/hash' then Shop::SESSIONS["key-Q7w#{rand}Z"] = rows # hash
  when '/class' then Shop.audit(rows)
  when '/subscribers' then Shop.bus.subscribe { rows }
  when '/thread' then (Thread.current[:pages] ||= []) << rows # thread
  when '/closure' then captured << rows # closure
  when '/chain' then 250.times { |n| $visit = Shop::Visit.new(n, $visit) } # chain
  when '/store' then Shop::CACHE.write(rand, rows)
  end
  [200, {}, [Process.pid.to_s]]
}
"""
RUBY_HOLDERS = {
    "constant": "Shop::SEEN", "hash": "Shop::SESSIONS", "class": "Shop.@@audit",
    "subscribers": "Shop.@bus.@subscribers", "thread": "Thread.current[:pages]",
    "closure": "captured (a local variable in config.ru)", "chain": "$visit"}


def storing_line(source, kind):
    """None for a leak that has no line at which anything is stored."""
    marker = f"# {kind}\n"
    return source[:source.index(marker)].count("\n") + 1 if marker in source else None


def load_until(server, kinds, is_done, what):
    """Sends requests for those routes and an innocent neighbour, which must never be accused.
    Returns the first snapshot that passes the test."""
    def is_there():
        server.load([f"/app/{kind}" for kind in [*kinds, "neighbour"]], each=60, clients=2)
        now = server.snapshot()
        assert "/app/neighbour" not in now.growing(), now["server"]["summary"]
        return is_done(now) and now
    return wait_for(is_there, what)


def load_until_named(server, kinds):
    def are_named(now):
        rows = [now.route(f"/app/{kind}") for kind in kinds]
        return all(row["leaks"] and row["holders"] and row["culprits"]
                   and (row["culprits"][0]["stores"] or kind in UNSEEN_STORES)
                   for kind, row in zip(kinds, rows))
    return load_until(server, kinds, are_named, f"holders for {kinds}")


def check_named(now, source, file, names, kinds):
    for kind in kinds:
        row, line = now.route(f"/app/{kind}"), storing_line(source, kind)
        assert (row["holders"][0]["name"], row["holders"][0]["limit"]) == (names[kind], None)
        assert 5000 < row["growth_bytes_per_request"] < 25000, kind
        assert not line or row["culprits"][0]["location"].endswith(f"{file}:{line}"), kind
    assert "Q7w" not in str(now)


def gunicorn(httpd, daemon, *options, source=PYTHON, conf="", **more):
    server = agents.front(httpd, agents.PROXY, {"app.py": source}, conf)
    server.master = agents.gunicorn(daemon, server, *options, **more)
    return server


def puma(httpd, daemon, *options, source=RUBY, conf="", **more):
    server = agents.front(httpd, agents.PROXY, {"config.ru": source}, conf)
    server.master = agents.puma(daemon, server, "--threads", "2:2", "--workers", 1, *options,
                                **more)
    return server
