"""Headless Firefox, driven through its own Marionette protocol, since Debian has no geckodriver."""

import contextlib
import json
import socket

from .process import PATIENCE_SECONDS, free_port, is_listening


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()  # its greeting
        self.command("NewSession")

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def command(self, name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result.get("value")

    def evaluate(self, expression):
        return self.command("ExecuteScript", script=f"return {expression}", args=[])

    def element(self, selector):
        [reference] = self.command("FindElement", using="css selector", value=selector).values()
        return reference


@contextlib.contextmanager
def open_firefox(daemon, folder):
    """It resolves no name, and so stays off the network. `daemon` is the fixture."""
    port = free_port()
    (folder / "user.js").write_text(f'user_pref("marionette.port", {port});\n'
                                    'user_pref("network.proxy.type", 0);\n'
                                    'user_pref("network.dns.disabled", true);\n')
    daemon(["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", folder],
           lambda: is_listening(port), {"HOME": str(folder)})
    with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as connection, \
            connection.makefile("rwb") as stream:
        yield Firefox(stream)
