"""Code that is only on the stack is not blamed: middleware, and an application under its plugin."""

import json

import pytest

from support import MB, agents

DJANGO = {"app.py": """import django.conf
django.conf.settings.configure(
    ROOT_URLCONF=__name__, ALLOWED_HOSTS=['*'], SECRET_KEY='x', MIDDLEWARE=['timing.Timing'],
    TEMPLATES=[{'BACKEND': 'django.template.backends.django.DjangoTemplates', 'DIRS': ['.']}])
from django.core.wsgi import get_wsgi_application
from django.urls import path
from django.views.generic import TemplateView
urlpatterns = [path('<name>/', TemplateView.as_view(template_name='small.html')),
               path('table', TemplateView.as_view(template_name='table.html'))]
application = get_wsgi_application()
""", "timing.py": """class Timing:
    def __init__(self, get_response):
        self.get_response = get_response

    def __call__(self, request):
        response = self.get_response(request)
        if request.path == '/own/':
            len(bytearray(b'x') * 60000000)
        return response
""", "small.html": "ok",
          "table.html": '{% for _ in ""|ljust:400 %}{{ ""|ljust:50000 }}{% endfor %}'}

RAILS = {"config.ru": """require 'action_controller/railtie'
require './timing'
require './plugins/export/exports_controller'
class Shop < Rails::Application
  config.eager_load = false
  config.secret_key_base = 'x' * 64
  config.logger = Logger.new(nil)
  config.middleware.use Timing
end
class Store
  def self.rows = Array.new(15_000) { 'x' * 4000 }
end
class PagesController < ActionController::Base
  def create = head(:ok)
end
Shop.initialize!
Shop.routes.draw do
  post 'pages', to: 'pages#create'
  get 'export', to: 'exports#show'
end
run Rails.application
""", "timing.rb": """class Timing
  def initialize(app) = @app = app
  def measure = yield
  def call(env) = measure { @app.call(env) }
end
""", "plugins/export/exports_controller.rb": """class ExportsController < ActionController::Base
  def show = render(plain: Store.rows.size)
end
"""}

WIKI = {"index.php": "<?php require 'includes/Database.php'; require 'extensions/Stats/Stats.php';",
        "includes/Database.php": """<?php function query($count) {
            for ($rows = []; $count--;) $rows[] = str_repeat('x', 2000 + $count % 2);
            return $rows;
        }""",
        "extensions/Stats/Stats.php": "<?php\necho count(query((int) $_GET['rows']));"}


def first_culprit(server, path, route, **options):
    server.get(path, **options)
    server.settle()
    now = server.snapshot_when(lambda now: now.route(route)["culprits"], f"a culprit of {route}")
    return now.route(route)["culprits"][0]


def test_djangos_middleware_is_blamed_only_for_its_own_memory(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, DJANGO)
    agents.gunicorn(daemon, server)
    culprit = first_culprit(server, "/app/table", "/table")
    assert culprit["package"] == "django"
    assert any("timing.py:6" in call["location"] for call in culprit["stack"])
    assert first_culprit(server, "/app/own/", "/<name>/")["location"].endswith("timing.py:8")


def test_rails_middleware_is_passed_over_and_a_plugin_outranks_its_host(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, RAILS)
    agents.puma(daemon, server)
    culprit = first_culprit(server, "/app/export", "exports#show")
    assert culprit["location"].endswith("exports_controller.rb:2")
    assert "in the plugin export" in server.snapshot()["server"]["summary"]
    culprit = first_culprit(server, "/app/pages", "pages#create", method="POST",
                            body=json.dumps({"rows": ["x" * 4000] * 4000}),
                            headers={"Content-Type": "application/json"})
    assert culprit["package"] in ("activesupport", "actionpack", "json", "rack")
    assert any("timing.rb" in call["location"] for call in culprit["stack"])


@pytest.fixture
def wiki(httpd, daemon):
    server = agents.front(httpd, agents.FASTCGI, WIKI)
    agents.php_fpm(daemon, server)
    return server


def test_an_extension_is_blamed_for_its_query_at_nearly_its_full_size_the_first_time(wiki):
    culprit = first_culprit(wiki, "/index.php?rows=16000", "/index.php")
    assert culprit["location"].endswith("Stats.php:2")
    assert (culprit["package"], culprit["package_kind"]) == ("Stats", "extension")
    assert 23 * MB < culprit["bytes"] < 36 * MB  # of 33 MB; the samples' deviation is 1.8 MB


def test_a_spike_that_was_seen_in_part_does_not_claim_the_whole_peak(httpd, daemon):
    source = """def application(environ, start):
    rows = [bytearray(4000) for _ in range(int(environ['QUERY_STRING']))]
    start('200 OK', [])
    return [b'ok']"""
    server = agents.front(httpd, agents.PROXY, {"app.py": source}, "MemTrackGreedy 20M")
    agents.gunicorn(daemon, server)
    server.load(["/app/usual?4000"], each=8)
    culprit = first_culprit(server, "/app/large?9000", "/app/large")
    peak = server.snapshot().route("/app/large")["peak_bytes_max"]
    assert culprit["percent"] == pytest.approx(100 * culprit["bytes"] / peak, abs=1)
    assert 30 < culprit["percent"] < 75
