"""Python code may hold the loader's lock while it waits for the interpreter's. threadpoolctl does,
and so scikit-learn: it walks the libraries with a callback written in Python."""

from concurrent.futures import ThreadPoolExecutor

import pytest

MOUNT = "WSGIScriptAlias /app @ROOT@/www/app.wsgi application-group=%{GLOBAL}"
APPLICATION = """
import ctypes, os, time
Callback = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)
walk = ctypes.CDLL(None).dl_iterate_phdr
inside, others_done = [], []

def wait_until(condition):
    while not condition():
        time.sleep(0.001)

def hold_the_lock(*arguments):
    inside.append(True)
    wait_until(lambda: others_done)
    return 1

def application(environ, start_response):
    action = environ["PATH_INFO"]
    if action == "/walk":
        walk(Callback(hold_the_lock), None)
    elif action == "/release":
        others_done.append(True)
    elif action != "/start":
        wait_until(lambda: inside)
        rows = [bytearray(100_000) for _ in range(300)]
        if action == "/fork":
            os.waitpid(os.fork() or os._exit(0), 0)
    start_response("200 OK", [])
    return [b"done"]
"""


@pytest.mark.parametrize("conf", ["", "MemTrackProfile On"], ids=["defaults", "profiling"])
def test_no_request_waits_for_the_loaders_lock(httpd, conf):
    server = httpd("event", f"{MOUNT}\n{conf}", ["wsgi"], {"app.wsgi": APPLICATION})
    server.get("/app/start")
    with ThreadPoolExecutor() as threads:
        walking = threads.submit(server.get, "/app/walk")
        for action in "allocate", "fork", "allocate", "fork":
            server.get(f"/app/{action}")
        assert server.snapshot().route("/app/fork")["requests"] == 2
        assert not walking.done()
        server.get("/app/release")
        assert walking.result().text == "done"
