CORE_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/src
AM_CPPFLAGS = $(CORE_CPPFLAGS) -I$(srcdir)/include $(APR_CPPFLAGS) $(JANSSON_CFLAGS)
# Hooks and callbacks have the parameters that their callers choose.
# Without a PLT, a request touches one page fewer.
# Counters that are added to in pairs stall the next wrapper that reads one of them.
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wno-unused-parameter -fvisibility=hidden -fno-plt \
    -fno-tree-slp-vectorize $(WERROR)

noinst_HEADERS = $(wildcard $(srcdir)/src/*/*.h $(srcdir)/src/*/*/*.h)
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md LICENSE README.md

# Each folder's build.am adds its files to one of these.
# docs/internals/architecture.md has the layers.

noinst_LTLIBRARIES = libbase.la libcore.la
if WITH_MODULE
noinst_LTLIBRARIES += libcommon.la libserver.la
module_LTLIBRARIES = mod_memtrack.la
endif

# For everything else: base and growth.
libbase_la_SOURCES =
libbase_la_CPPFLAGS = $(CORE_CPPFLAGS)
libbase_la_LIBADD = -lm

# What runs inside a worker, with neither APR nor httpd: account, probe, inspect and runtime.
libcore_la_SOURCES =
libcore_la_CPPFLAGS = $(CORE_CPPFLAGS) $(RUNTIME_CPPFLAGS)
libcore_la_LIBADD = -ldl -lpthread -lrt

# What the module and the command share: model, format and html.
libcommon_la_SOURCES =
libcommon_la_LIBADD = $(JANSSON_LIBS)

# What the module does without httpd, so that unit tests can run it too: store and collector.
libserver_la_SOURCES =

mod_memtrack_la_CPPFLAGS = $(AM_CPPFLAGS) $(HTTPD_CPPFLAGS)
# Children call into the module from malloc until they exit, so it is never unmapped.
mod_memtrack_la_LDFLAGS = -module -avoid-version -Wl,-z,nodelete -Wl,-z,now
# An unwinder of its own: the shared one calls malloc with its lock held, and libunwind replaces it.
mod_memtrack_la_LDFLAGS += -Wc,-static-libgcc
mod_memtrack_la_LIBADD = libserver.la libcommon.la libagent.la libcore.la libbase.la
mod_memtrack_la_SOURCES = mod_memtrack.c

if HAVE_TOOL
bin_PROGRAMS = memtrack
dist_man_MANS = docs/memtrack.1
endif
memtrack_CPPFLAGS = $(AM_CPPFLAGS) $(TOOL_CFLAGS)
memtrack_LDADD = librun.la libcommon.la libbase.la $(TOOL_LIBS) $(APR_LIBS) -lpthread
memtrack_SOURCES =

include src/base/build.am
include src/account/build.am
include src/probe/build.am
include src/inspect/build.am
include src/runtime/build.am
include src/growth/build.am
include src/agent/build.am
include src/model/build.am
include src/store/build.am
include src/format/build.am
include src/html/build.am
include src/collector/build.am
include src/httpd/build.am
include src/cli/build.am
include t/build.am

# What is installed beside them.

if WITH_MODULE
include_HEADERS = include/mod_memtrack.h
dist_pkgdata_DATA = reporters/memtrack_reporter.php reporters/memtrack_reporter.rb
monitoringdir = $(pkgdatadir)/monitoring
dist_monitoring_DATA = monitoring/alerts.yml monitoring/dashboard.json
endif
EXTRA_DIST += monitoring/alerts_test.yml

# For clang-tidy and editors.
print-compile-flags:
	@echo $(DEFAULT_INCLUDES) $(mod_memtrack_la_CPPFLAGS) $(memtrack_CPPFLAGS) $(AM_CFLAGS) \
	    $(RUNTIME_CPPFLAGS)

.PHONY: print-compile-flags
EXTRA_DIST += quickstart .ci/run .clang-format .clang-tidy .flake8 .rubocop.yml \
    htdocs/.eslintrc.json

# Packaging.

EXTRA_DIST += .gitignore \
    $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/*/*.md $(srcdir)/docs/*.png) \
    debian/changelog debian/control debian/copyright debian/rules debian/source/format \
    debian/memtrack.conf debian/memtrack.ini debian/memtrack.load \
    $(addprefix debian/libapache2-mod-memtrack.,apache2 docs install links postinst postrm prerm) \
    debian/memtrack-agent.install debian/memtrack-agent.manpages \
    $(addprefix debian/php-memtrack.,install php postinst)
