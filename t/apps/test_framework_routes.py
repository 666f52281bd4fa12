"""A request is named by the pattern that its framework matched."""

import pytest

from support.mod_wsgi import MODES
from support.servers import SERVERS

FLASK = """import flask
application, shop = flask.Flask(__name__), flask.Blueprint('shop', __name__, url_prefix='/shop')
application.route('/items/<name>', endpoint='item')(lambda name: name)
shop.route('/<name>/cart', endpoint='cart')(lambda name: name)
application.register_blueprint(shop)
"""
STARLETTE = """from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount, Route
def show(request): return Response()
application = Starlette(routes=[Route('/items/{name}', show),
                                Mount('/shop/{name}', routes=[Route('/cart', show)])])
"""
FASTAPI = """import fastapi
application, shop = fastapi.FastAPI(), fastapi.APIRouter(prefix='/shop')
application.get('/items/{name}')(lambda name: name)
shop.get('/{name}/cart')(lambda name: name)
application.include_router(shop)
"""
SINATRA = """require 'sinatra/base'
map('/shop') { run Sinatra.new { get('/:name/cart') { 'ok' } } }
run Sinatra.new { get('/items/:name') { 'ok' } }
"""
GRAPE = """require 'grape'
class Api < Grape::API
  get('items/:name') { 'ok' }
  namespace('shop/:name') { get('cart') { 'ok' } }
end
run Api
"""


@pytest.mark.parametrize("name, source, parameter", [
    ("uwsgi http", FLASK, "<name>"), ("uvicorn", STARLETTE, "{name}"),
    ("gunicorn uvicorn", FASTAPI, "{name}"), ("unicorn", SINATRA, ":name"),
    ("puma", GRAPE, ":name"), ("mod_wsgi", FLASK, "<name>"), ("mod_wsgi embedded", FLASK, "<name>"),
], ids=["flask", "starlette", "fastapi", "sinatra", "grape", "flask daemon", "flask embedded"])
def test_a_route_has_its_pattern(httpd, daemon, name, source, parameter):
    server = (SERVERS | MODES)[name](httpd, daemon, source)
    for value in "hat", "coat":
        server.get(f"/app/items/{value}")
        server.get(f"/app/shop/{value}/cart")
    server.get("/app/nothing", expect=404)
    now = server.snapshot()
    mount = "/app" if name.startswith("mod_wsgi") else ""
    item, cart = f"{mount}/items/{parameter}", f"{mount}/shop/{parameter}/cart"
    assert sorted(now.names()) == ["(not found)", item, cart]
    assert now.route(item)["requests"] == 2
