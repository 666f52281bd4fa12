"""With an agent, each template of Rails or Django is a span of the trace and of the panel."""

import re

import pytest

from support import MB, agents

TRACED = "<Location /app/traced>\nMemTrackPanel On\n</Location>\n"
MANY = 120  # more than one header has room for
DJANGO = f"""import gc, os
from django.conf import settings
PARTS = {{f'part{{i}}.html': '' for i in range({MANY})}}
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=['*'], SECRET_KEY='x', TEMPLATES=[{{
    'BACKEND': 'django.template.backends.django.DjangoTemplates',
    'OPTIONS': {{'loaders': [('django.template.loaders.locmem.Loader', {{
        'page.html': '<html>{{% for i in "abc" %}}{{% include "row.html" %}}{{% endfor %}}'
                     '{{% for part in parts %}}{{% include part %}}{{% endfor %}}</html>',
        'row.html': '{{{{ work }}}}', **PARTS}})]}}}}])
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.shortcuts import render
from django.urls import path
def work():
    gc.collect()
    return len([object() for _ in range(50000)]) + len(bytearray(2000000))
def view(request, name):
    return render(request, 'page.html', {{'work': work, 'parts': list(PARTS)}})
async def async_view(request, name):
    return view(request, name)
urlpatterns = [path('<name>', async_view if 'IS_ASYNC' in os.environ else view)]
application, asgi = get_wsgi_application(), get_asgi_application()
"""
RAILS = {"config.ru": """require 'action_controller'
require 'action_view'
class PagesController < ActionController::Base
  prepend_view_path '.'
  def show = render(template: 'page')
end
use Rack::ContentLength # so that the headers and the body's end reach httpd together
run PagesController.action(:show)
""", "page.html.erb": f"""<html><%= render partial: '/row', collection: [1, 2, 3] %>
<% {MANY}.times do |i| %><%= render "/part#{{i}}" %><% end %></html>""",
         "_row.html.erb": "<% GC.start; 50_000.times { Object.new }; 'x' * 2_000_000 %>",
         **{f"_part{i}.html.erb": "" for i in range(MANY)}}
DAEMON = """WSGIRestrictEmbedded On
    WSGIDaemonProcess app threads=2
    WSGIScriptAlias /app @ROOT@/www/app.py process-group=app
    """


def start(kind, httpd, daemon):
    options = dict(allow=["MemTrackPanel is on"])
    if kind == "mod_wsgi":
        return httpd("event", DAEMON + TRACED, ["wsgi"], {"app.py": DJANGO}, **options)
    server = agents.front(httpd, agents.PROXY, {"app.py": DJANGO, **RAILS}, TRACED, **options)
    if kind.startswith("uvicorn"):  # Django runs a plain view on a thread, away from the loop
        agents.run(daemon, server, "uvicorn", "--uds", server.root / "var/app.sock", "app:asgi",
                   env={"IS_ASYNC": "1"} if "async" in kind else None)
    else:
        getattr(agents, kind)(daemon, server)
    return server


def below(parent, word):
    return [span for span in parent["spans"] if word in span["name"]]


@pytest.mark.parametrize("kind", ["mod_wsgi", "gunicorn", "uvicorn", "uvicorn async", "puma"])
def test_each_template_has_its_bytes_objects_and_collections(httpd, daemon, kind):
    server = start(kind, httpd, daemon)
    plain, traced = server.get("/app/plain"), server.get("/app/traced")
    assert "memtrack" not in f"{plain.headers}{traced.headers}{plain.text}".lower()
    assert "row" in traced.text and "<span>GC time</span>" in traced.text
    assert re.search(r"<summary>mod_memtrack <b>[\d.]+\sMiB", traced.text)  # httpd's own is KiB

    trace, = server.snapshot_when(lambda now: now["traces"], "the trace")["traces"]
    page, = below(below(trace, "handler")[-1], "page")
    row, = below(page, "row")
    assert row["count"] == 3 and row["gc_runs"] >= 3 and row["gc_micros"] > 0
    assert 150000 <= row["objects"] < 320000  # Python's range makes numbers too
    assert 8 * MB < row["heap_bytes"] < 40 * MB
    assert page["objects"] > row["objects"] and page["self"]["objects"] < 100000
    parts = below(page, "part")
    assert len(parts) == MANY and max(part["objects"] for part in parts) < 1000
    assert "memtrack" not in str(server.get("/app/plain").headers).lower()
