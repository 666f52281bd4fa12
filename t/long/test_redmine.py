"""Redmine under mixed traffic: healthy, and with a plugin that leaks."""

from support import agents, redmine

LEAK = """Redmine::Plugin.register(:extra) { name 'Reading list' }
class ReadingList < Redmine::Hook::ViewListener
  @@read = {}
  def view_issues_show_description_bottom(context)
    @@read[Time.now] = context[:issue] # LEAK
    nil
  end
end
"""


def test_a_plugin_that_keeps_records_is_named_with_its_holder(httpd, daemon):
    server = redmine.start(httpd, daemon, LEAK)
    redmine.visit(server, 800)
    now = server.snapshot()
    assert now.growing() == ["issues#show"]
    assert now["server"]["summary"].endswith(
        f" into ReadingList.@@read, at init.rb:{agents.line_of(LEAK, 'LEAK')} in the plugin extra.")
    assert now["inspections"][0]["garbage_bytes"] is not None


def test_a_healthy_site_is_never_accused_and_is_cleared(httpd, daemon):
    server = redmine.start(httpd, daemon)
    for _ in range(10):
        redmine.visit(server, 250)
        now = server.snapshot()
        assert now["server"]["verdict"] != "growing", now["server"]["summary"]
    row = now.route("issues#show")
    assert row["judged"] and not row["suspected"] and now["inspections"]
