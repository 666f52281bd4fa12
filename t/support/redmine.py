"""A private copy of Debian's Redmine on SQLite, under puma and an agent, and its visitors."""

import os
import random
import shutil
from pathlib import Path

from . import agents
from .process import output

PACKAGED = Path("/usr/share/redmine")
ISSUES = 300
SEED = f"""
ActiveRecord::Migration.verbose = false
ActiveRecord::Base.connection.migration_context.migrate
ActiveRecord::Base.descendants.select(&:table_exists?).each(&:reset_column_information)
Redmine::DefaultData::Loader.load('en')
Setting.login_required = '0'
Setting.notified_events = []
User.current = author = User.find_by!(login: 'admin')
project = Project.create!(name: 'Garden', identifier: 'garden', trackers: Tracker.all)
prose = ->(k) {{ Array.new(80) {{ |n| %w[seed soil water weed root leaf][k * n % 6] }} * ' ' }}
WikiPage.new(wiki: project.reload.wiki, title: 'Wiki')
        .save_with_content(WikiContent.new(author: author, text: prose[1]))
{ISSUES}.times do |n|
  issue = Issue.create!(project: project, tracker: Tracker.first, author: author,
                        subject: "Bed #{{n}}", description: prose[n])
  2.times {{ |k| Journal.create!(journalized: issue, user: author, notes: prose[n + k]) }}
end
"""
FRONT = dict(modules=agents.PROXY["modules"], conf="""
    ProxyPass /memtrack-status !
    ProxyPass / unix:@ROOT@/var/app.sock|http://localhost/
    """)


def environment(server):
    return {"HOME": str(server.root / "www"), "RAILS_ENV": "production"}


def install(server, plugin=None, seeded={}):
    """Into its www/. `plugin` is the init.rb of one called "extra". Seeding is done only once."""
    home = server.root / "www"
    shutil.copytree(PACKAGED, home, dirs_exist_ok=True, ignore_dangling_symlinks=True,
                    ignore=shutil.ignore_patterns("instances", "Gemfile.lock", "database.yml"))
    database = f"production: {{adapter: sqlite3, database: {home}/redmine.db, timeout: 10000}}\n"
    files = {"Gemfile": (home / "Gemfile").read_text().replace(str(PACKAGED), str(home)),
             "Gemfile.local": "gem 'puma'\n", "seed.rb": SEED, "config/database.yml": database,
             "instances/default/config/database.yml": database,
             "instances/default/config/secret_key.txt": "k" * 64}
    for folder in "log", "tmp", "files":
        (home / "instances/default" / folder).mkdir(parents=True)
    for name, text in files.items():
        server.write(name, text)
    if not seeded:
        for command in ["bundle", "install", "--local"], ["ruby", "bin/rails", "runner", "seed.rb"]:
            output(*command, cwd=home, env={**os.environ, **environment(server)})
        seeded.update({name: (home / name).read_bytes() for name in ("Gemfile.lock", "redmine.db")})
    for name, content in seeded.items():
        (home / name).write_bytes(content)
    if plugin:
        server.write("plugins/extra/init.rb", plugin)


def start_puma(daemon, server, has_agent=True):
    agents.puma(daemon, server, "--workers", 1, "--threads", "3:3", "--preload",
                program=["bundle", "exec", "puma"], env=environment(server), has_agent=has_agent)


def start(httpd, daemon, plugin=None):
    """Returns its httpd."""
    server = agents.front(httpd, FRONT, {})
    install(server, plugin)
    start_puma(daemon, server)
    return server


def pages(count, dice):
    """Mixed traffic, of which a half shows an issue."""
    others = ["/", "/projects", "/projects/garden", "/projects/garden/issues", "/activity",
              "/projects/garden/wiki", "/search?q=weed", "/issues.atom", "/news", "/login"]
    return [dice.choice([f"/issues/{dice.randint(1, ISSUES)}", dice.choice(others)])
            for _ in range(count)]


def visit(server, count, dice=random.Random(1)):
    for page in pages(count, dice):
        server.get(page)
