"""Application servers to put behind httpd. Each takes the `daemon` fixture and returns its port."""

from . import paths
from .process import free_port, is_listening

PROXY = ["proxy", "proxy_http"]
FASTCGI = ["proxy", "proxy_fcgi"]


def php_fpm(daemon, folder, settings=()):
    """One PHP worker; `settings` are php.ini's NAME=VALUE."""
    port = free_port()
    conf = folder / "fpm.conf"
    conf.write_text(f"error_log = {folder}/fpm.log\n[www]\nlisten = 127.0.0.1:{port}\n"
                    "pm = static\npm.max_children = 1\n")
    program = paths.only("/usr/sbin", "php-fpm*")
    daemon([program, "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", conf,
            *(f"-d{setting}" for setting in settings)], lambda: is_listening(port))
    return port


def php_fpm_conf(port):
    return f"""
        <FilesMatch \\.php$>
            SetHandler proxy:fcgi://127.0.0.1:{port}
        </FilesMatch>"""


def puma(daemon, env=None):
    """The application in t/site/rails."""
    port = free_port()
    started = daemon(["puma", "--bind", f"tcp://127.0.0.1:{port}", "--threads", "4:4",
                      "--environment", "production", paths.SOURCE / "t/site/rails/config.ru"],
                     lambda: is_listening(port), env)
    started.may_ignore_stop = True
    return port
