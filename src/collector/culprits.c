#include "collector/culprits.h"

#include <stdlib.h>
#include <string.h>

#include <apr_lib.h>
#include <apr_strings.h>

#include "collector/weighing.h"
#include "model/culprits.h"
#include "model/schema.h"
#include "store/symbols.h"

enum { MOST_WAITING = 256 };

/* After this long, a frame that has no line yet goes by its binary. */
static const apr_interval_time_t PATIENCE = apr_time_from_sec(20);

static const apr_array_header_t *own_paths;

/* A queue, since the stacks of one report must count in the order in which they came. */
static struct {
    struct {
        mt_evidence *evidence;
        apr_time_t since;
    } places[MOST_WAITING];
    int first, count;
} waiting;

void mt_culprits_set_own_paths(const apr_array_header_t *paths)
{
    own_paths = paths;
}

/* Returns false if it is worth waiting for more of its frames. */
static bool weigh(const mt_collector *collector, const mt_evidence *evidence, bool may_wait)
{
    apr_pool_t *pool = collector->scratch;
    apr_array_header_t *list;
    mt_symbols *symbols = collector->segment->symbols;
    if (!mt_symbols_resolve_stack(symbols, &evidence->stack, pool, &list) && may_wait) {
        return false;
    }
    const mt_frame *frames = (const mt_frame *)list->elts;
    mt_culprit culprit;
    mt_schema_clear(&mt_culprit_schema, &culprit);
    int blamed = mt_culprit_from_frames(&culprit, frames, list->nelts, own_paths, pool);
    if (blamed >= 0) {
        const mt_binary *binary = frames[blamed].file ? NULL : frames[blamed].binary;
        const char *advice = binary ? mt_symbols_advice(symbols, binary, pool) : NULL;
        culprit.advice =
            advice ? apr_psprintf(pool, "%s %s.", apr_filepath_name_get(binary->path), advice)
                   : NULL;
        mt_weigh(collector, evidence, &culprit);
    }
    return true;
}

static void remove_first(void)
{
    free(waiting.places[waiting.first].evidence);
    waiting.first = (waiting.first + 1) % MOST_WAITING;
    waiting.count--;
}

static void weigh_waiting(const mt_collector *collector)
{
    while (waiting.count) {
        mt_evidence *evidence = waiting.places[waiting.first].evidence;
        if (!weigh(collector, evidence,
                   collector->now - waiting.places[waiting.first].since < PATIENCE)) {
            return;
        }
        remove_first();
    }
}

/* With a full queue the evidence is dropped. Workers are asked for more until some counts. */
void mt_culprits_add(const mt_collector *collector, const mt_evidence *evidence)
{
    if (waiting.count == MOST_WAITING || !mt_is_wanted(collector, evidence)) {
        return;
    }
    apr_array_header_t *asked;
    mt_symbols_resolve_stack(collector->segment->symbols, &evidence->stack, collector->scratch,
                             &asked);
    int place = (waiting.first + waiting.count) % MOST_WAITING;
    if ((waiting.places[place].evidence = malloc(sizeof *evidence))) {
        memcpy(waiting.places[place].evidence, evidence, mt_evidence_size(evidence));
        waiting.places[place].since = collector->now;
        waiting.count++;
    }
}

static void receive(const mt_collector *collector, const void *message, size_t size)
{
    if (mt_evidence_is_sound(message, size)) {
        mt_culprits_add(collector, message);
    }
}

static void tick(const mt_collector *collector)
{
    mt_close_fixed_cases(collector);
    mt_log_new_culprits(collector);
}

/* A spike may not come again, so what still waits for its lines goes to the next collector. */
static void finish(const mt_collector *collector, bool is_last)
{
    for (; waiting.count; remove_first()) {
        const mt_evidence *evidence = waiting.places[waiting.first].evidence;
        mt_ring_put(collector->segment->ring, MT_MESSAGE_EVIDENCE, evidence,
                    mt_evidence_size(evidence));
    }
}

const mt_duty mt_culprits_duty = {.message_type = MT_MESSAGE_EVIDENCE,
                                  .receive = receive,
                                  .flush = weigh_waiting,
                                  .tick_interval = APR_USEC_PER_SEC,
                                  .tick = tick,
                                  .finish = finish};
