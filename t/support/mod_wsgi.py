"""An application at /app under mod_wsgi, started as those of servers.py are."""


def with_options(mpm, options):
    def start(httpd, daemon, source, **more):
        files = {"app.py": source, "app.wsgi": "from app import application"}
        return httpd(mpm, f"""WSGIDaemonProcess shop threads=2 python-path=@ROOT@/www
            WSGIScriptAlias /app @ROOT@/www/app.wsgi {options}
            WSGIPythonPath @ROOT@/www""", ["wsgi"], files, **more)
    return start


MODES = {"mod_wsgi": with_options("event", "process-group=shop"),
         "mod_wsgi embedded": with_options("prefork", "")}
