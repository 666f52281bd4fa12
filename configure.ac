AC_PREREQ([2.69])
AC_INIT([mod_memtrack], [2.0.0], [], [mod_memtrack])
AC_CONFIG_SRCDIR([mod_memtrack.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([build-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static pic-only])

AC_ARG_ENABLE([module], [AS_HELP_STRING([--disable-module],
    [build only the agents and "memtrack run", which need no library but libc])],
    [], [enable_module=yes])
AM_CONDITIONAL([WITH_MODULE], [test "$enable_module" != no])
# Without pkg-config, no optional library is found. AS_IF would move the check out of its branch.
if test "$enable_module" = no; then
    PKG_CONFIG=
else
    PKG_PROG_PKG_CONFIG
fi

# httpd, APR and APR-util, all found through apxs.
AC_ARG_WITH([apxs], [AS_HELP_STRING([--with-apxs=PATH], [apxs of the httpd to build for])],
    [APXS=$withval], [APXS=yes])
AS_IF([test "$enable_module" = no], [APXS=false], [
    AS_IF([test "$APXS" = yes], [APXS=
        AC_PATH_PROGS([APXS], [apxs apxs2], [no], [$PATH:/usr/sbin:/usr/local/apache2/bin])])
    AS_IF([! "$APXS" -q INCLUDEDIR >/dev/null 2>&1],
        [AC_MSG_ERROR([no working apxs: install apache2-dev or httpd-devel, or give --with-apxs=PATH.
For only the agents, give --disable-module.])])
    apr_config=$("$APXS" -q APR_CONFIG)
    apu_config=$("$APXS" -q APU_CONFIG)
    # As system headers, so that our warnings are about our code.
    APR_CPPFLAGS=$(echo $("$apr_config" --cppflags --includes) $("$apu_config" --includes) |
        sed 's|-I\(/[[^ ]]*/apr[[^ ]]*\)|-isystem \1|g')
    APR_LIBS="$("$apu_config" --link-ld) $("$apr_config" --link-ld)"
    HTTPD_CPPFLAGS="-isystem $("$APXS" -q INCLUDEDIR)"
    PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11], [],
        [AC_MSG_ERROR([Jansson is missing: install libjansson-dev or jansson-devel])])])
AC_SUBST([APXS])
AC_SUBST([APR_CPPFLAGS])
AC_SUBST([APR_LIBS])
AC_SUBST([HTTPD_CPPFLAGS])

AC_ARG_WITH([moduledir],
    [AS_HELP_STRING([--with-moduledir=DIR],
        [where the module goes @<:@httpd's own modules; LIBDIR/apache2/modules with --prefix@:>@])],
    [moduledir=$withval],
    [AS_IF([test "$prefix" = NONE],
        [moduledir=$("$APXS" -q LIBEXECDIR)], [moduledir='${libdir}/apache2/modules'])])
AC_SUBST([moduledir])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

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
MT_OPTIONAL([LIBDW], [libdw], [the functions and lines of C frames])
MT_OPTIONAL([TOOL], [hiredis libcurl libprotobuf-c yajl zlib], [the memtrack command, but for "memtrack run"], [protoc-c])
MT_OPTIONAL([CMOCKA], [cmocka], [the unit tests])

AC_CHECK_FUNCS([_dl_find_object])

# MT_RUNTIME(NAME, LANGUAGE, A COMMAND THAT PRINTS ITS FLAGS, INCLUDES, WHAT THEY MUST SHOW, NEEDS):
# sets NAME_CPPFLAGS and HAVE_NAME. Nothing is linked. The folders come last in the search, since
# interpreters have headers with very ordinary names.
AC_DEFUN([MT_RUNTIME], [
    AC_ARG_VAR([$1_CPPFLAGS], [where the headers of $2 are])
    AC_MSG_CHECKING([for the headers of $2])
    test -n "$$1_CPPFLAGS" || $1_CPPFLAGS=$($3 2>/dev/null)
    $1_CPPFLAGS=$(printf ' %s' $$1_CPPFLAGS | sed 's| -I| -idirafter |g')
    usual_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS -D_GNU_SOURCE $$1_CPPFLAGS"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([m4_foreach_w([header], [$4], [@%:@include <header>
])_Static_assert($5, "known");])], [have_$1=yes], [have_$1=no])
    CPPFLAGS=$usual_cppflags
    AC_MSG_RESULT([$have_$1])
    AS_IF([test "$have_$1" = yes], [AC_DEFINE([HAVE_$1], [1], [The headers of $2 are there])],
        [$1_CPPFLAGS=; left_out="$left_out
    the frames of $2 scripts (needs $6)"])
    AM_CONDITIONAL([HAVE_$1], [test "$have_$1" = yes])])

MT_RUNTIME([PHP], [PHP], [php-config --includes], [php.h],
    [PHP_MAJOR_VERSION == 8 && PHP_MINOR_VERSION >= 1 && !USING_ZTS && !ZEND_DEBUG],
    [php-dev, 8.1 or later])
MT_RUNTIME([PERL], [Perl], [perl -MExtUtils::Embed -e perl_inc], [EXTERN.h perl.h],
    [PERL_VERSION >= 26 && sizeof ((COP *)0)->cop_file], [libperl-dev, 5.26 or later, with threads])
# Debian has several, and mod_lua names its own.
lua_package=$(grep -ao 'lua5\.[[34]]' "$("$APXS" -q LIBEXECDIR)/mod_lua.so" 2>/dev/null | head -n 1)
MT_RUNTIME([LUA], [Lua],
    [$PKG_CONFIG --cflags ${lua_package:-lua} 2>/dev/null || $PKG_CONFIG --cflags lua], [lua.h],
    [LUA_VERSION_NUM == 503 || LUA_VERSION_NUM == 504], [lib${lua_package:-lua5.3}-dev, for the Lua that mod_lua uses])

# The agents.
runtime_folder=$("$APXS" -q RUNTIMEDIR || echo /run/memtrack)
AC_DEFINE_UNQUOTED([MT_DEFAULT_SOCKET], ["$runtime_folder/memtrack.sock"],
    [Where this httpd has the agents' socket, unless it is told otherwise])
AC_ARG_WITH([phpextensiondir],
    [AS_HELP_STRING([--with-phpextensiondir=DIR],
        [where the PHP extension goes @<:@PHP's own extensions; LIBDIR/php with --prefix@:>@])],
    [phpextensiondir=$withval],
    [AS_IF([test "$prefix" = NONE], [phpextensiondir=$(php-config --extension-dir 2>/dev/null)])])
AC_SUBST([phpextensiondir], [${phpextensiondir:-'${libdir}/php'}])
AS_IF([test "$have_PHP" = no], [left_out="$left_out
    the PHP extension for php-fpm, and WordPress's route names (need php-dev, 8.1 or later)"])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AS_IF([test "$enable_module" = no], [AC_MSG_NOTICE([
  Only "memtrack run" and the agents are built. The PHP extension, which needs php-dev: $have_PHP])],
    [httpd_program=$("$APXS" -q SBINDIR)/$("$APXS" -q TARGET)
     AC_MSG_NOTICE([
  httpd:     $httpd_program
  module in: $moduledir
  left out:  ${left_out:-nothing}])])
