"""The configuration of a private httpd, which reads nothing of the system's."""

import os

from . import paths

STATUS = "/memtrack-status"
THREADS_PER_CHILD = 16
ALWAYS_LOADED = ("authz_core", "authz_host", "mime", "dir", "alias", "env")
BUILT_INTO_DEBIANS = ("unixd", "log_config")
MIME_TYPES = "text/html html shtml\ntext/plain txt\ntext/css css\nimage/png png\n"
# What a module needs besides LoadModule to be of any use.
COMPANIONS = {
    "php": "AddHandler application/x-httpd-php .php",
    "lua": "AddHandler lua-script .lua",
    "http2": "Protocols h2c http/1.1",
    "cgid": "ScriptSock var/cgid",
    "wsgi": "WSGISocketPrefix var/wsgi",
}
MEMTRACK = f"""
LoadModule memtrack_module {paths.MODULE}
<Location {STATUS}>
    SetHandler memtrack-status
    Require local
</Location>"""


def load_module(name):
    pattern = "libphp*.so" if name == "php" else f"mod_{name}.so"
    library = paths.only(paths.apxs("LIBEXECDIR"), pattern)
    return f"LoadModule {name}_module {library}\n{COMPANIONS.get(name, '')}"


def fixed_children(mpm, count):
    """Limits under which the MPM neither adds nor retires a child by itself."""
    if mpm == "prefork":
        return f"""
            StartServers {count}
            ServerLimit {count}
            MaxRequestWorkers {count}
            MinSpareServers {count}
            MaxSpareServers {count + 1}"""
    # The spare slots are for old generations that finish after a graceful restart.
    return f"""
        StartServers {count}
        ServerLimit {count * 4}
        ThreadsPerChild {THREADS_PER_CHILD}
        MaxRequestWorkers {count * THREADS_PER_CHILD}
        MinSpareThreads 1
        MaxSpareThreads {count * THREADS_PER_CHILD * 4}"""


def base(mpm, modules, children, tracked):
    """Everything but the test's own directives. @ROOT@ and @PORT@ are filled in later."""
    separate = [name for name in BUILT_INTO_DEBIANS
                if os.path.exists(f"{paths.apxs('LIBEXECDIR')}/mod_{name}.so")]
    return "\n".join([
        "ServerRoot @ROOT@",
        "ServerName localhost",
        "Listen 127.0.0.1:@PORT@",
        "PidFile httpd.pid",
        "DefaultRuntimeDir @ROOT@",
        "ErrorLog logs/error.log",
        "User www-data\nGroup www-data" if os.geteuid() == 0 else "",
        *map(load_module, (f"mpm_{mpm}", *separate, *ALWAYS_LOADED, *modules)),
        f"LoadModule habits_module {paths.HABITS}",
        MEMTRACK if tracked else "",
        fixed_children(mpm, children),
        "TypesConfig mime.types",
        "DocumentRoot @ROOT@/www",
        "MaxKeepAliveRequests 0",
        "<Location /habit/>\nSetHandler habit\n</Location>",
        ""])
