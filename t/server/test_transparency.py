"""Responses are byte for byte the same with and without the module, apart from the clock."""

import random
import re
import subprocess
from pathlib import Path

import pytest

from support import config, paths
from support.httpd import read_to_end
from support.process import PATIENCE_SECONDS, free_port, output

BLOB = random.Random(0).randbytes(300_000)
ALLOCATORS = {"glibc": None, "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}
# Everything that only observes. The panel and the headers change responses on purpose.
WATCH_CLOSELY = """
MemTrackProfile On interval=4K
MemTrackProfileStrings Show
MemTrackTrace On
MemTrackAppReports On
MemTrackRoute "%{req:X-Route}"
MemTrackRouteQuery do
MemTrackUrlLog logs/all.log
MemTrackGreedy 64K"""

FILES = {
    "blob.bin": BLOB,
    "cached/page.txt": "cached\n",
    "page.shtml": '<p><!--#include virtual="/hello.txt" --> <!--#include virtual="/app.lua" -->',
    "long.txt": "one line, many times\n" * 5000,
    "echo.cgi": "#!/bin/sh\n"
                'printf "Content-Type: text/plain\\nContent-Length: $CONTENT_LENGTH\\n\\n"; cat',
    "app.php": """<?php for ($i = 0; $i < 20000; $i++) $rows[] = md5($i);
                  header("X-Upload: " . md5(file_get_contents("php://input")));
                  echo implode(",", $rows), exec("echo forked");""",
    "Shop.pm": """
        package Shop;
        use Apache2::RequestIO ();
        sub handler {
            require Digest::MD5;
            shift->print(join(",", map { Digest::MD5::md5_hex($_) } 1 .. 5000), `echo forked`);
            return 0;
        }
        1;""",
    "app.wsgi": """def application(environ, start_response):
        import decimal, hashlib, subprocess
        start_response("200 OK", [])
        yield hashlib.md5(environ["wsgi.input"].read()).hexdigest().encode()
        yield ",".join(str(decimal.Decimal(n) / 7) for n in range(5000)).encode()
        yield subprocess.check_output(["echo", "forked"])""",
    "app.lua": """function handle(r)
        for i = 1, 5000 do r:puts(r:md5(tostring(i))) end
        return apache2.OK
    end""",
    "socket.lua": """function handle(r)
        r:wsupgrade()
        r:wswrite(r:wsread():reverse())
        r:wsclose()
        return apache2.DONE
    end""",
}
MODULES = ["proxy", "proxy_http", "proxy_wstunnel", "cache", "cache_disk", "dav", "dav_fs", "ssl",
           "include", "filter", "deflate", "substitute", "unique_id", "security2", "perl", "wsgi",
           "lua"]
MODULES_OF = {"prefork": ["cgi", "php"], "worker": ["cgid", "http2"], "event": ["cgid", "http2"]}
CONF = """
Options +ExecCGI +Includes
AddHandler cgi-script .cgi
AddOutputFilter INCLUDES .shtml
ErrorDocument 404 /page.shtml
ProxyPass /proxied/ http://127.0.0.1:{backend}/
ProxyPass /tunnel/ ws://127.0.0.1:{backend}/
CacheRoot @ROOT@/var/cache
CacheEnable disk /cached/
CacheHeader On
# Or the body goes out first, and a client that hangs up at once keeps it from being stored.
CacheReadSize 100000
DavLockDB @ROOT@/var/locks
Alias /dav @ROOT@/var/dav
<Location /dav>
    Dav On
</Location>
<Files long.txt>
    SetOutputFilter SUBSTITUTE;DEFLATE
    Substitute s/many/some/
</Files>
SecRuleEngine On
SecRequestBodyAccess On
SecResponseBodyAccess On
SecResponseBodyLimit 1000000
SecRequestBodyInMemoryLimit 1000000
SecRule ARGS "@rx forbidden" "id:1,phase:2,deny,status:403,nolog"
PerlSwitches -I@ROOT@/www
<Location /perl>
    SetHandler modperl
    PerlResponseHandler Shop
</Location>
WSGIDestroyInterpreter Off
WSGIScriptAlias /python @ROOT@/www/app.wsgi application-group=%{{GLOBAL}}
Listen 127.0.0.1:{tls}
<VirtualHost *:{tls}>
    SSLEngine On
    SSLCertificateFile var/tls.pem
    Protocols h2 http/1.1
</VirtualHost>"""

UPLOAD = ["--data-binary", "@www/blob.bin", "--header", "Content-Type: application/octet-stream"]
# The path, curl's options, and a part of the answer which shows that the feature really ran.
EXCHANGES = [
    ("/hello.txt", [], b"hello"),
    ("/hello.txt", ["--head"], b"ength: 6"),
    ("/hello.txt", ["--header", "If-None-Match: *"], b" 304"),
    ("/blob.bin", [], BLOB),
    ("/blob.bin", ["--range", "100-199"], BLOB[100:200]),
    ("/long.txt", ["--compressed"], b"some times"),
    ("/page.shtml", [], b"<p>hello"),
    ("/missing", [], b"<p>hello"),
    ("/%zz", [], b" 400"),
    ("/proxied/blob.bin", [], BLOB),
    ("/cached/page.txt", [], b"MISS"),
    ("/cached/page.txt", [], b"HIT"),
    ("/dav/file", ["--upload-file", "www/blob.bin"], b" 201"),
    ("/dav/file", ["--request", "PROPFIND", "--header", "Depth: 0", "--json",
                   '<propfind xmlns="DAV:"><prop><getcontentlength/></prop></propfind>'],
     b"300000"),
    ("/dav/file", ["--request", "DELETE"], b" 204"),
    ("/echo.cgi", ["--data", "a=allowed"], b"a=allowed"),
    ("/echo.cgi", ["--data", "a=forbidden"], b" 403"),
    ("/perl", [], b"forked"),
    ("/python", UPLOAD, b"forked"),
    ("/app.lua?do=sum", ["--header", "X-Route: named"], b"c4ca4238a0b9"),
]
PHP_EXCHANGE = ("/app.php", UPLOAD, b"forked")
CLOCK = re.compile(rb"^(date|age): .*\r$", re.IGNORECASE | re.MULTILINE)


def websocket(server, path):
    with server.connect(f"GET {path} HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
                        "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
                        f"Sec-WebSocket-Key: {'A' * 22}==\r\n\r\n".encode()) as connection:
        head = b""
        while not head.endswith(b"\r\n\r\n") and (more := connection.recv(1)):
            head += more
        connection.sendall(b"\x81\x84\0\0\0\0ping")
        return head + read_to_end(connection)


def answers(server, mpm, tls_port):
    """Yields what was asked, the whole answer, and the part that it must have."""
    secure = f"https://127.0.0.1:{tls_port}"
    ways = [(server.url(""), "--http1.1", b"HTTP/1.1")]
    ways.append((secure, "--http1.1", b"HTTP/1.1") if mpm == "prefork"
                else (secure, "--http2", b"HTTP/2"))
    for site, protocol, version in ways:
        output("find", server.root / "var/cache", "-mindepth", 1, "-delete")
        for path, options, part in EXCHANGES + [PHP_EXCHANGE] * (mpm == "prefork"):
            answer = subprocess.check_output(
                ["curl", "--silent", "--include", "--insecure", "--noproxy", "*", protocol,
                 *options, site + path], cwd=server.root, timeout=PATIENCE_SECONDS)
            assert answer.startswith(version)
            yield f"{site}{path} {options}", answer, part
    for path in "/socket.lua", "/tunnel/socket.lua":
        yield path, websocket(server, path), b"gnip"


def with_old_files(server):
    """A file from this very second gets a weak ETag, and is not cached."""
    output("find", server.root / "www", "-exec", "touch", "--date", "yesterday", "{}", "+")
    return server


@pytest.fixture(scope="module")
def backend(shared_httpd):
    return with_old_files(shared_httpd("event", "", ["lua"], FILES, tracked=False))


def prepared_server(httpd, mpm, allocator):
    library = ALLOCATORS[allocator]
    # PHP's extensions crash httpd over another allocator, even without the module.
    env = library and {"LD_PRELOAD": str(paths.only("/usr/lib", f"*/{library}")),
                       "PHP_INI_SCAN_DIR": ""}
    server = httpd(mpm, "", MODULES + MODULES_OF[mpm], FILES, tracked=False, start=False, env=env,
                   allow=["AH01873", "AH01882", "AH01906", "AH10244", "AH00026"])
    for name in "cache", "dav":
        (server.root / "var" / name).mkdir()
        (server.root / "var" / name).chmod(0o777)
    (server.root / "var/tls.pem").write_text(
        output("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes", "-keyout", "-", "-subj", "/CN=localhost"))
    return with_old_files(server)


@pytest.mark.parametrize("mpm, allocator", [
    *((mpm, allocator) for mpm in ("prefork", "event") for allocator in ALLOCATORS),
    ("worker", "glibc")])
def test_the_module_changes_no_response(httpd, backend, mpm, allocator):
    server, tls_port = prepared_server(httpd, mpm, allocator), free_port()

    def transcript(memtrack):
        server.stop()
        server.configure(CONF.format(backend=backend.port, tls=tls_port) + memtrack)
        found = []
        for asked, answer, part in answers(server.start(), mpm, tls_port):
            assert part in answer, f"{asked}: {answer[:500]}"
            found.append((asked, CLOCK.sub(b"", answer)))
        return found

    expected = transcript("")
    assert allocator == "glibc" or allocator in Path(f"/proc/{server.daemon.pid}/maps").read_text()
    for memtrack in config.MEMTRACK, config.MEMTRACK + WATCH_CLOSELY:
        for (asked, found), (_, wanted) in zip(transcript(memtrack), expected, strict=True):
            assert found.split(b"\n") == wanted.split(b"\n"), asked
        now = server.snapshot(requests=len(expected))
        assert now["server"]["requests"] == len(expected)
        assert now["server"]["probes"]["heap"] == "on"
        assert now.route("/perl", vhost=now["server"]["host"])["heap_bytes_max"] > 100_000
