/* memtrack_agent.so, which "memtrack run" has Python and Ruby load. Python calls the plain
 * functions through ctypes, and those of builtins.c for each request. Ruby requires it as an
 * extension. It is built with the headers of neither, so one file serves every version. All calls
 * are made with the interpreter's lock. */
#include "agent/exports.h"

#include "agent/agent.h"
#include "agent/django_spans.h"
#include "agent/extras.h"
#include "agent/flask_routes.h"
#include "agent/python_scripts.h"
#include "agent/spans.h"
#include "runtime/django.h"

/* The arguments are mt_agent_server's, and the server's own socket. Returns NULL or a shortfall;
 * with a `refusal` that is not empty, the worker declines. */
MT_EXPORTED const char *memtrack_agent_start(const char *socket_path, const char *kind,
                                             const char *name, const char *address,
                                             const char *setting, int max_workers, int threads,
                                             uint64_t release, bool is_irreplaceable,
                                             const char *refusal)
{
    mt_agent_server server = {kind,
                              name,
                              setting,
                              max_workers,
                              threads,
                              strcmp(kind, "passenger") ? MT_BY_HTTP : MT_BY_PASSENGER,
                              mt_backend_identity(address, ""),
                              release,
                              is_irreplaceable};
    if (*refusal) {
        mt_agent_decline(socket_path, &server, refusal);
        return refusal;
    }
    const char *shortfall = mt_agent_start(socket_path);
    mt_agent_introduce(&server);
    mt_python_scripts_start();
    mt_flask_routes_prepare(mt_agent_name);
    return shortfall;
}

MT_EXPORTED void memtrack_agent_start_django(void)
{
    mt_django_start();
}

MT_EXPORTED void memtrack_agent_keep_load_costs(const char *text)
{
    mt_extras_keep_load_costs(text);
}

MT_EXPORTED void memtrack_agent_say_goodbye(void)
{
    mt_agent_say_goodbye();
}

/* The few functions of Ruby's C API that are needed. Weak, since Python has none of them. */

typedef uintptr_t ruby_value;

#define FROM_RUBY extern __attribute__((weak, visibility("default")))
FROM_RUBY ruby_value rb_define_module(const char *name);
FROM_RUBY void rb_define_module_function(ruby_value module, const char *name, void *function,
                                         int arguments);
FROM_RUBY char *rb_string_value_cstr(volatile ruby_value *string);
FROM_RUBY ruby_value rb_str_new_cstr(const char *text);
FROM_RUBY long rb_num2long(ruby_value number);
FROM_RUBY unsigned long long rb_num2ull(ruby_value number);
FROM_RUBY ruby_value rb_ull2inum(unsigned long long number);

/* False is 0 in every Ruby, and any object is true. */
static ruby_value ruby_truth(bool is_true, ruby_value object)
{
    return is_true ? object : 0;
}

#define TEXT(string) rb_string_value_cstr(&(string))

static ruby_value ruby_start(ruby_value module, ruby_value socket_path, ruby_value kind,
                             ruby_value name, ruby_value address, ruby_value setting,
                             ruby_value max_workers, ruby_value threads, ruby_value release,
                             ruby_value is_irreplaceable, ruby_value refusal)
{
    const char *shortfall = memtrack_agent_start(
        TEXT(socket_path), TEXT(kind), TEXT(name), TEXT(address), TEXT(setting),
        (int)rb_num2long(max_workers), (int)rb_num2long(threads), rb_num2ull(release),
        is_irreplaceable != 0, TEXT(refusal));
    return shortfall ? rb_str_new_cstr(shortfall) : ruby_truth(false, module);
}

MT_WARM static ruby_value ruby_open(ruby_value module, ruby_value ticket)
{
    return rb_ull2inum(mt_agent_open(TEXT(ticket)));
}

MT_WARM static ruby_value ruby_switch(ruby_value module, ruby_value handle)
{
    return rb_ull2inum(mt_agent_switch(rb_num2ull(handle)));
}

static ruby_value ruby_current(ruby_value module)
{
    return rb_ull2inum(mt_agent_current());
}

static ruby_value ruby_begin_thread(ruby_value module, ruby_value creator)
{
    mt_agent_begin_thread(rb_num2ull(creator));
    return module;
}

static ruby_value ruby_hold(ruby_value module, ruby_value handle)
{
    return ruby_truth(mt_agent_hold(rb_num2ull(handle)), module);
}

static ruby_value ruby_release(ruby_value module, ruby_value handle)
{
    mt_agent_release(rb_num2ull(handle));
    return module;
}

MT_WARM static ruby_value ruby_name(ruby_value module, ruby_value route)
{
    mt_agent_name(TEXT(route));
    return module;
}

MT_WARM static ruby_value ruby_close(ruby_value module, ruby_value handle, ruby_value status)
{
    if (rb_num2ull(handle)) {
        mt_extras_read_gauges(mt_ruby_gauges);
    }
    return ruby_truth(mt_agent_close(rb_num2ull(handle), (int)rb_num2long(status)), module);
}

MT_WARM static ruby_value ruby_is_traced(ruby_value module)
{
    return ruby_truth(mt_spans_are_wanted(), module);
}

static ruby_value ruby_open_span(ruby_value module, ruby_value name, ruby_value runs,
                                 ruby_value micros)
{
    mt_spans_open(TEXT(name), (mt_collections){rb_num2long(runs), rb_num2long(micros)});
    return module;
}

static ruby_value ruby_close_span(ruby_value module, ruby_value runs, ruby_value micros)
{
    mt_spans_close((mt_collections){rb_num2long(runs), rb_num2long(micros)});
    return module;
}

static ruby_value ruby_take_spans(ruby_value module)
{
    return rb_str_new_cstr(mt_spans_take());
}

static ruby_value ruby_keep_load_costs(ruby_value module, ruby_value text)
{
    mt_extras_keep_load_costs(TEXT(text));
    return module;
}

static ruby_value ruby_say_goodbye(ruby_value module)
{
    mt_agent_say_goodbye();
    return module;
}

MT_EXPORTED void Init_memtrack_agent(void)
{
    ruby_value module = rb_define_module("MemtrackAgent");
    rb_define_module_function(module, "start_worker", ruby_start, 10);
    rb_define_module_function(module, "open_request", ruby_open, 1);
    rb_define_module_function(module, "switch_request", ruby_switch, 1);
    rb_define_module_function(module, "current_request", ruby_current, 0);
    rb_define_module_function(module, "begin_thread", ruby_begin_thread, 1);
    rb_define_module_function(module, "hold_request", ruby_hold, 1);
    rb_define_module_function(module, "release_request", ruby_release, 1);
    rb_define_module_function(module, "name_route", ruby_name, 1);
    rb_define_module_function(module, "close_request", ruby_close, 2);
    rb_define_module_function(module, "traced?", ruby_is_traced, 0);
    rb_define_module_function(module, "open_span", ruby_open_span, 3);
    rb_define_module_function(module, "close_span", ruby_close_span, 2);
    rb_define_module_function(module, "take_spans", ruby_take_spans, 0);
    rb_define_module_function(module, "keep_load_costs", ruby_keep_load_costs, 1);
    rb_define_module_function(module, "say_goodbye", ruby_say_goodbye, 0);
}
