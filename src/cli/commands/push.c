/* memtrack push: copies a server's snapshot to Redis at an interval. */
#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "cli/input/redis.h"
#include "cli/input/snapshots.h"
#include "cli/commands/list.h"
#include "format/compact.h"
#include "format/json_read.h"

enum { NAME = MT_FIRST_LONG_OPTION, INTERVAL, EXPIRE, ONCE };

enum {
    DEFAULT_INTERVAL_SECONDS = 30,
    /* Long enough to look at a dead host's last figures, short enough to forget a retired one. */
    DEFAULT_EXPIRY_SECONDS = 3600,
    LEAST_PUSHES_PER_EXPIRY = 4, /* by default, so that a host is stale before it is gone */
    LONGEST_SECONDS = 366 * 86400
};

typedef struct {
    mt_source_options source;
    mt_redis_options redis;
    mt_redis_entry entry;
    bool once;
} settings;

static const struct argp_option flags[] = {
    {"name", NAME, "NAME", 0, "This host's name (default: from the URL, or this machine's)", 0},
    {"interval", INTERVAL, "DURATION", 0, "Time between pushes (default: 30s)", 0},
    {"expire", EXPIRE, "DURATION", 0, "Redis forgets a host that is silent this long (default: 1h)",
     0},
    {"once", ONCE, NULL, 0, "Push once and exit, as from cron", 0},
    {0}};

static int64_t period_option(const char *option, const char *text)
{
    int64_t seconds = mt_duration_option(option, text);
    if (seconds < 1 || seconds > LONGEST_SECONDS) {
        mt_fail("%s takes from 1s to 366d, not '%s'", option, text);
    }
    return seconds;
}

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    settings *self = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &self->redis;
        state->child_inputs[1] = &self->source;
        return 0;
    case NAME:
        self->entry.host = *value ? value : NULL;
        return 0;
    case INTERVAL:
        self->entry.interval_seconds = period_option("--interval", value);
        return 0;
    case EXPIRE:
        self->entry.expiry_seconds = period_option("--expire", value);
        return 0;
    case ONCE:
        self->once = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options = flags,
    .parser = parse_flag,
    .args_doc = "--redis=URL STATUS-URL",
    .doc = "Send a server's routes to Redis at an interval, for 'memtrack routes'.\v"
           "It runs until it is stopped, and rides out outages of either side.",
    .children =
        (const struct argp_child[]){{.argp = &mt_redis_argp}, {.argp = &mt_source_argp}, {0}}};

static const char *push(apr_pool_t *pool, const settings *self, const mt_redis *redis,
                        const char *source)
{
    mt_snapshot snapshot;
    const char *problem = mt_snapshot_fetch(pool, &self->source, source, false, &snapshot);
    if (problem) {
        return problem;
    }
    /* The fleet's table has no use for these, and they hold URLs. */
    snapshot.children = snapshot.deaths = NULL;
    MT_EACH (mt_run, run, snapshot.previous_runs) {
        run->routes = run->running = run->deaths = NULL;
    }
    MT_EACH (mt_backend, backend, snapshot.backends) {
        MT_EACH (mt_child, worker, backend->workers) {
            worker->running = NULL;
        }
    }

    char *bytes = NULL;
    mt_redis_entry entry = self->entry;
    FILE *stream = open_memstream(&bytes, &entry.snapshot.length);
    if (!stream) {
        return "out of memory";
    }
    mt_output out = mt_output_to_file(pool, stream);
    mt_compact_write(&out, &snapshot);
    bool is_written = fclose(stream) == 0;
    entry.snapshot.bytes = bytes;
    problem = is_written ? mt_redis_store(pool, redis, &entry) : "out of memory";
    free(bytes);
    return problem;
}

/* Says when an outage begins and when it ends, and nothing in between. */
static _Noreturn void push_forever(apr_pool_t *parent, const settings *self, const mt_redis *redis,
                                   const char *source)
{
    apr_pool_t *pool = NULL;
    apr_pool_create(&pool, parent);
    for (bool was_failing = false;; apr_pool_clear(pool)) {
        const char *problem = push(pool, self, redis, source);
        if (problem && !was_failing) {
            mt_warn("%s; trying again every %d s", problem, (int)self->entry.interval_seconds);
        }
        else if (!problem && was_failing) {
            mt_warn("pushing again");
        }
        was_failing = problem != NULL;
        apr_sleep(apr_time_from_sec(self->entry.interval_seconds));
    }
}

int mt_push_command(apr_pool_t *pool, int argc, char **argv)
{
    settings self = {.entry.interval_seconds = DEFAULT_INTERVAL_SECONDS};
    const char *source =
        APR_ARRAY_IDX(mt_parse_arguments(pool, &argp, argc, argv, &self, 1, 1), 0, const char *);
    mt_redis_entry *entry = &self.entry;
    if (!self.redis.url) {
        mt_fail("say where to push, such as --redis=redis://localhost");
    }
    if (!self.once && !mt_source_is_url(source)) {
        mt_fail("'%s' is no http or https URL; a file can only be pushed --once", source);
    }
    if (!entry->expiry_seconds) {
        entry->expiry_seconds =
            mt_max(DEFAULT_EXPIRY_SECONDS, LEAST_PUSHES_PER_EXPIRY * entry->interval_seconds);
    }
    if (!self.once && entry->expiry_seconds <= entry->interval_seconds) {
        mt_fail("--expire must be longer than --interval, or the host vanishes between pushes");
    }
    entry->host = entry->host ? mt_stored_copy(pool, entry->host) : mt_host_name(pool, source);
    const mt_redis *redis = mt_redis_make(pool, &self.redis, self.source.timeout_seconds);
    if (!self.once) {
        push_forever(pool, &self, redis, source);
    }
    const char *problem = push(pool, &self, redis, source);
    if (problem) {
        mt_fail("%s", problem);
    }
    return MT_EXIT_OK;
}
