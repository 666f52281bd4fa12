AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/src -I$(srcdir)/include $(APR_CPPFLAGS) $(JANSSON_CFLAGS)
# Hooks and callbacks have the parameters that their callers choose.
# Without a PLT, a request touches one page fewer.
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wno-unused-parameter -fvisibility=hidden -fno-plt $(WERROR)

noinst_LTLIBRARIES = libcommon.la libcore.la
noinst_HEADERS = $(wildcard $(srcdir)/src/*/*.h $(srcdir)/src/*/*/*.h)
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE README.md

# The module.

module_LTLIBRARIES = mod_memtrack.la
mod_memtrack_la_CPPFLAGS = $(AM_CPPFLAGS) $(HTTPD_CPPFLAGS)
# Children call into the module from malloc until they exit, so it is never unmapped.
mod_memtrack_la_LDFLAGS = -module -avoid-version -Wl,-z,nodelete -Wl,-z,now
# An unwinder of its own: the shared one calls malloc with its lock held, and libunwind replaces it.
mod_memtrack_la_LDFLAGS += -Wc,-static-libgcc
mod_memtrack_la_LIBADD = libcore.la libcommon.la
mod_memtrack_la_SOURCES = \
    mod_memtrack.c \
    src/httpd/features/api.c \
    src/httpd/features/app_reports.c \
    src/httpd/child.c \
    src/httpd/directives.c \
    src/httpd/status/gather.c \
    src/httpd/logs.c \
    src/httpd/features/lua.c \
    src/httpd/naming.c \
    src/httpd/features/panel.c \
    src/httpd/parent.c \
    src/httpd/features/profiling.c \
    src/httpd/record.c \
    src/httpd/request.c \
    src/httpd/features/server_timing.c \
    src/httpd/status/handler.c \
    src/httpd/status/actions.c \
    src/httpd/status/guard.c \
    src/httpd/status/profile.c \
    src/httpd/status/section.c \
    src/httpd/features/tracing.c

# What the module does without httpd, so that unit tests can run it too.

libcore_la_LIBADD = -ldl -lpthread -lm
libcore_la_SOURCES = \
    src/account/account.c \
    src/growth/rule.c \
    src/account/kept_routes.c \
    src/account/ledger.c \
    src/account/ledger_ranges.c \
    src/account/capture.c \
    src/account/trace.c \
    src/format/app_report.c \
    src/model/trace_nodes.c \
    src/httpd/status/function_names.c \
    src/probe/heap.c \
    src/probe/mappings.c \
    src/probe/objects.c \
    src/runtime/php.c \
    src/httpd/pools/walk.c \
    src/httpd/pools/wrappers.c \
    src/httpd/probes.c \
    src/base/process.c \
    src/runtime/python.c \
    src/probe/rebind.c \
    src/probe/stack.c \
    src/httpd/pools/strings.c \
    src/store/children.c \
    src/store/gauges.c \
    src/store/interned.c \
    src/store/kept.c \
    src/collector/log.c \
    src/collector/log_folder.c \
    src/store/names.c \
    src/store/profile_read.c \
    src/store/profile_table.c \
    src/store/read.c \
    src/store/segment.c \
    src/store/series.c \
    src/store/shared.c \
    src/store/table.c \
    src/store/tally.c \
    src/store/traces.c \
    src/store/worst.c

# The model and the formats, which the module and the command share.

libcommon_la_LIBADD = $(JANSSON_LIBS) -lm
libcommon_la_SOURCES = \
    src/format/auto.c \
    src/format/compact.c \
    src/html/flame.c \
    src/format/gcstat.c \
    src/format/health.c \
    src/html/markup.c \
    src/html/capacity.c \
    src/html/chart.c \
    src/html/children.c \
    src/html/findings.c \
    src/html/frame.c \
    src/html/legend.c \
    src/html/page.c \
    src/html/parts.c \
    src/html/profile.c \
    src/html/requests.c \
    src/html/route_page.c \
    src/html/routes.c \
    src/html/tree.c \
    src/html/view.c \
    src/format/json.c \
    src/format/log_line.c \
    src/format/output.c \
    src/format/prometheus.c \
    src/format/url_log.c \
    src/model/schema.c \
    src/model/findings.c \
    src/model/findings_processes.c \
    src/model/findings_routes.c \
    src/model/findings_sizing.c \
    src/model/measures.c \
    src/model/profile.c \
    src/model/profile_groups.c \
    src/model/route.c \
    src/model/route_key.c \
    src/model/trend.c \
    src/model/human.c \
    src/model/view.c

if HAVE_PPROF
AM_CPPFLAGS += $(PPROF_CFLAGS)
libcommon_la_LIBADD += $(PPROF_LIBS)
libcommon_la_SOURCES += src/format/pprof_read.c src/format/pprof_write.c
nodist_libcommon_la_SOURCES = pprof.pb-c.c pprof.pb-c.h
BUILT_SOURCES += pprof.pb-c.h
endif
pprof.pb-c.h: pprof.pb-c.c ;
pprof.pb-c.c: src/format/pprof.proto
	$(AM_V_GEN)protoc-c --proto_path=$(srcdir)/src/format --c_out=. pprof.proto
CLEANFILES += pprof.pb-c.c pprof.pb-c.h
EXTRA_DIST += src/format/pprof.proto

# Each list of files in htdocs/ is joined into the bytes of one C array.
page_style = htdocs/theme.css htdocs/page.css htdocs/profile.css htdocs/sections.css \
    htdocs/chart.css htdocs/tree.css
page_script = htdocs/page.js htdocs/flame.js
panel_style = htdocs/theme.css htdocs/tree.css htdocs/panel.css
embedded = page_style.inc page_script.inc panel_style.inc
panel_style.inc: $(panel_style)
page_style.inc: $(page_style)
page_script.inc: $(page_script)
$(embedded):
	$(AM_V_GEN)cat $^ | od -An -v -to1 | sed "s/[0-7][0-7]*/'\\\\&',/g" >$@
BUILT_SOURCES += $(embedded)
CLEANFILES += $(embedded)
EXTRA_DIST += $(page_style) $(page_script) $(panel_style)

# The memtrack command.

if HAVE_TOOL
bin_PROGRAMS = memtrack
dist_man_MANS = docs/memtrack.1
endif
memtrack_CPPFLAGS = $(AM_CPPFLAGS) $(TOOL_CFLAGS)
memtrack_LDADD = libcommon.la $(TOOL_LIBS) $(APR_LIBS) -lpthread
memtrack_SOURCES = \
    src/cli/commands/boot.c \
    src/cli/budget.c \
    src/cli/commands/check.c \
    src/cli/command.c \
    src/cli/commands/diff.c \
    src/cli/input/fleet.c \
    src/cli/floors.c \
    src/cli/terminal/grid.c \
    src/cli/terminal/listing.c \
    src/cli/log_summary.c \
    src/cli/commands/logs.c \
    src/cli/main.c \
    src/cli/input/mappings.c \
    src/cli/commands/merge.c \
    src/cli/terminal/plot.c \
    src/cli/profiles/input.c \
    src/cli/profiles/tables.c \
    src/cli/commands/push.c \
    src/cli/input/redis.c \
    src/cli/commands/report.c \
    src/cli/profiles/options.c \
    src/cli/profiles/resolve.c \
    src/cli/commands/routes.c \
    src/cli/commands/save.c \
    src/cli/input/snapshots.c \
    src/cli/commands/soak.c \
    src/cli/soak_verdict.c \
    src/cli/input/source.c \
    src/format/symbols.c \
    src/format/compact_read.c \
    src/format/gcstat_read.c \
    src/format/json_read.c

# What is installed beside them.

include_HEADERS = include/mod_memtrack.h
dist_pkgdata_DATA = reporters/memtrack_reporter.php reporters/memtrack_reporter.rb
monitoringdir = $(pkgdatadir)/monitoring
dist_monitoring_DATA = monitoring/alerts.yml
EXTRA_DIST += monitoring/alerts_test.yml

# Tests and checks.

# A unit test is one line here, for t/unit/test_NAME.c. It links with LDADD, or its own _LDADD.
unit_tests =

unit_tests += t/unit/test_findings t/unit/test_html t/unit/test_trend

unit_tests += t/unit/test_app_report t/unit/test_trace
unit_tests += t/unit/test_floors t/unit/test_gcstat
t_unit_test_floors_SOURCES = t/unit/test_floors.c src/cli/floors.c
t_unit_test_gcstat_SOURCES = t/unit/test_gcstat.c src/format/gcstat_read.c
unit_tests += t/unit/test_profile_table

unit_tests += t/unit/test_growth t/unit/test_ledger t/unit/test_route_key t/unit/test_table \
    t/unit/test_scribbles t/unit/test_tally

LDADD = libcore.la libcommon.la $(CMOCKA_LIBS) $(APR_LIBS) -lpthread
if HAVE_CMOCKA
check_PROGRAMS = $(unit_tests)
endif

check_LTLIBRARIES = t/site/mod_habits.la t/site/mod_caller.la t/site/faults.la
t_site_mod_habits_la_CPPFLAGS = $(AM_CPPFLAGS) $(HTTPD_CPPFLAGS)
# A compiler removes allocations that nothing reads. -rpath makes libtool build a shared object.
t_site_mod_habits_la_CFLAGS = $(AM_CFLAGS) -fno-builtin -fno-inline -fno-optimize-sibling-calls
t_site_mod_habits_la_LDFLAGS = -module -avoid-version -rpath $(abs_builddir)
t_site_mod_caller_la_CPPFLAGS = $(t_site_mod_habits_la_CPPFLAGS)
t_site_mod_caller_la_CFLAGS = $(t_site_mod_habits_la_CFLAGS)
t_site_mod_caller_la_LDFLAGS = $(t_site_mod_habits_la_LDFLAGS)
t_site_faults_la_LDFLAGS = $(t_site_mod_habits_la_LDFLAGS)

test-programs: all
	$(MAKE) $(check_LTLIBRARIES) $(check_PROGRAMS)

check-unit: $(BUILT_SOURCES)
	@test -n "$(check_PROGRAMS)" || { echo "the unit tests need cmocka" >&2; exit 1; }
	$(MAKE) $(check_PROGRAMS)
	@status=0; for test in $(check_PROGRAMS); do ./$$test || status=1; done; exit $$status

# Distributions install pytest and selenium for their own Python, which need not be first on PATH.
PYTEST = /usr/bin/python3 -B -m pytest
check-server: all $(check_LTLIBRARIES)
	MEMTRACK_BUILD=$(abs_builddir) APXS=$(APXS) $(PYTEST) $(PYTEST_FLAGS) $(srcdir)/t

check-local: check-unit check-server

# For clang-tidy and editors.
print-compile-flags:
	@echo $(DEFAULT_INCLUDES) $(mod_memtrack_la_CPPFLAGS) $(memtrack_CPPFLAGS) $(AM_CFLAGS)

.PHONY: test-programs check-unit check-server print-compile-flags
EXTRA_DIST += quickstart .clang-format .clang-tidy .flake8 .rubocop.yml htdocs/.eslintrc.json \
    t/pytest.ini t/run-all t/site/demo.conf t/site/rails t/site/www \
    $(wildcard $(srcdir)/t/*.py $(srcdir)/t/*/*.py $(srcdir)/t/unit/*.h) \
    $(wildcard $(srcdir)/t/long/fuzz/*.[ch])

# Packaging.

EXTRA_DIST += .gitignore \
    $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/*.png) \
    debian/changelog debian/control debian/copyright debian/rules debian/source/format \
    debian/memtrack.conf debian/memtrack.load \
    $(addprefix debian/libapache2-mod-memtrack.,apache2 docs postinst postrm)
