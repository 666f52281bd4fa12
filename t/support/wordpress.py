"""Debian's WordPress in a private httpd's www/blog, on a MariaDB of its own with no network."""

import shutil

from .agents import accepts
from .process import output

CONF = """DirectoryIndex index.php
    <Directory @ROOT@/www/blog>
        FallbackResource /blog/index.php
    </Directory>
    """
CONFIG = """<?php
define('DB_NAME', 'blog');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:{socket}');
define('WP_HOME', 'http://127.0.0.1:@PORT@/blog');
define('WP_SITEURL', WP_HOME);
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
"""
INSTALL = """define('WP_INSTALLING', true);
function wp_new_blog_notification() {}
$GLOBALS['wp_filter']['pre_http_request'][10][] =
    ['function' => fn () => new WP_Error('no', 'no'), 'accepted_args' => 0];
require 'wp-load.php';
require 'wp-admin/includes/upgrade.php';
wp_install('Blog', 'admin', 'admin@example.org', false);
update_option('permalink_structure', '/%postname%/');
update_option('active_plugins', ['reports/reports.php']);
delete_option('rewrite_rules');
"""


def mariadb(daemon, folder):
    """Returns its socket."""
    (folder / "data").mkdir()
    path = folder / "mariadb.sock"
    daemon(["/usr/sbin/mariadbd", "--no-defaults", "--user=root", f"--datadir={folder}/data",
            f"--socket={path}", "--skip-networking", "--skip-grant-tables",
            "--innodb-buffer-pool-size=16M", "--innodb-log-file-size=8M"], lambda: accepts(path))
    output("mariadb", "--no-defaults", f"--socket={path}", "--execute", "create database blog")
    return path


def install(daemon, server, plugin):
    """`plugin` is the source of the active plugin "reports"."""
    blog = server.root / "www/blog"
    shutil.copytree("/usr/share/wordpress", blog, ignore_dangling_symlinks=True,
                    ignore=shutil.ignore_patterns(".htaccess", "images"))
    server.write("blog/wp-config.php", CONFIG.format(socket=mariadb(daemon, server.root / "var")))
    server.write("blog/wp-content/plugins/reports/reports.php", plugin)
    output("php", "-r", INSTALL, cwd=blog)
