"""The status page on a site whose application takes every path."""

import pytest

from support.config import STATUS

MODULES = ["rewrite", "proxy", "proxy_http", "auth_basic", "authn_core", "authn_file", "authz_user"]
OVERRIDE = "<Directory @ROOT@/www>\nAllowOverride All\n</Directory>"
NOWHERE = "unix:@ROOT@/var/none.sock|http://localhost"
SITES = {
    "wordpress": (OVERRIDE, "RewriteEngine On\nRewriteCond %{REQUEST_FILENAME} !-f\n"
                            "RewriteRule . /hello.txt [L]"),
    "query": (OVERRIDE, "RewriteEngine On\nRewriteRule ^(m.*) hello.txt?page=$1 [L]"),
    "htaccess-proxy": (OVERRIDE,
                       "RewriteEngine On\nRewriteRule (.*) http://127.0.0.1:@PORT@/x [P]"),
    "passthrough": ("RewriteEngine On\nRewriteRule ^ /hello.txt?page=1 [PT]", ""),
    "proxy": (f"ProxyPass / {NOWHERE}/", ""),
    "proxy-location": (f"<Location />\nProxyPass {NOWHERE}/\n</Location>", ""),
    "fallback": ("<Directory @ROOT@/www>\nFallbackResource /hello.txt\n</Directory>", ""),
}
PASSWORD = f"""<Location {STATUS}>
    AuthType Basic
    AuthName memtrack
    AuthUserFile /dev/null
    Require valid-user
</Location>"""


def site(httpd, name, more=""):
    conf, htaccess = SITES[name]
    return httpd("event", f"{conf}\n{more}", MODULES, {".htaccess": htaccess + "\n"},
                 allow=["client denied"])


@pytest.mark.parametrize("name", SITES)
def test_the_page_opens_with_its_query(httpd, name):
    server = site(httpd, name)
    assert server.status("health").json()["verdict"] == "ok"
    assert server.snapshot()["routes"] == []


@pytest.mark.parametrize("name", ["wordpress", "passthrough", "proxy"])
@pytest.mark.parametrize("rules, status", [
    (PASSWORD, 401), (f"<Location {STATUS}>\nRequire all denied\n</Location>", 403),
], ids=["password", "denied"])
def test_its_access_rules_hold(httpd, name, rules, status):
    site(httpd, name, rules).status("health", expect=status)


@pytest.mark.parametrize("rule, status", [("- [F]", 403), ("https://localhost/ [R]", 302)])
@pytest.mark.parametrize("is_htaccess", [False, True])
def test_a_rule_that_refuses_or_redirects_stands(httpd, rule, status, is_htaccess):
    rules = f"RewriteEngine On\nRewriteRule memtrack {rule}\n"
    server = httpd("event", OVERRIDE if is_htaccess else rules, ["rewrite"], {".htaccess": rules})
    server.status("health", expect=status)


def test_a_rewrite_from_the_page_to_the_page_stands(httpd):
    server = httpd("event", f"RewriteEngine On\nRewriteRule /metrics$ {STATUS}?prometheus [PT]",
                   ["rewrite"])
    assert "# TYPE" in server.get(f"{STATUS}/metrics").text
