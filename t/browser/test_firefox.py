"""A smoke test in a second engine: the style, the script and refreshing in place."""

from support.firefox import open_firefox
from support.process import wait_for


def test_the_page_works_in_firefox(httpd, daemon, tmp_path):
    server = httpd("event", "MemTrackProfile On")
    server.get("/habit/heap?bytes=40000000")
    route = server.snapshot().route("/habit/heap")["id"]
    with open_firefox(daemon, tmp_path) as firefox:
        def text(selector):
            return firefox.evaluate(f"document.querySelector('{selector}').innerText")

        firefox.command("Navigate", url=f"{server.url()}?refresh=1&route={route}")
        assert "GET /habit/heap" in text("h1")
        assert firefox.evaluate("getComputedStyle(document.body).marginTop") == "0px"
        firefox.command("ElementSendKeys", id=firefox.element(".flame input"), text="push")
        for requests in "2", "3", "4":
            server.get("/habit/heap?bytes=40000000")
            wait_for(lambda: text("#peaks .tiles b") == requests, "the page to refresh")
        assert text(".flame output").startswith(("100.0 %", "99."))
