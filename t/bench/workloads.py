"""What cost.py measures: each workload is a server, a load, and the thing whose cost is asked."""

import random
import sys
import sysconfig
from dataclasses import dataclass, field, replace
from pathlib import Path

import hyperkitty
from support import agents, paths, redmine, servers
from support.process import output

LUA_SCRIPT = """function handle(r)
                    local rows = {}
                    for n = 1, 5000 do rows[n] = {tostring(n)} end
                    r:puts("ok")
                    return apache2.OK
                end"""
LEAKING_LUA_SCRIPT = "kept = kept or {}\n" + LUA_SCRIPT.replace(
    "r:puts", 'kept[#kept + 1] = ("x"):rep(30000) r:puts')
PYTHON_CONF = "WSGIScriptAlias /work @ROOT@/www/work.py application-group=%{GLOBAL}"
PYTHON_SCRIPT = """def application(environ, start_response):
    rows = [{'id': n, 'name': str(n)} for n in range(5000)]
    start_response('200 OK', [])
    return [b'%d' % len(rows)]
"""
MEMRAY = paths.BUILD / "memray-env"
PYTHON_VERSION = "{}.{}".format(*sys.version_info)
UNDER_MEMRAY = f"""import sys
sys.path.append('{MEMRAY}/lib/python{PYTHON_VERSION}/site-packages')
import memray
tracker = memray.Tracker(destination=memray.FileDestination('/dev/null', True, False))
tracker.__enter__()
"""
UNDER_EXCIMER = """$profiler = new ExcimerProfiler;
                   $profiler->setEventType(EXCIMER_CPU);
                   $profiler->setPeriod(0.01);
                   $profiler->start();"""
WIKI_CONF = """Alias /wiki /usr/share/dokuwiki
               php_admin_value auto_prepend_file @ROOT@/www/own_wiki.php
               php_admin_value session.save_path @ROOT@/var
               php_admin_flag allow_url_fopen off"""
WIKI_FILES = {
    "own_wiki.php": "<?php define('DOKU_CONF', '@ROOT@/www/conf/');",
    "conf/local.php": """<?php $conf['savedir'] = '@ROOT@/var';
                         $conf['useacl'] = $conf['updatecheck'] = $conf['dnslookups'] = 0;"""}
DJANGO = """import django.conf
django.conf.settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=['*'], SECRET_KEY='x')
from django import core, http, template, urls
import django.core.wsgi
application = core.wsgi.get_wsgi_application()
PAGE = template.Engine().from_string('{% for row in rows %}<li>{{ row }}</li>{% endfor %}')
urlpatterns = [urls.path('orders/<int:pk>', lambda request, pk: http.HttpResponse(
    PAGE.render(template.Context({'rows': [f'item {n}' for n in range(50)]}))))]
"""
RAILS = """require 'action_controller'
require 'active_support/json'
class OrdersController < ActionController::Base
  def show = render(json: Array.new(50) { |n| { id: n, name: "item #{n}" } })
end
run(ActionDispatch::Routing::RouteSet.new.tap { |routes| routes.draw { resources :orders } })
"""
UNDER_OBJECT_SPACE = "require 'objspace'\nObjectSpace.trace_object_allocations_start\n"
FASTAPI = """import fastapi
application = fastapi.FastAPI()
@application.get('/orders/{pk}')
async def order(pk: int):
    return [{'id': n, 'name': f'item {n}'} for n in range(50)]
"""
REDMINE_LEAK = """Redmine::Plugin.register(:extra) { name 'History' }
class History < Redmine::Hook::ViewListener
  SHOWN = []
  def view_issues_show_description_bottom(context) = SHOWN.push(context[:issue]) && nil
end
"""
PROFILED = {"conf": "MemTrackProfile On"}
WIKI_FOLDERS = ("attic", "cache", "index", "locks", "log", "media", "media_attic", "media_meta",
                "meta", "pages", "tmp")
# Under this many names in a folder, each keeps a row of its own.
NAMES_PER_FOLDER = 25
LIVE_BLOCK_BYTES = 100_000
ONE_CLIENT = ("--h1", "-c", 1)
WARM_UP_REQUESTS = 1500
SITE_REQUESTS, SITE_ROUNDS = 2000, 20


@dataclass(frozen=True)
class Workload:
    meaning: str
    urls: tuple = ("/hello.txt",)
    requests: int = 4000  # in each round, which goes on through `urls` where the last one stopped
    rounds: int = 5
    pairs: int = 5  # A process's luck with its memory layout is worth a percent or two.
    counts_start: bool = False  # or else a round comes first that does not count
    verdict: str = ""  # that the server must have reached, to show that the row is what it says
    h2load: tuple = ("--h1", "-c", 4)
    scheme: str = "http"
    server: dict = field(default_factory=dict)  # Httpd's arguments, for both servers
    subject: dict = field(default_factory=dict)  # and for the one whose cost is asked
    prepare: callable = None  # before the start
    backend: callable = None  # (daemon, server, has_agent) starts it, after httpd
    live_bytes: int = 0
    warm_up: int = 0  # requests before the rounds, in which a young interpreter is suspected
    options: tuple = ()  # httpd's own


def prepare_wiki(server):
    for name in WIKI_FOLDERS:
        (server.root / "var" / name).mkdir()
        (server.root / "var" / name).chmod(0o777)
    (server.root / "var/pages/start.txt").write_text("== Heading ==\nSome //words//.\n" * 40)


def prepare_certificate(server):
    (server.root / "var/tls.pem").write_text(output(
        "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
        "-nodes", "-keyout", "-", "-subj", "/CN=localhost"))


def install_memray(server):
    """Debian has none. conda-forge's build for the same version of Python loads into Debian's."""
    if not MEMRAY.exists():
        output("micromamba", "create", "--yes", "--prefix", MEMRAY, "--channel", "conda-forge",
               "memray", f"python={PYTHON_VERSION}", timeout=600)


def start_php_fpm(daemon, server, has_agent):
    agents.php_fpm(daemon, server, has_agent=has_agent, settings=[
        f"auto_prepend_file={server.root}/www/own_wiki.php", "allow_url_fopen=0",
        f"session.save_path={server.root}/var"])


def start_gunicorn(daemon, server, has_agent):
    agents.gunicorn(daemon, server, "--threads=4", has_agent=has_agent)


def start_puma(daemon, server, has_agent):
    agents.puma(daemon, server, "--threads", "4:4", has_agent=has_agent)


def starter(command):
    """For a command of support/servers.py."""
    def start(daemon, server, has_agent):
        words = command.replace("SOCKET", f"{server.root}/var/app.sock").split()
        agents.run(daemon, server, *words, has_agent=has_agent)
    return start


def small_backend(meaning, start, files, way=agents.PROXY):
    return Workload(meaning, ("/app/orders/7",), 300, 30, 3, h2load=ONE_CLIENT, backend=start,
                    warm_up=WARM_UP_REQUESTS, server={**way, "files": files})


def site(meaning, urls, **more):
    return Workload(meaning, urls, SITE_REQUESTS // SITE_ROUNDS, SITE_ROUNDS, pairs=1,
                    counts_start=True, h2load=ONE_CLIENT, **more)


def backend_workloads():
    gunicorn = small_backend("a Django template of 50 rows, on gunicorn", start_gunicorn,
                             {"app.py": DJANGO})
    puma = small_backend("a Rails action with 50 rows of JSON, on puma", start_puma,
                         {"config.ru": RAILS})
    # Spawned directly, a worker stays a descendant of httpd, where its time is found.
    passenger = dict(modules=["passenger"], conf=f"""{servers.PASSENGER}PassengerMaxPoolSize 1
        PassengerSpawnMethod direct{servers.mount("/app", "shop")}""")
    profiling = dict(warm_up=300, rounds=30, pairs=1)  # copies for what is retained grow rarer
    return {
        "gunicorn": gunicorn,
        "uwsgi": small_backend(
            "the same on uWSGI", starter(f"{servers.UWSGI_COMMAND} --disable-logging "
                                         "--socket SOCKET --route-run setpathinfo:/orders/7"),
            {"app.py": DJANGO}, servers.UWSGI),
        "uvicorn": small_backend(
            "a FastAPI route with 50 rows of JSON, on uvicorn",
            starter("uvicorn --no-access-log --uds SOCKET app:application"), {"app.py": FASTAPI}),
        "puma": puma,
        "passenger": replace(
            small_backend("the same on Passenger", None,
                          {"shop/config.ru": RAILS, "shop/public/logo.txt": ""}, passenger),
            prepare=servers.copy_module),
        "python-profile": replace(gunicorn, meaning="gunicorn, with MemTrackProfile On",
                                  subject=PROFILED, **profiling),
        "memray": replace(gunicorn, meaning="gunicorn, under memray instead",
                          prepare=install_memray, **profiling,
                          subject={"tracked": False, "files": {"app.py": DJANGO + UNDER_MEMRAY}}),
        "ruby-profile": replace(puma, meaning="puma, with MemTrackProfile On", subject=PROFILED,
                                **profiling),
        "objectspace": replace(
            puma, meaning="puma, under ObjectSpace's tracing instead", **profiling,
            subject={"tracked": False, "files": {"config.ru": RAILS + UNDER_OBJECT_SPACE}}),
    }


def site_workloads():
    # All of the seed is today's activity, and that one page would outweigh the others together.
    pages = [page for page in redmine.pages(2 * SITE_REQUESTS, random.Random(1))
             if page != "/activity"]
    tracker = site(f"Redmine on puma, its first {SITE_REQUESTS:,} mixed requests", pages,
                   server=redmine.FRONT, prepare=redmine.install, backend=redmine.start_puma)
    archive = site(f"HyperKitty in a mod_wsgi daemon, its first {SITE_REQUESTS:,}",
                   hyperkitty.pages(SITE_REQUESTS, random.Random(1)), server=hyperkitty.FRONT,
                   prepare=hyperkitty.install)
    later = dict(counts_start=False, warm_up=SITE_REQUESTS)
    return {
        "redmine": tracker,
        "redmine-later": replace(tracker, meaning=f"redmine, its next {SITE_REQUESTS:,}", **later),
        "redmine-leak": replace(tracker, meaning="redmine, while a leak is diagnosed",
                                prepare=lambda server: redmine.install(server, REDMINE_LEAK),
                                verdict="growing"),
        "hyperkitty": archive,
        "hyperkitty-later": replace(archive, meaning=f"hyperkitty, its next {SITE_REQUESTS:,}",
                                    **later),
        "hyperkitty-leak": replace(archive, meaning="hyperkitty, while a leak is diagnosed",
                                   prepare=lambda server: hyperkitty.install(server, leaks=True),
                                   verdict="growing"),
    }


def route_name(number):
    """The end of a path that keeps a row of its own."""
    return "/".join(f"n{number // NAMES_PER_FOLDER ** place % NAMES_PER_FOLDER}x"
                    for place in (2, 1, 0))


def routes(count):
    return Workload(f"a small handler, over {count:,} routes",
                    tuple(f"/habit/ok/{route_name(number)}" for number in range(count)), 10000,
                    h2load=ONE_CLIENT, subject={"conf": "MemTrackMaxRoutes 10000"})


def preloaded(folder, pattern, **settings):
    return {"LD_PRELOAD": str(paths.only(folder, pattern)), **settings}


def all_workloads():
    lua = Workload("a Lua script that builds 5,000 tables", ("/work.lua",), 80,
                   h2load=ONE_CLIENT,
                   server={"modules": ["lua"], "files": {"work.lua": LUA_SCRIPT}})
    wiki = Workload("DokuWiki under mod_php", ("/wiki/doku.php?id=start",), 120,
                    h2load=ONE_CLIENT, prepare=prepare_wiki,
                    server={"mpm": "prefork", "modules": ["php"], "conf": WIKI_CONF,
                            "files": WIKI_FILES})
    python = Workload("a Python script that builds 5,000 dicts, in mod_wsgi", ("/work",), 150,
                      h2load=ONE_CLIENT, warm_up=WARM_UP_REQUESTS,
                      server={"mpm": "prefork", "modules": ["wsgi"], "conf": PYTHON_CONF,
                              "files": {"work.py": PYTHON_SCRIPT}})
    libraries = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))
    jemalloc = preloaded(libraries, "libjemalloc.so.2")
    heaptrack = preloaded("/usr/lib/heaptrack", "libheaptrack_preload.so",
                          DUMP_HEAPTRACK_OUTPUT="/dev/null")
    return {
        "control": Workload("static, with the module in neither server",
                            subject={"tracked": False}),
        "static": Workload("a 6-byte file"),
        "lua": lua,
        "suspect": replace(lua, meaning="lua, leaking 30 kB with each request", requests=150,
                           server={"mpm": "prefork", "modules": ["lua"], "conf": "LuaScope thread",
                                   "files": {"work.lua": LEAKING_LUA_SCRIPT}}),
        "python": python,
        "young-python": replace(python, meaning="python, from its start", warm_up=0,
                                counts_start=True),
        "wiki": wiki,
        "cpu-profile": replace(wiki, meaning="wiki, with MemTrackProfileCpu On",
                               subject={"conf": "MemTrackProfileCpu On"}),
        "excimer": replace(wiki, meaning="wiki, under Excimer at 100 Hz instead", subject={
            "tracked": False,
            "files": {**WIKI_FILES, "own_wiki.php": WIKI_FILES["own_wiki.php"] + UNDER_EXCIMER}}),
        "fpm": Workload("DokuWiki under php-fpm", ("/wiki/doku.php?id=start",), 120,
                        h2load=ONE_CLIENT, prepare=prepare_wiki, backend=start_php_fpm,
                        server={**agents.FASTCGI, "files": WIKI_FILES,
                                "conf": WIKI_CONF.partition("\n")[0] + agents.FASTCGI["conf"]}),
        **backend_workloads(),
        **site_workloads(),
        "no-keep-alive": Workload("static, with KeepAlive Off", requests=2000,
                                  server={"conf": "KeepAlive Off"}),
        "tls": Workload("static, over TLS", scheme="https", prepare=prepare_certificate,
                        server={"modules": ["ssl"],
                                "conf": "SSLEngine On\nSSLCertificateFile var/tls.pem"}),
        "http2": Workload("static, over HTTP/2", h2load=("-c", 4, "-m", 4),
                          server={"modules": ["http2"]}),
        "64-threads": Workload("static, from 64 clients to 64 threads", requests=6400,
                               h2load=("--h1", "-c", 64),
                               server={"mpm": "worker",
                                       "conf": "ThreadsPerChild 64\nMaxRequestWorkers 64"}),
        "10-routes": routes(10),
        "10000-routes": routes(10000),
        "1MB-live": replace(lua, meaning="lua, beside 1 MB of live heap", live_bytes=10**6),
        "2GB-live": replace(lua, meaning="lua, beside 2 GB, which fills the ledger",
                            live_bytes=2 * 10**9),
        "trace": Workload("static, with MemTrackTrace On", subject={"conf": "MemTrackTrace On"}),
        "no-intercept": Workload("static, with MemTrackIntercept Off",
                                 subject={"conf": "MemTrackIntercept Off"}),
        "profile": replace(lua, meaning="lua, with MemTrackProfile On", subject=PROFILED),
        "heaptrack": replace(lua, meaning="lua in one process, under heaptrack instead",
                             options=("-X",), subject={"tracked": False, "env": heaptrack}),
        "jemalloc": replace(lua, meaning="lua on jemalloc, with its profiler instead",
                            server={**lua.server, "env": jemalloc},
                            subject={"tracked": False,
                                     "env": {**jemalloc, "MALLOC_CONF": "prof:true"}}),
    }
