/* A handler that uses memory in known ways, well and badly, for the tests and the demo.
 *
 *     /habit/NAME[/ANYTHING]?bytes=N&ms=N&body=N
 *
 * See the table of habits. ok, heap, map and pool hold their memory for `ms`. The answer is
 * "ok", or `body` bytes. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <apr_strings.h>
#include <httpd.h>
#include <http_config.h>
#include <http_protocol.h>
#include <http_request.h>
#include <util_script.h>

enum {
    PIECE_BYTES = 1000, /* round, so that calls are bytes / 1000 */
    SUBPOOL_ROUNDS = 3,
    CACHE_SLOTS = 128,
    REQUESTS_PER_COLLECTION = 100,
};

typedef struct block {
    struct block *next;
} block;

/* What outlives a request, in each child. */
static struct {
    pthread_mutex_t lock;
    apr_pool_t *pool;
    block *cache[CACHE_SLOTS];
    size_t cache_stores;
    block *parcels;
    block *garbage;
    size_t garbage_count;
    block *pins;
    block *warmed;
} child = {.lock = PTHREAD_MUTEX_INITIALIZER};

static size_t number(const char *text)
{
    return text ? strtoul(text, NULL, 10) : 0;
}

static void *touch(void *memory, size_t bytes)
{
    return memset(memory, 'x', bytes);
}

static block *push(block *list, size_t bytes)
{
    block *head = touch(malloc(sizeof *head + bytes), sizeof *head + bytes);
    head->next = list;
    return head;
}

static block *pop(block *list)
{
    block *rest = list ? list->next : NULL;
    free(list);
    return rest;
}

static block *push_pieces(block *list, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += PIECE_BYTES)
        list = push(list, PIECE_BYTES - sizeof *list);
    return list;
}

static apr_status_t free_list(void *list)
{
    while (list)
        list = pop(list);
    return APR_SUCCESS;
}

static void fill(apr_pool_t *pool, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += PIECE_BYTES)
        touch(apr_palloc(pool, PIECE_BYTES), PIECE_BYTES);
}

static void *map(size_t bytes)
{
    return touch(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                 bytes);
}

static void wait_as_asked(request_rec *r)
{
    apr_table_t *query;
    ap_args_to_table(r, &query);
    apr_sleep(apr_time_from_msec(number(apr_table_get(query, "ms"))));
}

/* Habits that give everything back. */

static void do_nothing(request_rec *r, size_t bytes)
{
    wait_as_asked(r);
}

static void use_heap(request_rec *r, size_t bytes)
{
    block *list = push_pieces(NULL, bytes);
    wait_as_asked(r);
    free_list(list);
}

static void use_mapping(request_rec *r, size_t bytes)
{
    void *mapping = map(bytes);
    wait_as_asked(r);
    munmap(mapping, bytes);
}

static void use_pool(request_rec *r, size_t bytes)
{
    fill(r->pool, bytes);
    wait_as_asked(r);
}

static void use_subpools(request_rec *r, size_t bytes)
{
    for (int round = 0; round < SUBPOOL_ROUNDS; round++) {
        apr_pool_t *subpool;
        apr_pool_create(&subpool, r->pool);
        fill(subpool, bytes);
        apr_pool_destroy(subpool);
    }
}

static void use_connection_pool(request_rec *r, size_t bytes)
{
    fill(r->connection->pool, bytes);
}

static void free_in_cleanup(request_rec *r, size_t bytes)
{
    apr_pool_cleanup_register(r->pool, push_pieces(NULL, bytes), free_list, apr_pool_cleanup_null);
}

/* Habits that keep memory, within bounds. */

static void store_in_cache(request_rec *r, size_t bytes)
{
    block **slot = &child.cache[child.cache_stores++ % CACHE_SLOTS];
    *slot = push(pop(*slot), bytes);
}

static void warm_up(request_rec *r, size_t bytes)
{
    if (!child.warmed)
        child.warmed = push_pieces(NULL, bytes);
}

static void give_parcel(request_rec *r, size_t bytes)
{
    child.parcels = push(child.parcels, bytes);
}

static void take_parcel(request_rec *r, size_t bytes)
{
    child.parcels = pop(child.parcels);
}

static void leave_garbage(request_rec *r, size_t bytes)
{
    if (++child.garbage_count % REQUESTS_PER_COLLECTION == 0) {
        free_list(child.garbage);
        child.garbage = NULL;
    }
    child.garbage = push(child.garbage, bytes);
}

/* A few live bytes on every page keep the allocator from giving any page back. */
static void fragment_heap(request_rec *r, size_t bytes)
{
    block *list = NULL;
    for (size_t done = 0; done < bytes; done += 4 * PIECE_BYTES) {
        list = push(list, 4 * PIECE_BYTES);
        child.pins = push(child.pins, 0);
    }
    free_list(list);
}

/* Leaks. */

/* NOLINTBEGIN(clang-analyzer-unix.Malloc,clang-analyzer-optin.portability.UnixAPI) */
static void leak_heap(request_rec *r, size_t bytes)
{
    if (bytes)
        touch(malloc(bytes), bytes); /* THE LEAK */
}

/* Little of it becomes resident, so a test can lose gigabytes. */
static void leak_untouched_heap(request_rec *r, size_t bytes)
{
    touch(malloc(bytes), 1);
}
/* NOLINTEND(clang-analyzer-unix.Malloc,clang-analyzer-optin.portability.UnixAPI) */

static void lengthen_buffer(request_rec *r, size_t bytes)
{
    static char *buffer;
    static size_t length;
    buffer = ap_realloc(buffer, length + bytes);
    touch(buffer + length, bytes);
    length += bytes;
}

static void lengthen_mapping(request_rec *r, size_t bytes)
{
    static char *mapping;
    static size_t length;
    mapping = mapping ? mremap(mapping, length, length + bytes, MREMAP_MAYMOVE) : map(bytes);
    length += bytes;
}

static void leak_into_child_pool(request_rec *r, size_t bytes)
{
    fill(child.pool, bytes);
}

/* Each of these allocates inside libapr. */
static void leak_strings(request_rec *r, size_t bytes)
{
    char piece[PIECE_BYTES] = "";
    const size_t length = sizeof piece - 1;
    touch(piece, length);
    for (size_t done = 0; done < bytes; done += 6 * sizeof piece) {
        const char *copies[] = {apr_pstrdup(child.pool, piece),
                                apr_pstrndup(child.pool, piece, length),
                                apr_pstrmemdup(child.pool, piece, length),
                                apr_pmemdup(child.pool, piece, sizeof piece),
                                apr_psprintf(child.pool, "%s", piece),
                                apr_pstrcat(child.pool, "x", "", piece + 1, NULL)};
        for (size_t i = 0; i < sizeof copies / sizeof *copies; i++)
            ap_assert(strcmp(copies[i], piece) == 0);
    }
}

static void leak_orphaned_pool(request_rec *r, size_t bytes)
{
    apr_pool_t *orphan;
    apr_pool_create(&orphan, NULL);
    fill(orphan, bytes);
}

static void leak_mapping(request_rec *r, size_t bytes)
{
    map(bytes);
}

static void *leak_on_thread(void *bytes)
{
    return push_pieces(NULL, *(size_t *)bytes);
}

static void leak_in_background(request_rec *r, size_t bytes)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, leak_on_thread, &bytes) == 0)
        pthread_join(thread, NULL);
}

static void crash(request_rec *r, size_t bytes)
{
    use_pool(r, bytes);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    raise(SIGSEGV);
}

static const struct habit {
    const char *name;
    void (*run)(request_rec *r, size_t bytes);
    enum { ALONE, LOCKED } locking;
} habits[] = {
    {"ok", do_nothing, ALONE},
    {"heap", use_heap, ALONE},
    {"map", use_mapping, ALONE},
    {"pool", use_pool, ALONE},
    {"subpool", use_subpools, ALONE},
    {"connection", use_connection_pool, ALONE},
    {"cleanup", free_in_cleanup, ALONE},
    {"cache", store_in_cache, LOCKED},
    {"warm-up", warm_up, LOCKED},
    {"give", give_parcel, LOCKED},
    {"take", take_parcel, LOCKED},
    {"sawtooth", leave_garbage, LOCKED},
    {"fragment", fragment_heap, LOCKED},
    {"leak", leak_heap, ALONE},
    {"leak-untouched", leak_untouched_heap, ALONE},
    {"leak-realloc", lengthen_buffer, LOCKED},
    {"leak-mremap", lengthen_mapping, LOCKED},
    {"leak-pool", leak_into_child_pool, LOCKED},
    {"leak-strings", leak_strings, LOCKED},
    {"leak-orphan", leak_orphaned_pool, ALONE},
    {"leak-map", leak_mapping, ALONE},
    {"leak-thread", leak_in_background, ALONE},
    {"crash", crash, ALONE},
    {NULL, NULL, ALONE},
};

static const struct habit *find_habit(request_rec *r)
{
    const char *path = r->uri + 1;
    ap_getword(r->pool, &path, '/');
    const char *name = ap_getword(r->pool, &path, '/');
    const struct habit *habit = habits;
    while (habit->name && strcmp(habit->name, name) != 0)
        habit++;
    return habit->name ? habit : NULL;
}

static void answer(request_rec *r, size_t body_bytes)
{
    char piece[PIECE_BYTES];
    touch(piece, sizeof piece);
    ap_set_content_type(r, "text/plain");
    if (body_bytes == 0)
        ap_rputs("ok\n", r);
    for (size_t done = 0; done < body_bytes; done += sizeof piece)
        ap_rwrite(piece, sizeof piece, r);
}

static int handle(request_rec *r)
{
    if (strcmp(r->handler, "habit") != 0)
        return DECLINED;
    const struct habit *habit = find_habit(r);
    if (!habit)
        return HTTP_NOT_IMPLEMENTED;

    apr_table_t *query;
    ap_args_to_table(r, &query);
    if (habit->locking == LOCKED)
        pthread_mutex_lock(&child.lock);
    habit->run(r, number(apr_table_get(query, "bytes")));
    if (habit->locking == LOCKED)
        pthread_mutex_unlock(&child.lock);
    answer(r, number(apr_table_get(query, "body")));
    return OK;
}

/* Habits of a whole module, set by directives. */

static size_t hook_leak_bytes;
static size_t access_check_bytes;

static int check_access(request_rec *r)
{
    if (hook_leak_bytes)
        leak_heap(r, hook_leak_bytes);
    free_list(push_pieces(NULL, access_check_bytes));
    return DECLINED;
}

static const char *set_bytes(cmd_parms *cmd, void *config, const char *bytes)
{
    *(size_t *)cmd->info = number(bytes);
    return NULL;
}

static const char *leak_in_parent(cmd_parms *cmd, void *config, const char *bytes)
{
    leak_heap(NULL, number(bytes));
    return NULL;
}

static const command_rec directives[] = {
    AP_INIT_TAKE1("HabitHookLeak", set_bytes, &hook_leak_bytes, RSRC_CONF,
                  "bytes that every request loses, whatever its handler"),
    AP_INIT_TAKE1("HabitAccessCheck", set_bytes, &access_check_bytes, RSRC_CONF,
                  "bytes that every request holds briefly in the access phase"),
    AP_INIT_TAKE1("HabitParentLeak", leak_in_parent, NULL, RSRC_CONF,
                  "bytes that the parent loses each time it reads its configuration"),
    {.name = NULL},
};

static void start_child(apr_pool_t *pchild, server_rec *s)
{
    /* pchild's allocator has no lock, and other threads use it. */
    apr_allocator_t *allocator;
    apr_allocator_create(&allocator);
    apr_pool_create_ex(&child.pool, pchild, NULL, allocator);
    apr_pool_tag(child.pool, "habits");
}

static void register_hooks(apr_pool_t *pool)
{
    ap_hook_child_init(start_child, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_access_checker(check_access, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_handler(handle, NULL, NULL, APR_HOOK_MIDDLE);
}

#pragma GCC visibility push(default)
AP_DECLARE_MODULE(habits) = {STANDARD20_MODULE_STUFF, .cmds = directives,
                             .register_hooks = register_hooks};
#pragma GCC visibility pop
