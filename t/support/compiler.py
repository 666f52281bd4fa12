"""Small libraries and httpd modules, built from a test's own text."""

import os

from . import paths
from .process import output

# The test's source defines `serve`, and may define PREPARE to run in the parent.
MODULE = """
#include <httpd.h>
#include <http_config.h>
#include <http_protocol.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
{source}
#ifndef PREPARE
#define PREPARE
#endif
static int handle(request_rec *r)
{{
    if (strcmp(r->handler, "{name}")) return DECLINED;
    serve(r);
    ap_rputs("done", r);
    return OK;
}}
static void hook(apr_pool_t *pool) {{ PREPARE; ap_hook_handler(handle, 0, 0, APR_HOOK_MIDDLE); }}
module {name}_module = {{STANDARD20_MODULE_STUFF, 0, 0, 0, 0, 0, hook}};
"""


def library(folder, name, source, *flags):
    """Builds `name`, such as list.c or list.cc, without optimising any allocation away."""
    (folder / name).write_text(source)
    built = (folder / name).with_suffix(".so")
    output("g++" if name.endswith(".cc") else "gcc", "-shared", "-fPIC", "-g", "-fno-builtin",
           "-D_GNU_SOURCE", "-o", built, folder / name, *flags)
    return built


def module(folder, name, source, *flags):
    """The directives that load a module made of `source`, and give it every path below /NAME."""
    stem = os.path.splitext(name)[0]
    built = library(folder, name, MODULE.format(name=stem, source=source), *flags,
                    "-I", paths.apxs("INCLUDEDIR"), "-I", paths.apxs("APR_INCLUDEDIR"))
    return f"LoadModule {stem}_module {built}\n<Location /{stem}>\nSetHandler {stem}\n</Location>\n"
