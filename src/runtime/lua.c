/* Lua's frames, through its debug interface, and its collections. Lua has no current state, so the
 * calls that enter one are wrapped to learn which this thread runs. */
#include "runtime/runtime.h"

#ifdef HAVE_LUA

#include <lauxlib.h>
#include <lua.h>
#include <string.h>

#include "account/garbage.h"
#include "probe/cpu.h"
#include "probe/heap.h"
#include "probe/rebind.h"
#include "probe/stack.h"

enum {
    MOST_LEVELS = 500,             /* lua_getstack takes time in proportion to the level */
    LARGEST_STACK_BYTES = 16 << 20 /* a million values, and room for the error of an overflow */
};

/* A state that this thread has entered, and the one from which it did. */
typedef struct entry {
    lua_State *state;
    struct entry *outer;
    int collections; /* since it was entered */
} entry;

static struct {
    MT_POINTER_TO(lua_getstack);
    MT_POINTER_TO(lua_getinfo);
    MT_POINTER_TO(lua_gethook);
    MT_POINTER_TO(lua_sethook);
    MT_POINTER_TO(lua_pcallk);
    MT_POINTER_TO(luaL_newstate);
    MT_POINTER_TO(lua_createtable);
    MT_POINTER_TO(lua_pushcclosure);
    MT_POINTER_TO(lua_setfield);
    MT_POINTER_TO(lua_getmetatable);
    MT_POINTER_TO(lua_setmetatable);
    MT_POINTER_TO(lua_settop);
    int (*lua_resume)(lua_State *, lua_State *, int, int *); /* the last is new in 5.4 */
} lua;

static pthread_key_t innermost;
static bool sees_calls, sees_collections;

/* A call with a continuation may end in a longjmp. It runs in a coroutine, which wrap_resume has
 * recorded already. */
static int wrap_pcallk(lua_State *state, int arguments, int results, int handler,
                       lua_KContext context, lua_KFunction continuation)
{
    entry entered = {state, .outer = pthread_getspecific(innermost)};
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
    entry entered = {state, .outer = pthread_getspecific(innermost)};
    pthread_setspecific(innermost, &entered);
    int status = lua.lua_resume(state, from, arguments, results);
    pthread_setspecific(innermost, entered.outer);
    return status;
}

/* Each state has a collector of its own. Its number lies in the word that Lua sets aside for the
 * host, which mod_lua does not use and coroutines inherit. */
static unsigned collector_of(lua_State *state)
{
    return (unsigned)(*(uintptr_t *)lua_getextraspace(state) % MT_COLLECTORS) + 1;
}

/* The finalizer of an object that nothing refers to, and that asks to be finalized again. */
static int note_collection(lua_State *state)
{
    enum { COUNTED_COLLECTIONS = 2 }; /* by then, only the running script's blocks are young */
    entry *running = pthread_getspecific(innermost);
    if (running && running->collections < COUNTED_COLLECTIONS) {
        running->collections++;
        mt_garbage_collected(collector_of(state));
    }
    if (lua.lua_getmetatable(state, 1)) {
        lua.lua_setmetatable(state, 1);
    }
    return 0;
}

static lua_State *wrap_newstate(void)
{
    static _Atomic uintptr_t states;
    lua_State *state = lua.luaL_newstate();
    if (state) {
        *(uintptr_t *)lua_getextraspace(state) = states++;
        lua.lua_createtable(state, 0, 0);
        lua.lua_createtable(state, 0, 1);
        lua.lua_pushcclosure(state, note_collection, 0);
        lua.lua_setfield(state, -2, "__gc");
        lua.lua_setmetatable(state, -2);
        lua.lua_settop(state, 0);
    }
    return state;
}

static void note_sample(const void *block, int64_t weight)
{
    const entry *running = sees_collections ? pthread_getspecific(innermost) : NULL;
    if (running) {
        mt_garbage_may_be(block, collector_of(running->state));
    }
}

/* A CallInfo starts with a pointer to its function in the state's stack. That stack may be the
 * very block that realloc has just moved. From 5.4.6 on, that pointer is an offset during the
 * realloc. */
static bool is_moving(const lua_Debug *call)
{
    const void *place = *(const void *const *)call->i_ci;
    return (uintptr_t)place < LARGEST_STACK_BYTES || mt_heap_is_moving(place);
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

static void resume_sample(lua_State *state, lua_Debug *unused)
{
    lua.lua_sethook(state, NULL, 0, 0);
    mt_cpu_resume();
}

/* Setting a hook is the one thing that Lua allows a signal handler. A script's own hook stays. */
static bool defer(void)
{
    const entry *running = pthread_getspecific(innermost);
    lua_Hook hook = running ? lua.lua_gethook(running->state) : NULL;
    if (!running || (hook && hook != resume_sample)) {
        return false;
    }
    lua.lua_sethook(running->state, resume_sample, LUA_MASKCOUNT, 1);
    return true;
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

#define FIND(name) ((*(void **)&lua.name = find_function(#name)) != NULL)

/* Only where the name means mod_lua's function to everybody. */
static bool wrap(const mt_binding *binding)
{
    return find_function(binding->name) == dlsym(RTLD_DEFAULT, binding->name) &&
           !mt_rebind_add(binding, 1);
}

static void bind(void)
{
    static const mt_binding call = {"lua_pcallk", wrap_pcallk, &lua.lua_pcallk, MT_FROM_ORDINARY},
                            resume = {"lua_resume", wrap_resume, &lua.lua_resume, MT_FROM_ORDINARY},
                            make = {"luaL_newstate", wrap_newstate, &lua.luaL_newstate,
                                    MT_FROM_ORDINARY};
    const char *identity = find_function("lua_ident");
    sees_calls = identity && strstr(identity, LUA_VERSION ".") && FIND(lua_getstack) &&
                 FIND(lua_getinfo) && FIND(lua_gethook) && FIND(lua_sethook) &&
                 !pthread_key_create(&innermost, NULL) && wrap(&call);
    sees_collections = sees_calls && wrap(&resume) && FIND(lua_createtable) &&
                       FIND(lua_pushcclosure) && FIND(lua_setfield) && FIND(lua_getmetatable) &&
                       FIND(lua_setmetatable) && FIND(lua_settop) && wrap(&make);
}

static bool start(void)
{
    static mt_frame_reader reader = {.read = read_frames, .defer = defer};
    if (sees_calls) {
        reader.interpreter = lua.lua_getstack;
        mt_stacks_add_reader(&reader);
    }
    return sees_calls;
}

#endif

const mt_runtime mt_lua = {
    .name = "Lua",
    .symbol = "lua_module",
#ifdef HAVE_LUA
    .version = LUA_VERSION_MAJOR "." LUA_VERSION_MINOR,
    .bind = bind,
    .start = start,
    .sampled = note_sample,
#endif
};
