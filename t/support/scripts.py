"""One application in each embedded language. A comment in capitals marks each line to blame.

/app/leak keeps strings, /app/small keeps only small values that the interpreter reuses,
/app/spike holds 30 MB for a moment, /app/busy computes, and /app/clean makes more scratch data
than any of them.
"""

from dataclasses import dataclass

from .agents import line_of


@dataclass(frozen=True)
class Script:
    module: str
    file: str
    conf: str
    text: str
    mpms: tuple = ("prefork", "worker", "event")

    def serve(self, httpd, mpm, conf="", **options):
        return httpd(mpm, f"{self.conf}\n{conf}", [self.module], {self.file: self.text}, **options)

    def location(self, marker):
        return f"{self.file}:{line_of(self.text, marker)}"


PHP = Script("php", "app.php", "AcceptPathInfo On\nAlias /app @ROOT@/www/app.php", """<?php
class Shop {
    static function scratch($count) {
        for ($i = 0; $i < $count; $i++) $text = str_repeat('y', 20000 + $i);
    }
    static function leak() {
        // A persistent stream outlives the request, and each new name makes another.
        pfsockopen('udp://127.0.0.1:@PORT@/' . str_repeat('x', 8000) . hrtime(true)); // THE LEAK
    }
    static function spike() {
        self::scratch(5000);
        for ($i = 0; $i < 24000; $i++) $rows[] = str_repeat('x', 1000) . $i; // THE SPIKE
    }
    static function busy() {
        for ($i = $sum = 0; $i < 4000000; $i++) $sum += $i % 7; // THE WORK
    }
    static function clean() { self::scratch(20); }
}
[Shop::class, basename($_SERVER['PATH_INFO'])]();
""", ("prefork",))

# Python takes ten seconds to unload from a threaded child.
PYTHON = Script("wsgi", "app.py", """
WSGIDestroyInterpreter Off
WSGIScriptAlias /app @ROOT@/www/app.py""", """
KEPT = []
def leak():
    KEPT.extend(f"{len(KEPT):400}" for _ in range(10))  # THE LEAK
def small():
    KEPT.extend([{"id": (i / 2, [])} for i in range(12)])
def spike():
    return len([f"{i:400}" for i in range(70000)])  # THE SPIKE
def busy():
    for i in range(800000): i % 7  # THE WORK
def clean():
    return [{"id": (i / 2, []), "text": f"{i:300}"} for i in range(100)]
def application(environ, start_response):
    globals()[environ["PATH_INFO"][1:]]()
    start_response("200 OK", [])
    return [b"ok"]
""")

PERL = Script("perl", "app.pl", """
Alias /app @ROOT@/www/app.pl
<Location /app>
    SetHandler perl-script
    PerlResponseHandler ModPerl::Registry
    Options +ExecCGI
</Location>""", """#!/usr/bin/perl
our @kept;
sub leak { push @kept, 'x' x 4000 . @kept } # THE LEAK
sub small { push @kept, map { [ \\(my $number = $_ / 2) ] } 1 .. 30 }
sub spike {
    my $rows = [];
    push @$rows, 'x' x 1000 . $_ for 1 .. 30000; # THE SPIKE
}
sub busy { my $sum; $sum += $_ % 7 for 1 .. 1000000 } # THE WORK
sub clean { my @rows = map { [ \\(my $number = $_ / 2), 'y' x 100 ] } 1 .. 200 }
__PACKAGE__->can(substr $ENV{PATH_INFO}, 1)->();
print 'ok';
""")

LUA = Script("lua", "app.lua", """
LuaScope thread
LuaCodeCache forever
LuaMapHandler ^/app/ @ROOT@/www/app.lua""", """
local kept, habits = {}, {}
function habits.leak()
    kept[#kept + 1] = string.rep("x", 4000) .. #kept -- THE LEAK
end
function habits.spike()
    local rows = {}
    for i = 1, 30000 do rows[i] = string.rep("x", 1000) .. i end -- THE SPIKE
    rows = nil
    collectgarbage()
end
function habits.busy()
    for i = 1, 3000000 do local rest = i % 7 end -- THE WORK
end
function habits.clean()
    local rows = {}
    for i = 1, 20 do rows[i] = string.rep("y", 1000) .. i end
end
function handle(r)
    coroutine.wrap(habits[r.uri:match("%w+$")])()
    r:puts("ok")
    return apache2.OK
end
""")

EMBEDDED = {"php": PHP, "python": PYTHON, "perl": PERL, "lua": LUA}
