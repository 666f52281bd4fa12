"""Each application server that has an adapter, behind a private httpd that maps /app to it.

SERVERS has a function for each, which takes the fixtures `httpd` and `daemon`, the application's
text and more directives. It returns the Httpd, with the server's own process as `master`.
"""

import shutil

from . import agents, paths

UWSGI = dict(modules=["proxy", "proxy_uwsgi"],
             conf="ProxyPass /app/ unix:@ROOT@/var/app.sock|uwsgi://localhost/\n")
PASSENGER = """
    PassengerRoot /usr/lib/ruby/vendor_ruby/phusion_passenger/locations.ini
    PassengerDefaultRuby /usr/bin/ruby
    PassengerPython /usr/bin/python3
    PassengerDefaultUser www-data
    PassengerDisableSecurityUpdateCheck on
    PassengerDisableAnonymousTelemetry on
    PassengerInstanceRegistryDir @ROOT@/var
    """
PASSENGER_LINES = r"^(?!\[\w{3} )"  # its own in the error log


def mount(path, folder):
    return f"""
        Alias {path} @ROOT@/www/{folder}/public
        <Location {path}>
            PassengerBaseURI {path}
            PassengerAppRoot @ROOT@/www/{folder}
        </Location>
        """


def copy_module(server):
    """With its agents, to lib/, since an application's user may be unable to reach the build."""
    shutil.copytree(paths.MODULE.parent / "agent", server.root / "lib/agent")
    module = shutil.copy(paths.MODULE, server.root / "lib")
    main = server.root / "httpd.conf"
    main.write_text(main.read_text().replace(str(paths.MODULE), module))


def passenger(httpd, files, conf="", allow=(), start=True, **options):
    """`files` are those of the application in the folder "shop"."""
    files = {f"shop/{name}": text for name, text in {"public/logo.txt": "logo", **files}.items()}
    conf = f"{PASSENGER}PassengerMaxPoolSize 1\n{mount('/app', 'shop')}{conf}"
    server = httpd("event", conf, ["passenger"], files, allow=[PASSENGER_LINES, *allow],
                   start=False, **options)
    copy_module(server)
    return server.start() if start else server


def passenger_ruby(httpd, daemon, source, conf="", **options):
    return passenger(httpd, {"config.ru": source}, conf, **options)


def passenger_python(httpd, daemon, source, conf="", **options):
    files = {"app.py": source, "passenger_wsgi.py": "from app import application"}
    return passenger(httpd, files, conf, **options)


def under_run(file, command, way=agents.PROXY):
    """In `command`, SOCKET stands for the path at which httpd expects the server."""
    def start(httpd, daemon, source, conf="", **options):
        server = agents.front(httpd, way, {file: source}, conf, **options)
        words = command.replace("SOCKET", f"{server.root}/var/app.sock").split()
        server.master = agents.run(daemon, server, *words)
        return server
    return start


UWSGI_COMMAND = "uwsgi --plugin python3 --master --die-on-term --chmod-socket=666 --module app"
GUNICORN_COMMAND = "gunicorn --bind=unix:SOCKET app"
SERVERS = {
    "passenger ruby": passenger_ruby,
    "passenger python": passenger_python,
    "uwsgi": under_run("app.py", f"{UWSGI_COMMAND} --threads 2 --socket SOCKET", UWSGI),
    "uwsgi http": under_run("app.py", f"{UWSGI_COMMAND} --lazy-apps --http-socket SOCKET"),
    "unicorn": under_run("config.ru", "unicorn --env production --listen SOCKET"),
    "puma": under_run("config.ru", "puma --environment production --bind unix://SOCKET"),
    "uvicorn": under_run("app.py", "uvicorn --loop asyncio --uds SOCKET app:application"),
    "uvloop": under_run("app.py", "uvicorn --loop uvloop --uds SOCKET app:application"),
    "gunicorn": under_run("app.py", GUNICORN_COMMAND),
    "gunicorn uvicorn": under_run("app.py", f"{GUNICORN_COMMAND} -k uvicorn.workers.UvicornWorker"),
    "gunicorn gevent": under_run("app.py", f"{GUNICORN_COMMAND} -k gevent"),
}
