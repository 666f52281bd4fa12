#include "harness.h"

#include <setjmp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/budget.h"
#include "cli/input/source.h"
#include "cli/merged.h"
#include "format/compact.h"
#include "html/page.h"
#include "html/parts.h"
#include "format/json.h"

static struct {
    mt_source_content input;
    jmp_buf refusal;
    void **blocks;
    size_t block_count, block_room;
} turn;

/* In place of APR's own, whose blocks have no edges that AddressSanitizer could see. */
__attribute__((visibility("default"))) void *apr_palloc(apr_pool_t *pool, apr_size_t size)
{
    if (turn.block_count == turn.block_room) {
        turn.block_room = 2 * turn.block_room + 1;
        turn.blocks = reallocarray(turn.blocks, turn.block_room, sizeof *turn.blocks);
    }
    return turn.blocks[turn.block_count++] = malloc(size);
}

void __wrap_mt_fail(const char *format, ...)
{
    longjmp(turn.refusal, 1);
}

const char *__wrap_mt_source_read(apr_pool_t *pool, const mt_source_options *options,
                                  const char *source, size_t limit, mt_source_content *content)
{
    *content = turn.input;
    return NULL;
}

int __real_open(const char *path, int flags, unsigned mode);

int __wrap_open(const char *path, int flags, unsigned mode)
{
    if (!turn.input.bytes || (strstr(path, "/proc/") != path && strstr(path, "/sys/") != path)) {
        return __real_open(path, flags, mode);
    }
    int file = memfd_create("input", 0);
    ssize_t written = pwrite(file, turn.input.bytes, turn.input.length, 0);
    assert(written >= 0);
    return file;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    return apr_initialize();
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t length)
{
    const size_t lasting_blocks = turn.block_count;
    apr_pool_t *pool;
    apr_pool_create(&pool, NULL);
    char *text = apr_pstrmemdup(pool, bytes, length);
    turn.input = (mt_source_content){text, length};
    if (!setjmp(turn.refusal)) {
        fuzz(pool, text, length);
    }
    turn.input.bytes = NULL;
    apr_pool_destroy(pool);
    while (turn.block_count > lasting_blocks) {
        free(turn.blocks[--turn.block_count]);
    }
    return 0;
}

static void look_at(void *unused, const char *bytes, size_t length)
{
    static const void *volatile found;
    found = memrchr(bytes, 0, length);
    (void)found;
}

mt_output discarding_output(apr_pool_t *pool)
{
    return (mt_output){look_at, NULL, pool};
}

bool is_printable(const char *text)
{
    while (*text >= ' ' && *text <= '~') {
        text++;
    }
    return !*text;
}

void merge_and_show(apr_pool_t *pool, const mt_snapshot *snapshot)
{
    mt_merged *merged = mt_merged_make(pool, true);
    mt_merged_add(merged, snapshot->routes);
    mt_merged_add(merged, snapshot->routes);
    mt_list *routes = mt_view_apply(&(mt_view){0}, pool, mt_merged_routes(merged));
    MT_EACH (const mt_route, route, routes) {
        assert(is_printable(route->route) && is_printable(route->handler));
    }
    mt_output out = discarding_output(pool);
    mt_html_routes(&out, routes, NULL);
    mt_json_put_list(&out, &mt_route_schema, routes);
    mt_compact_write(&out, snapshot);
    mt_budget_measure(pool, snapshot, true);
}
