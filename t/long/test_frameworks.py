"""Debian's WordPress, Django and Rails, each with a fault planted in a site of its own making."""

import pytest

from support import MB, agents, wordpress
from support.process import output

PLUGIN = """<?php
/* Plugin Name: Reports */
function reports_export() {
    global $wpdb;
    $rows = $wpdb->get_results("SELECT seq, REPEAT('x', 900) AS text FROM seq_1_to_40000"); // SPIKE
    wp_send_json(count($rows));
}
add_action('wp_ajax_nopriv_reports_export', 'reports_export');
add_action('wp_ajax_nopriv_reports_ping', fn () => wp_send_json('pong'));
add_action('admin_post_nopriv_reports_save', fn () => print('saved'));
add_action('wp_ajax_nopriv_reports_hoard', function () {
    add_option('reports_cache', str_repeat('x', 3000000));
    add_option('session_9f8e7d6c5b4a39281706f5e4d3c2b1a0', str_repeat('x', 1000000));
});
"""
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
AJAX = "/blog/wp-admin/admin-ajax.php"
VIEWS = """import json
from django.http import HttpResponse
SEEN = []


def track(request, visitor):
    SEEN.append(json.dumps({'visitor': visitor, 'notes': 'x' * 8000}))  # LEAK
    return HttpResponse('ok')


def report(request, year):
    rows = [bytearray(1000) for _ in range(80000)]  # SPIKE
    return HttpResponse(len(rows))
"""
URLS = """from . import views
urlpatterns += [path('track/<slug:visitor>', views.track), path('report/<int:year>', views.report)]
"""
CONTROLLER = """class OrdersController < ApplicationController
  SEEN = []
  def show
    SEEN << { id: params[:id], notes: 'x' * 8000 }.to_json # LEAK
    render plain: 'ok'
  end

  def index
    rows = Array.new(80_000) { 'x' * 1000 } # SPIKE
    render plain: rows.size
  end

  def new = render(plain: 'ok')
end
"""


@pytest.fixture(scope="module", params=["php-fpm", "mod_php"])
def blog(request, shared_httpd, shared_daemon):
    if request.param == "php-fpm":
        server = agents.front(shared_httpd, agents.FASTCGI, {}, wordpress.CONF)
        agents.php_fpm(shared_daemon, server)
    else:
        server = shared_httpd("prefork", wordpress.CONF, ["php"])
    wordpress.install(shared_daemon, server, PLUGIN)
    return server


def test_wordpress_blames_the_plugin_and_not_its_database_class(blog):
    blog.get(AJAX, method="POST", headers=FORM, body="action=reports_export&password=secret")
    row = agents.wait_for_culprit(blog, f"{AJAX}?action=reports_export",
                                  f"reports.php:{agents.line_of(PLUGIN, 'SPIKE')}")
    assert row["verdict"] == "spike" and row["peak_bytes_max"] > 64 * MB
    assert row["culprits"][0]["package"] == "reports"
    assert "reports.php:5" in blog.snapshot()["server"]["summary"]


@pytest.mark.parametrize("path, status, route", [
    (f"{AJAX}?action=reports_ping&nonce=secret", 200, f"{AJAX}?action=reports_ping"),
    (f"{AJAX}?action=secret", 400, AJAX),
    ("/blog/wp-admin/admin-post.php?action=reports_save", 200,
     "/blog/wp-admin/admin-post.php?action=reports_save"),
    ("/blog/wp-json/wp/v2/posts/1", 200, "/blog/wp-json/wp/v2/posts/{id}"),
    ("/blog/?rest_route=/wp/v2/posts/1/revisions/", 401,
     "/blog/wp-json/wp/v2/posts/{parent}/revisions"),
    ("/blog/wp-json/wp/v2/users/me", 401, "/blog/wp-json/wp/v2/users/me"),
    ("/blog/wp-json/nothing/v1", 404, "(not found)"),
    ("/blog/wp-cron.php?doing_wp_cron=secret", 200, "/blog/wp-cron.php?doing_wp_cron"),
    ("/blog/?s=secret", 200, "/blog/?s={search}"),
    ("/blog/hello-world/", 200, "/blog/{post}"),
    ("/blog/hello-world/feed/", 200, "/blog/{post}/feed"),
    ("/blog/category/uncategorized/", 200, "/blog/{category}"),
    ("/blog/author/admin/", 200, "/blog/{author}"),
    ("/blog/no-such-post/", 404, "(not found)"),
    ("/blog/sample-page/", 200, "/blog/sample-page/")])
def test_wordpress_names_its_routes(blog, path, status, route):
    blog.get(path, expect=status)
    now = blog.snapshot()
    assert route in now.names() and "secret" not in str(now)


def test_wordpress_names_its_largest_autoloaded_option(blog):
    def finding():
        blog.load(["/blog/sample-page/"], each=5)
        return [found for found in blog.snapshot()["findings"] if found["kind"] == "autoload"]
    assert not finding()
    blog.get(f"{AJAX}?action=reports_hoard")
    found, = finding()
    assert "the largest is reports_cache, with 2.86 MiB" in found["text"]
    assert "{token} (977 KiB)" in found["evidence"] and "9f8e7d" not in str(blog.snapshot())


def test_django_in_daemon_mode(httpd):
    server = httpd("event", """WSGIRestrictEmbedded On
        WSGIDaemonProcess shop processes=2 threads=4 python-path=@ROOT@/www
        WSGIScriptAlias /shop @ROOT@/www/shop/wsgi.py process-group=shop""", ["wsgi"], start=False)
    www = server.root / "www"
    output("django-admin", "startproject", "shop", www)
    server.write("shop/views.py", VIEWS)
    server.write("shop/urls.py", (www / "shop/urls.py").read_text() + URLS)
    server.start()
    server.get("/shop/report/2024")
    agents.wait_for_culprit(server, "/shop/report/<int:year>",
                            f"views.py:{agents.line_of(VIEWS, 'SPIKE')}")
    paths = ["/shop/track/ann", "/shop/track/bob", "/shop/admin/login/"]
    agents.wait_for_culprit(server, "/shop/track/<slug:visitor>",
                            f"views.py:{agents.line_of(VIEWS, 'LEAK')}",
                            lambda: server.load(paths, each=200, clients=4))
    assert server.snapshot().growing() == ["/shop/track/<slug:visitor>"]


def test_rails_on_puma(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, {})
    www = server.root / "www"
    output("ruby", "-e", "require 'rails/cli'", "new", www, "--minimal", "--skip-bundle",
           "--skip-active-record", "--skip-sprockets", "--skip-git", "--skip-test", "--force")
    server.write("Gemfile", "gem 'railties'\ngem 'actionpack'\ngem 'actionview'\ngem 'puma'\n"
                            "gem 'activemodel'\n")
    server.write("config/routes.rb", "Rails.application.routes.draw { resources :orders }\n")
    server.write("app/controllers/orders_controller.rb", CONTROLLER)
    agents.puma(daemon, server, "--workers", 2, "--preload", program=["bundle", "exec", "puma"],
                env={"SECRET_KEY_BASE": "x"})
    agents.wait_for_workers(server, 2)
    server.get("/app/orders")
    agents.wait_for_culprit(server, "orders#index",
                            f"orders_controller.rb:{agents.line_of(CONTROLLER, 'SPIKE')}")
    paths = ["/app/orders/ann", "/app/orders/bob", "/app/orders/new"]
    agents.wait_for_culprit(server, "orders#show",
                            f"orders_controller.rb:{agents.line_of(CONTROLLER, 'LEAK')}",
                            lambda: server.load(paths, each=400, clients=4))
    assert server.snapshot().growing() == ["orders#show"]
