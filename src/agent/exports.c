/* memtrack_agent.so, which "memtrack run" has gunicorn and puma load. Python calls the plain
 * functions through ctypes, and Ruby requires it as an extension. It is built with the headers of
 * neither, so one file serves every version. All calls are made with the interpreter's lock. */
#include "agent/agent.h"
#include "runtime/django.h"

#define EXPORTED __attribute__((visibility("default")))

static const char *start(mt_backend_kind kind, const char *socket_path, const char *name,
                         int max_workers, int threads, uint64_t release)
{
    const char *shortfall = mt_agent_start(socket_path);
    mt_agent_introduce(kind, name, max_workers, threads, release);
    return shortfall;
}

EXPORTED const char *memtrack_agent_start_gunicorn(const char *socket_path, const char *name,
                                                   int max_workers, int threads, uint64_t release)
{
    mt_django_start();
    return start(MT_GUNICORN, socket_path, name, max_workers, threads, release);
}

EXPORTED bool memtrack_agent_open(const char *ticket)
{
    return mt_agent_open(ticket);
}

EXPORTED void memtrack_agent_name_django(void *arguments, void *response)
{
    char route[MT_WIRE_ROUTE_SIZE];
    if (mt_django_route(arguments, response, route, sizeof route)) {
        mt_agent_name(route);
    }
}

EXPORTED bool memtrack_agent_close(int status)
{
    mt_agent_stop(status);
    return mt_agent_close();
}

EXPORTED void memtrack_agent_say_goodbye(void)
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

/* False is 0 in every Ruby, and any object is true. */
static ruby_value ruby_truth(bool is_true, ruby_value object)
{
    return is_true ? object : 0;
}

static ruby_value ruby_start(ruby_value module, ruby_value socket_path, ruby_value name,
                             ruby_value max_workers, ruby_value threads, ruby_value release)
{
    const char *shortfall = start(MT_PUMA, rb_string_value_cstr(&socket_path),
                                  rb_string_value_cstr(&name), (int)rb_num2long(max_workers),
                                  (int)rb_num2long(threads), (uint64_t)rb_num2long(release));
    if (!rb_num2long(max_workers)) {
        mt_agent_never_retire(); /* puma starts another only in a cluster */
    }
    return shortfall ? rb_str_new_cstr(shortfall) : ruby_truth(false, module);
}

static ruby_value ruby_open(ruby_value module, ruby_value ticket)
{
    return ruby_truth(mt_agent_open(rb_string_value_cstr(&ticket)), module);
}

static ruby_value ruby_name(ruby_value module, ruby_value route)
{
    mt_agent_name(rb_string_value_cstr(&route));
    return module;
}

static ruby_value ruby_close(ruby_value module, ruby_value status)
{
    return ruby_truth(memtrack_agent_close((int)rb_num2long(status)), module);
}

static ruby_value ruby_say_goodbye(ruby_value module)
{
    mt_agent_say_goodbye();
    return module;
}

EXPORTED void Init_memtrack_agent(void)
{
    ruby_value module = rb_define_module("MemtrackAgent");
    rb_define_module_function(module, "start_worker", ruby_start, 5);
    rb_define_module_function(module, "open_request", ruby_open, 1);
    rb_define_module_function(module, "name_route", ruby_name, 1);
    rb_define_module_function(module, "close_request", ruby_close, 1);
    rb_define_module_function(module, "say_goodbye", ruby_say_goodbye, 0);
}
