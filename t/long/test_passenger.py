"""Passenger has no agent: its routes are external, and its workers are found in /proc."""

from support import MB

CONF = """
    PassengerRoot /usr/lib/ruby/vendor_ruby/phusion_passenger/locations.ini
    PassengerDefaultRuby /usr/bin/ruby
    PassengerDisableSecurityUpdateCheck on
    PassengerDisableAnonymousTelemetry on
    PassengerInstanceRegistryDir @ROOT@/var
    PassengerMaxPoolSize 1
    Alias /shop @ROOT@/www/shop/public
    <Location /shop>
        PassengerBaseURI /shop
        PassengerAppRoot @ROOT@/www/shop
    </Location>"""
FILES = {"shop/public/logo.txt": "logo", "shop/config.ru": """
    KEPT = []
    run ->(_env) { KEPT << 'x' * 5_000_000 and [200, {}, [Process.pid.to_s]] }"""}


def test_a_growing_worker_is_listed_and_its_route_is_not_cleared(httpd):
    server = httpd("event", CONF, ["passenger"], FILES, allow=[r"^(?!\[\w{3} )"])  # its own lines
    server.get("/shop/logo.txt")
    for _ in range(20):
        pid = int(server.get("/shop/orders").text)
    server.settle()
    now = server.snapshot_when(lambda now: now["backends"], "the backend")
    assert (now.route("/shop/orders")["verdict"], now.route("/shop/*.txt")["verdict"]) == (
        "external", "ok")
    backend, = now["backends"]
    worker, = backend["workers"]
    assert (backend["kind"], worker["pid"]) == ("passenger", pid)
    assert worker["anon_bytes"] > 100 * MB
