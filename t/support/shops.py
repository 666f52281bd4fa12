"""One application in Python and in Ruby, with a leak, a spike and an innocent neighbour."""

from . import MB, agents

PYTHON = """import json
VISITS = []
def remember():
    VISITS.append({"agent": "é" * 3000 + str(len(VISITS))})  # THE LEAK
def export():
    return len([bytearray(2000) for _ in range(30000)])  # THE SPIKE
def busy():
    for _ in range(2000000): pass  # THE WORK
def application(environ, start_response):
    json.dumps([{"id": n, "words": ["word" * n] * 9} for n in range(40)])
    {"/visit": remember, "/export": export, "/busy": busy}.get(environ["PATH_INFO"], int)()
    start_response("200 OK", [])
    return [b"ok"]
"""
RUBY = """VISITS = []
FILLER = 'x' * 3000
def remember
  VISITS << "#{FILLER}#{VISITS.size}" # THE LEAK
end
def export
  Array.new(20_000) do |n|
    "#{FILLER}#{n}" # THE SPIKE
  end
end
def busy
  sum = n = 0
  sum ^= (n += 1) * 3 while n < 3_000_000 # THE WORK
end
ACTIONS = { '/visit' => :remember, '/export' => :export, '/busy' => :busy }.freeze
run lambda { |env|
  Array.new(40) { |n| { id: n, words: ['word' * n] * 9 } }.to_s
  send(ACTIONS.fetch(env['PATH_INFO'], :itself))
  [200, {}, ['ok']]
}
"""
FILES = {"app.py": PYTHON, "config.ru": RUBY}


def location(file, marker):
    return f"{file}:{agents.line_of(FILES[file], marker)}"


def browse(server):
    server.load(["/app/visit", "/app/cart"], each=1000, clients=4)


def check_answers(server, file):
    """The leak and the spike have their lines, and the neighbour is cleared."""
    agents.wait_for_culprit(server, "/app/visit", location(file, "THE LEAK"),
                            lambda: browse(server))
    browse(server)
    now = server.snapshot()
    assert [row["route"] for row in now["routes"] if row["verdict"] == "growing"] == ["/app/visit"]
    assert now.route("/app/cart")["verdict"] in ("ok", "plateau")
    server.load(["/app/export"], each=3)
    spike = agents.wait_for_culprit(server, "/app/export", location(file, "THE SPIKE"))
    assert 50 * MB < spike["peak_bytes_max"] < 90 * MB


def check_refusal(server, reason):
    """No route is cleared or blamed, and the page says why."""
    browse(server)
    server.load(["/app/export"], each=3)
    now = server.snapshot()
    assert {row["route"]: (row["verdict"], row["culprits"]) for row in now["routes"]} == {
        f"/app/{name}": ("external", []) for name in ("visit", "cart", "export")}
    assert reason in server.status().text
