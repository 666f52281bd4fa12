"""A private HyperKitty, from Debian's example project, in a mod_wsgi daemon, and its visitors."""

import base64
import hashlib
import shutil
from pathlib import Path

from support.process import output

EXAMPLE = Path("/usr/share/doc/python3-django-hyperkitty/examples")
LIST, MAILS, MAILS_PER_THREAD = "garden@example.invalid", 200, 4
FRONT = dict(modules=["wsgi"], conf="""
    WSGIDaemonProcess archive python-path=@ROOT@/www
    WSGIScriptAlias / @ROOT@/www/wsgi.py process-group=archive application-group=%{GLOBAL}
    Alias /memtrack-status @ROOT@/www/hello.txt
    """)
# The example reads this last. It asks neither Mailman nor any other host.
SETTINGS = """import mailmanclient.restbase.connection
from settings import DATABASES, HAYSTACK_CONNECTIONS, INSTALLED_APPS, LOGGING, MIDDLEWARE
def refuse(*arguments, **keywords):
    raise mailmanclient.MailmanConnectionError('there is no Mailman')
mailmanclient.restbase.connection.Connection.call = refuse
DEBUG = COMPRESS_ENABLED = HYPERKITTY_ENABLE_GRAVATAR = False
INSTALLED_APPS = [name for name in INSTALLED_APPS
                  if not any(word in name for word in ('toolbar', 'providers', 'fedora'))]
MIDDLEWARE = [name for name in MIDDLEWARE if 'toolbar' not in name]
EMAIL_BACKEND = 'django.core.mail.backends.dummy.EmailBackend'
DATABASES['default']['NAME'] = '@ROOT@/var/data/archive.db'
HAYSTACK_CONNECTIONS['default']['PATH'] = '@ROOT@/var/data/index'
LOGGING['handlers']['file'] = {'class': 'logging.NullHandler'}
"""
SEED = f"""from email.message import EmailMessage
from django.core.management import call_command
from django.db.transaction import atomic
from hyperkitty.lib.incoming import add_to_list
call_command('migrate')
with atomic():
    for n in range({MAILS}):
        mail = EmailMessage()
        mail['Message-ID'], mail['From'] = f'<{{n}}@garden>', f'member{{n % 9}}@example.invalid'
        mail['Subject'], mail['Date'] = f'Bed {{n}}', f'{{1 + n // 10}} May 2023 0{{n % 10}}:00 GMT'
        if n % {MAILS_PER_THREAD}:
            mail['In-Reply-To'] = f'<{{n - 1}}@garden>'
        mail.set_content(f'Seed, soil and water for bed {{n}}.\\n' * 25)
        add_to_list('{LIST}', mail)
call_command('rebuild_index', interactive=False)
"""
LEAK = """SHOWN = []
def remember(respond):
    def middleware(request):
        response = respond(request)
        if '/message/' in request.path:
            SHOWN.append(response.content.decode().splitlines())
        return response
    return middleware
"""


def install(server, leaks=False, seeded={}):
    """Into its www/ and var/. Seeding is done only once."""
    home, data = server.root / "www", server.root / "var/data"
    shutil.copytree(EXAMPLE, home, dirs_exist_ok=True)
    (data / "index").mkdir(parents=True)
    server.write("history.py", LEAK)
    server.write("settings_local.py", SETTINGS + "MIDDLEWARE += ['history.remember']\n" * leaks)
    if not seeded:
        output("/usr/bin/python3", "-B", "manage.py", "shell", "-c", SEED, cwd=home)
        seeded.update({path.relative_to(data): path.read_bytes()
                       for path in data.rglob("*") if path.is_file()})
    for name, content in seeded.items():
        (data / name).write_bytes(content)
    output("chmod", "-R", "a+rwX", data)


def pages(count, dice):
    """Mixed traffic, of which a half shows a message."""
    def name(number):
        return base64.b32encode(hashlib.sha1(f"{number}@garden".encode()).digest()).decode()

    def page():
        top, mail = f"/hyperkitty/list/{LIST}", name(dice.randrange(MAILS))
        thread = f"{top}/thread/{name(dice.randrange(0, MAILS, MAILS_PER_THREAD))}"
        others = ["/hyperkitty/", f"{top}/", f"{top}/2023/5/", f"{thread}/", f"{thread}/replies",
                  f"/hyperkitty/search?q={dice.randrange(MAILS)}", "/accounts/login/",
                  f"/hyperkitty/api/list/{LIST}/email/{mail}/"]
        return dice.choice([f"{top}/message/{mail}/", dice.choice(others)])
    return [page() for _ in range(count)]
