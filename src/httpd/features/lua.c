/* require "memtrack" for mod_lua's scripts.
 *
 * The module is built without Lua, and calls the very library that mod_lua was linked with. The
 * few functions that it needs are the same in Lua 5.3 and 5.4. */
#include <dlfcn.h>

#include "httpd/features/api.h"
#include "httpd/record.h"
#include "httpd/features/tracing.h"

typedef struct lua_State lua_State;
typedef int lua_function(lua_State *);
typedef int lua_continuation(lua_State *, int status, intptr_t context);
typedef struct {
    const char *name;
    lua_function *function;
} lua_entry;

enum { LUA_YIELD = 1, LUA_MULTRET = -1 };

/* X(result, name, parameters). Only Lua 5.3 and later have lua_rotate. */
#define LUA_FUNCTIONS(X)                                                           \
    X(void, lua_rotate, (lua_State *, int, int))                                   \
    X(void, lua_createtable, (lua_State *, int, int))                              \
    X(int, lua_error, (lua_State *))                                               \
    X(int, lua_gettop, (lua_State *))                                              \
    X(int, lua_pcallk, (lua_State *, int, int, int, intptr_t, lua_continuation *)) \
    X(void, lua_pushboolean, (lua_State *, int))                                   \
    X(void, lua_pushinteger, (lua_State *, long long))                             \
    X(void, lua_pushnil, (lua_State *))                                            \
    X(void, lua_settop, (lua_State *, int))                                        \
    X(void, luaL_checkany, (lua_State *, int))                                     \
    X(const char *, luaL_checklstring, (lua_State *, int, size_t *))               \
    X(double, luaL_checknumber, (lua_State *, int))                                \
    X(void, luaL_requiref, (lua_State *, const char *, lua_function *, int))       \
    X(void, luaL_setfuncs, (lua_State *, const lua_entry *, int))

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define DECLARE(result, name, parameters) static result(*name) parameters;
LUA_FUNCTIONS(DECLARE)

/* The stack holds the span's name, and then the block's results or its error. */
static int end_span(lua_State *lua, int status, intptr_t span)
{
    mt_tracing_close_span(mt_bound_request(), (uintptr_t)span);
    return status > LUA_YIELD ? lua_error(lua) : lua_gettop(lua) - 1;
}

static int span(lua_State *lua)
{
    const char *name = luaL_checklstring(lua, 1, NULL);
    luaL_checkany(lua, 2);
    intptr_t opened = (intptr_t)mt_tracing_open_span(mt_bound_request(), NULL, name);
    int status = lua_pcallk(lua, lua_gettop(lua) - 2, LUA_MULTRET, 0, opened, end_span);
    return end_span(lua, status, opened);
}

static int figure(lua_State *lua)
{
    const char *name = luaL_checklstring(lua, 1, NULL);
    int64_t value = mt_bound_request() ? mt_request_figure(mt_bound_request(), name) : MT_ABSENT;
    if (value == MT_ABSENT) {
        lua_pushnil(lua);
    }
    else {
        lua_pushinteger(lua, value);
    }
    return 1;
}

static int route(lua_State *lua)
{
    const char *name = luaL_checklstring(lua, 1, NULL);
    mt_request *request = mt_bound_request();
    if (request && request->progress.included_script != lua) {
        mt_api_route(request, name);
    }
    return 0;
}

static int gauge(lua_State *lua)
{
    const char *name = luaL_checklstring(lua, 1, NULL);
    double value = luaL_checknumber(lua, 2);
    lua_pushboolean(lua, mt_bound_request() && mt_api_gauge(mt_bound_request(), name, value));
    return 1;
}

static int open_library(lua_State *lua)
{
    static const lua_entry entries[] = {
        {"span", span}, {"figure", figure}, {"route", route}, {"gauge", gauge}, {NULL, NULL}};
    lua_createtable(lua, 0, MT_COUNT_OF(entries) - 1);
    luaL_setfuncs(lua, entries, 0);
    return 1;
}

static bool has_functions;

/* mod_lua runs no earlier hook, so the library is not there yet while a script's file is read. */
static int offer_library(lua_State *lua, request_rec *r)
{
    mt_request *request = mt_own_request(r);
    if (request) {
        request->progress.included_script = r->main ? lua : NULL;
    }
    if (has_functions) {
        luaL_requiref(lua, "memtrack", open_library, false);
        lua_settop(lua, -2);
    }
    return DECLINED;
}

static void find_functions(void)
{
    const module *mod_lua = ap_find_linked_module("mod_lua.c");
    Dl_info object;
    void *library = mod_lua && dladdr(mod_lua, &object)
                        ? dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    has_functions = library != NULL;
    if (library) {
#define FIND(result, name, parameters) \
    has_functions &= !!(*(void **)&(name) = dlsym(library, #name));
        LUA_FUNCTIONS(FIND)
        dlclose(library);
    }
}

void mt_lua_register(void)
{
    ap_hook_optional_fn_retrieve(find_functions, NULL, NULL, APR_HOOK_MIDDLE);
    apr_optional_hook_add("lua_request", (void (*)(void))offer_library, NULL, NULL,
                          APR_HOOK_MIDDLE);
}
