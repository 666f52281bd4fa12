"""The guides for Perl, Lua and C modules, followed as they are written."""

import re

import pytest

from support import paths
from support.process import output, wait_for


@pytest.mark.parametrize("guide, heading, module", [
    ("perl-and-lua.md", "Try it in Perl", "perl"), ("perl-and-lua.md", "Try it in Lua", "lua"),
    ("c-modules.md", "Try it", None)])
def test_a_guide_leads_to_its_line(httpd, guide, heading, module):
    text = (paths.SOURCE / "docs" / guide).read_text().split(f"\n## {heading}\n")[1]
    text = text.partition("\n## ")[0]
    server = httpd("event", modules=[module] if module else [], start=False)
    www = server.root / "www"
    text = text.replace("/usr/local/src", str(www)).replace("http://localhost", server.url(""))
    blocks = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text)
    [conf] = [block for language, block in blocks if language == "apache"]
    [source] = [block for language, block in blocks if language not in ("apache", "sh")]
    *builds, asking = [block for language, block in blocks if language == "sh"]
    name, line = re.search(r"The answer names `(.*):(\d+)`", text).groups()

    server.write(name, source)
    for build in builds:
        output("sh", "-ec", build, cwd=www)
    server.configure(conf)
    server.start()
    traffic, question = asking.splitlines()
    output("sh", "-ec", traffic)
    wait_for(lambda: f"{name}:{line}" in output("sh", "-ec", question), "the line", 20)
