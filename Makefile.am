AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/include $(APR_CPPFLAGS) $(JANSSON_CFLAGS)
# Hooks and callbacks have the parameters that their callers choose.
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wno-unused-parameter -fvisibility=hidden $(WERROR)

noinst_LTLIBRARIES = libcommon.la
noinst_HEADERS = $(wildcard $(srcdir)/include/memtrack/*/*.h)
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE

# The model and the formats, which the module and the tool share.

libcommon_la_LIBADD = $(JANSSON_LIBS) -lm
libcommon_la_SOURCES = \
    src/format/auto.c \
    src/format/gcstat.c \
    src/format/json.c \
    src/format/log_line.c \
    src/format/output.c \
    src/format/url_log.c \
    src/model/fields.c \
    src/model/measures.c \
    src/model/route.c \
    src/model/route_key.c \
    src/model/units.c \
    src/model/view.c

# The page and its findings.

libcommon_la_SOURCES += \
    src/format/html.c \
    src/format/html_frame.c

# Each list of files in htdocs/ is joined into the bytes of one C array.
page_style = htdocs/theme.css htdocs/page.css
page_script = htdocs/page.js
embedded = page_style.inc page_script.inc
page_style.inc: $(page_style)
page_script.inc: $(page_script)
$(embedded):
	$(AM_V_GEN)cat $^ | od -An -v -to1 | sed "s/[0-7][0-7]*/'\\\\&',/g" >$@
BUILT_SOURCES += $(embedded)
CLEANFILES += $(embedded)
EXTRA_DIST += $(page_style) $(page_script)

# The module.

module_LTLIBRARIES = mod_memtrack.la
mod_memtrack_la_CPPFLAGS = $(AM_CPPFLAGS) $(HTTPD_CPPFLAGS)
# Children call into the module from malloc until they exit, so it is never unmapped.
mod_memtrack_la_LDFLAGS = -module -avoid-version -Wl,-z,nodelete -Wl,-z,now
mod_memtrack_la_LIBADD = libcommon.la
mod_memtrack_la_SOURCES = \
    mod_memtrack.c

# The profile's formats, and the memtrack command.

if HAVE_TOOL
bin_PROGRAMS = memtrack
dist_man_MANS = docs/memtrack.1
endif
memtrack_CPPFLAGS = $(AM_CPPFLAGS) $(TOOL_CFLAGS)
memtrack_LDADD = libcommon.la $(TOOL_LIBS) $(APR_LIBS)
memtrack_SOURCES = \
    src/cli/command.c \
    src/cli/main.c \
    src/cli/source.c \
    src/cli/table.c

# The command's fleet, log and baseline subcommands.

# Tests and checks.

# What is installed beside the module.
