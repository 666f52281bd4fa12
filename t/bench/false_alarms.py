"""What the growth rule says of real applications that do not leak, and of a small planted leak.

Run: python3 t/bench/false_alarms.py [WORKLOAD...]

The status page is read after every round, so that a verdict that came and went is counted."""

import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.httpd import Httpd  # noqa: E402
from support.process import output, scratch_folder  # noqa: E402
from workloads import Workload, all_workloads  # noqa: E402

ROUNDS = 20
DJANGO = """
from django.conf import settings
settings.configure(
    SECRET_KEY="none", ALLOWED_HOSTS=["*"], ROOT_URLCONF=__name__, STATIC_URL="/static/",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    INSTALLED_APPS=[f"django.contrib.{name}" for name in
                    ("admin", "auth", "contenttypes", "sessions", "messages")],
    MIDDLEWARE=["django.contrib.sessions.middleware.SessionMiddleware",
                "django.middleware.csrf.CsrfViewMiddleware",
                "django.contrib.auth.middleware.AuthenticationMiddleware",
                "django.contrib.messages.middleware.MessageMiddleware"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True,
                "OPTIONS": {"context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth"]}}])
from django.core.wsgi import get_wsgi_application
application = get_wsgi_application()
from django.contrib import admin
from django.http import JsonResponse
from django.urls import path
SEEN = []
def planted(request):
    SEEN.append(bytes(167))
    return JsonResponse({})
urlpatterns = [path("admin/", admin.site.urls), path("planted", planted),
               path("api", lambda request: JsonResponse({"rows": list(range(100))}))]
"""


def workloads():
    known = all_workloads()
    static = ("/hello.txt", "/missing", "/habit/leak?bytes=20")
    wiki = [f"/wiki/doku.php?id=start&do={action}" for action in ("show", "edit", "index")]
    django = Workload("Django's admin under mod_wsgi",
                      ("/app/admin/login/", "/app/admin/", "/app/api", "/app/planted"), 1600,
                      server={"modules": ["wsgi"], "files": {"site.wsgi": DJANGO},
                              "conf": "WSGIScriptAlias /app @ROOT@/www/site.wsgi"})
    return {"static": Workload("static", static, 3000),
            "tls": replace(known["tls"], urls=static, requests=3000),
            "wiki": replace(known["wiki"], urls=wiki, requests=90),
            "django": django}


def alarms(workload):
    """{route: the requests that it had had when it was first growing}, and the last snapshot."""
    first = {}
    options = {**workload.server}
    # The status page stays on plain HTTP, beside a workload that has TLS.
    address = "127.0.0.2" if workload.scheme == "https" else "127.0.0.1"
    if workload.scheme == "https":
        options["conf"] = (f"Listen {address}:@PORT@\n<VirtualHost {address}:@PORT@>\n"
                           f"ServerName localhost\n{options['conf']}\n</VirtualHost>")
    with scratch_folder() as root:
        server = Httpd(root, **options)
        if workload.prepare:
            workload.prepare(server)
        server.start()
        try:
            urls = [f"{workload.scheme}://{address}:{server.port}{url}" for url in workload.urls]
            for number in range(1, ROUNDS + 1):
                output("h2load", "-n", workload.requests, *workload.h2load, *urls)
                now = server.snapshot(requests=number * workload.requests)
                for name in now.growing():
                    first.setdefault(name, now.route(name)["requests"])
        finally:
            server.stop()
    return first, now


def main():
    for name, workload in workloads().items():
        if name in sys.argv[1:] or len(sys.argv) == 1:
            first, now = alarms(workload)
            print(f"{name}: {now['server']['summary']}")
            for row in now["routes"]:
                print(f"  {row['route']}: {row['requests']} requests, {row['verdict']}, "
                      f"judged {row['judged']}, suspected {row['suspected']}, "
                      f"keeps {row['kept_bytes']}, {row['growth_bytes_per_request']} per request, "
                      f"first growing at {first.get(row['route'])}", flush=True)


if __name__ == "__main__":
    main()
