/* Lua's frames, through its debug interface. Lua has no current state, so the calls that enter one
 * are wrapped to learn which this thread runs. */
#include "runtime/runtime.h"

#ifdef HAVE_LUA

#include <lua.h>
#include <string.h>

#include "probe/heap.h"
#include "probe/rebind.h"
#include "probe/stack.h"

enum { MOST_LEVELS = 500 }; /* Lua counts from the top to find each */

/* A state that this thread has entered, and the one from which it did. */
typedef struct entry {
    lua_State *state;
    const struct entry *outer;
} entry;

static struct {
    MT_POINTER_TO(lua_getstack);
    MT_POINTER_TO(lua_getinfo);
    MT_POINTER_TO(lua_pcallk);
    int (*lua_resume)(lua_State *, lua_State *, int, int *); /* the last is new in 5.4 */
} lua;

static pthread_key_t innermost;
static bool is_bound;

/* A call with a continuation may be left by a jump. It runs in a coroutine, which is known. */
static int wrap_pcallk(lua_State *state, int arguments, int results, int handler,
                       lua_KContext context, lua_KFunction continuation)
{
    entry entered = {state, pthread_getspecific(innermost)};
    if (continuation || (entered.outer && entered.outer->state == state)) {
        return lua.lua_pcallk(state, arguments, results, handler, context, continuation);
    }
    pthread_setspecific(innermost, &entered);
    int status = lua.lua_pcallk(state, arguments, results, handler, context, continuation);
    pthread_setspecific(innermost, entered.outer);
    return status;
}

static int wrap_resume(lua_State *state, lua_State *from, int arguments, int *results)
{
    entry entered = {state, pthread_getspecific(innermost)};
    pthread_setspecific(innermost, &entered);
    int status = lua.lua_resume(state, from, arguments, results);
    pthread_setspecific(innermost, entered.outer);
    return status;
}

/* A call's record starts with the place of its function in the state's stack. That stack may be the
 * very block that realloc has just moved. */
static bool is_moving(const lua_Debug *call)
{
    return mt_heap_is_moving(*(const void *const *)call->i_ci);
}

static bool read_state(mt_script_walk *walk, lua_State *state)
{
    lua_Debug call;
    for (int level = 0; level < MOST_LEVELS && lua.lua_getstack(state, level, &call) &&
                        !is_moving(&call) && lua.lua_getinfo(state, "Sln", &call);
         level++) {
        const char *file = *call.source == '@' ? call.source + 1 : call.short_src;
        if (call.currentline > 0 &&
            !mt_walk_add(walk, &(mt_script_frame){.file = {file, SIZE_MAX},
                                                  .function = {call.name, SIZE_MAX},
                                                  .line = (uint32_t)call.currentline})) {
            return false;
        }
    }
    return true;
}

static void read_frames(mt_script_walk *walk)
{
    const entry *at = walk->interrupted ? NULL : pthread_getspecific(innermost);
    while (at && read_state(walk, at->state)) {
        at = at->outer;
    }
}

/* ModSecurity may have brought another Lua, so mod_lua is asked for its own. */
static void *find_function(const char *name)
{
    Dl_info object;
    void *library = dladdr(dlsym(RTLD_DEFAULT, mt_lua.symbol), &object)
                        ? dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    void *function = library ? dlsym(library, name) : NULL;
    if (library) {
        dlclose(library);
    }
    return function;
}

static void bind(void)
{
    static const mt_binding entries[] = {
        {"lua_pcallk", wrap_pcallk, &lua.lua_pcallk, MT_FROM_ORDINARY},
        {"lua_resume", wrap_resume, &lua.lua_resume, MT_FROM_ORDINARY}};
    const char *identity = find_function("lua_ident");
    *(void **)&lua.lua_getstack = find_function("lua_getstack");
    *(void **)&lua.lua_getinfo = find_function("lua_getinfo");
    if (!identity || !strstr(identity, LUA_VERSION ".") || !lua.lua_getstack || !lua.lua_getinfo ||
        pthread_key_create(&innermost, NULL)) {
        return;
    }
    for (const mt_binding *at = entries; at < entries + MT_COUNT_OF(entries); at++) {
        is_bound |=
            find_function(at->name) == dlsym(RTLD_DEFAULT, at->name) && !mt_rebind_add(at, 1);
    }
}

static bool start(void)
{
    static mt_frame_reader reader = {.read = read_frames};
    if (is_bound) {
        reader.interpreter = lua.lua_getstack;
        mt_stacks_add_reader(&reader);
    }
    return is_bound;
}

#endif

const mt_runtime mt_lua = {
    .name = "Lua",
    .symbol = "lua_module",
#ifdef HAVE_LUA
    .version = LUA_VERSION_MAJOR "." LUA_VERSION_MINOR,
    .bind = bind,
    .start = start,
#endif
};
