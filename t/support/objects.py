"""Applications that keep, waste and repeat objects, and what a profile should tell of them."""

from .pprof import column, report
from .process import wait_for

ON = "MemTrackProfile On interval=8K\n"
SECRET = "sesame-0123456789-open"
# Collectors are off, so that garbage stays, and only reachability can tell it from what is kept.
PYTHON = f"""import gc
gc.disable()
KEPT = []
class Cart: __slots__ = ['a', 'b']
class Scrap: __slots__ = ['a', 'b']
def keep(): KEPT.extend(Cart() for _ in range(20000))
def waste():
    for _ in range(20000):
        scrap = Scrap()
        scrap.a = scrap
def parse():
    from django.utils.datastructures import MultiValueDict
    for _ in range(10000): MultiValueDict({{'a': list(range(30))}}).getlist('a')
def repeat():
    for i in range(20000): ''.join(['{SECRET}', '!'])
    for i in range(20000): ''.join(['unique-', str(i)])
def application(environ, start):
    globals()[environ['PATH_INFO'][1:]]()
    start('200 OK', [])
    return [b'ok']
"""
RUBY = f"""GC.disable
KEPT = []
class Cart; end
class Scrap; end
def keep = 20_000.times {{ KEPT << Cart.new }}
def waste = 20_000.times {{ Scrap.new }}
def large(letter = 'x') = Array.new(5000) {{ letter * 2_000 }}
def churn = [GC.enable, 40.times {{ waste }}, GC.start]
def forget = [GC.enable, KEPT.clear, GC.start]
def parse = require('rack/utils').then {{ query }}
def query = 10_000.times {{ Rack::Utils.parse_nested_query('a[b]=c&d=e') }}
def repeat = 20_000.times {{ |i| ['{SECRET}!'.dup, "unique-#{{i}}"] }}
run ->(env) {{ send(env['PATH_INFO'][1..]); [200, {{}}, ['ok']] }}
"""
FILES = {"app.py": PYTHON, "config.ru": RUBY}


def of_class(server, name, field):
    rows = column(report("--all", server.url()).get("by_class") or [], field)
    return sum(figure for each, figure in rows.items() if each.split(".")[-1] == name)


def check_classes(server):
    for path in ["/app/keep", "/app/waste"] * 5:
        server.get(path)
        server.settle()  # or a queue that fills would thin the samples
    wait_for(lambda: of_class(server, "Cart", "retained_count") > 85000, "the carts")
    assert of_class(server, "Cart", "retained_count") < 115000
    wait_for(lambda: of_class(server, "Scrap", "allocated_count") > 85000, "the scraps")
    assert of_class(server, "Scrap", "allocated_count") < 115000
    assert of_class(server, "Scrap", "retained_count") < 1000
