"""PHP's own heap: true peaks, the memory limit, and scripts that must not notice being followed."""

import pytest

from support import MB
from support.agents import wait_for_culprit

BIG = "$text = str_repeat('x', 50000000);"
LATE = {
    "shutdown": f"register_shutdown_function(function () {{ {BIG} }});",
    "destructor": f"class Last {{ function __destruct() {{ {BIG} }} }} $last = new Last;",
    "output": f"ob_start(function () {{ {BIG} return 'ok'; }});",
    "reset": f"{BIG} unset($text); memory_reset_peak_usage();",
}
EXHAUSTING = {
    "slowly": "function fill() {\nfor (;;) $rows[] = str_repeat('x', 1000) . count($rows ?? []);\n}"
              "\nini_set('memory_limit', '40M'); fill();",
    "at-once": "function fill() {\nreturn str_repeat('x', 500000000);\n}\nfill();",
    "below-greedy": "function fill() {\nreturn str_repeat('x', 5000000);\n}"
                    "\nini_set('memory_limit', '4M'); fill();",
}
# Each prints what would differ if PHP knew of the handlers.
SENSITIVE = {
    "refill": """ini_set('memory_limit', '50M');
        for ($i = 0; $i < 700000; $i++) $small[] = "s$i";
        unset($small);
        for ($i = 0; $i < 30000; $i++) $rows[] = str_repeat('x', 1000) . $i;
        echo count($rows);""",
    "caches": """for ($i = 0; $i < 300000; $i++) $small[] = "s$i";
        unset($small);
        echo gc_mem_caches() > 5000000 ? 'released' : 'kept';""",
    "usage": """$before = memory_get_usage();
        $text = str_repeat('x', 30000000);
        for ($i = 0; $i < 100000; $i++) $text .= 'more';
        echo memory_get_usage() - $before;""",
    "ffi": "$block = FFI::new('char[100]', false); FFI::free($block); echo 'freed';",
    # Freeing this value by value would overflow the C stack.
    "chain": """class Link { public $next; static $first; }
        for ($i = 0; $i < 500000; $i++) { $new = new Link; $new->next = Link::$first;
                                          Link::$first = $new; }
        echo 'linked';""",
}


def files(scripts):
    return {f"{name}.php": f"<?php {text}" for name, text in scripts.items()}


def test_a_peak_after_the_last_line_or_before_a_reset_counts(httpd):
    server = httpd("prefork", "", ["php"], files(LATE))
    for name in LATE:
        server.get(f"/{name}.php")
        row = wait_for_culprit(server, f"/{name}.php", f"{name}.php:1")
        assert 50 * MB <= row["peak_bytes_max"] <= 56 * MB


@pytest.mark.parametrize("name", EXHAUSTING)
def test_one_death_at_the_limit_is_a_spike_with_its_line(httpd, name):
    scripts = files({**EXHAUSTING, "fatal": "undefined();"})
    server = httpd("prefork", "php_flag log_errors off", ["php"], scripts)
    server.get("/fatal.php", 500)
    server.get(f"/{name}.php", 500)
    row = wait_for_culprit(server, f"/{name}.php", f"{name}.php:2")
    assert (row["exhausted"], row["culprits"][0]["function"]) == (1, "fill")
    now = server.snapshot()
    assert "lets go" not in now["server"]["summary"]
    assert (now.route("/fatal.php")["exhausted"], now.route("/fatal.php")["verdict"]) == (0, "ok")


def test_a_followed_script_does_what_it_does_without_the_module(httpd, tmp_path):
    (tmp_path / "ffi.ini").write_text("ffi.enable=1\n")
    env = {"PHP_INI_SCAN_DIR": f":{tmp_path}"}
    plain = httpd("prefork", "", ["php"], files(SENSITIVE), tracked=False, env=env)
    followed = httpd("prefork", "MemTrackProfile On", ["php"], files(SENSITIVE), env=env)
    child, = followed.children()
    for name in SENSITIVE:
        assert followed.get(f"/{name}.php").text == plain.get(f"/{name}.php").text
    wait_for_culprit(followed, "/usage.php", "usage.php:2")
    assert followed.children() == [child]
