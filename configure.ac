AC_PREREQ([2.69])
AC_INIT([mod_memtrack], [1.0.0], [], [mod_memtrack])
AC_CONFIG_SRCDIR([mod_memtrack.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([build-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static pic-only])
PKG_PROG_PKG_CONFIG

# httpd, APR and APR-util, all found through apxs.
AC_ARG_WITH([apxs], [AS_HELP_STRING([--with-apxs=PATH], [apxs of the httpd to build for])],
    [APXS=$withval], [APXS=yes])
AS_IF([test "$APXS" = yes],
    [APXS=; AC_PATH_PROGS([APXS], [apxs apxs2], [no], [$PATH:/usr/sbin:/usr/local/apache2/bin])])
AS_IF([! "$APXS" -q INCLUDEDIR >/dev/null 2>&1],
    [AC_MSG_ERROR([no working apxs: install apache2-dev or httpd-devel, or give --with-apxs=PATH])])
apr_config=$("$APXS" -q APR_CONFIG)
apu_config=$("$APXS" -q APU_CONFIG)
httpd=$("$APXS" -q SBINDIR)/$("$APXS" -q TARGET)
AC_SUBST([APXS])
# As system headers, so that our warnings are about our code.
AC_SUBST([APR_CPPFLAGS], ["$(echo $("$apr_config" --cppflags --includes) $("$apu_config" --includes) |
    sed 's|-I\(/[[^ ]]*/apr[[^ ]]*\)|-isystem \1|g')"])
AC_SUBST([APR_LIBS], ["$("$apu_config" --link-ld) $("$apr_config" --link-ld)"])
AC_SUBST([HTTPD_CPPFLAGS], ["-isystem $("$APXS" -q INCLUDEDIR)"])

AC_ARG_WITH([moduledir],
    [AS_HELP_STRING([--with-moduledir=DIR],
        [where the module goes @<:@httpd's own modules; LIBDIR/apache2/modules with --prefix@:>@])],
    [moduledir=$withval],
    [AS_IF([test "$prefix" = NONE],
        [moduledir=$("$APXS" -q LIBEXECDIR)], [moduledir='${libdir}/apache2/modules'])])
AC_SUBST([moduledir])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11], [],
    [AC_MSG_ERROR([Jansson is missing: install libjansson-dev or jansson-devel])])

# MT_OPTIONAL(NAME, PKG-CONFIG MODULES, WHAT IS LOST, [A PROGRAM THAT IT NEEDS TOO]): sets
# NAME_CFLAGS, NAME_LIBS and HAVE_NAME.
left_out=
AC_DEFUN([MT_OPTIONAL], [
    PKG_CHECK_MODULES([$1], [$2], [have_$1=yes], [have_$1=no])
    m4_ifval([$4], [command -v $4 >/dev/null || have_$1=no])
    AS_IF([test "$have_$1" = yes], [AC_DEFINE([HAVE_$1], [1], [$2 is there])],
        [left_out="$left_out
    $3 (needs $2[]m4_ifval([$4], [ $4]))"])
    AM_CONDITIONAL([HAVE_$1], [test "$have_$1" = yes])])

MT_OPTIONAL([PPROF], [libprotobuf-c zlib], [?pprof], [protoc-c])
MT_OPTIONAL([TOOL], [hiredis libcurl libdw libelf libprotobuf-c zlib], [the memtrack command], [protoc-c])
MT_OPTIONAL([CMOCKA], [cmocka], [the unit tests])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AC_MSG_NOTICE([
  httpd:     $httpd
  module in: $moduledir
  left out:  ${left_out:-nothing}])
