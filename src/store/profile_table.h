/* The memory and CPU profiles of all workers, in the shared segment. It starts zeroed, and none of
 * it but the first page is touched until a request is profiled. No function waits. */
#ifndef MEMTRACK_STORE_PROFILE_TABLE_H
#define MEMTRACK_STORE_PROFILE_TABLE_H

#include "base/orders.h"
#include "model/route_key.h"
#include "store/stack_store.h"

/* It has no padding, so that it can be hashed and compared as bytes. */
typedef struct {
    mt_stored_id stack, class_name;
    uint16_t route, string, kind, size_bits;
} mt_stored_site;

enum {
    MT_SITES = 16384,
    MT_PROFILED_ROUTES = 512,
    MT_RETAINERS = 32768, /* 128 sites each for the 256 children that prefork starts by default */
    MT_PROFILE_KINDS = MT_CPU_PROFILE + 1
};

typedef struct {
    mt_word is_used;                     /* since the server started */
    mt_word secret[2];                   /* keys the fingerprints of strings */
    mt_word string_mode;                 /* an mt_string_mode */
    mt_word intervals[MT_PROFILE_KINDS]; /* the widest between samples; 0 while there are none */
    mt_stack_store stacks;

    MT_INTERNED(
        struct { char text[MT_LABEL_SIZE]; }, 512)
    strings;
    MT_INTERNED(mt_route_key, MT_PROFILED_ROUTES) routes;
    struct {
        mt_word first_time, last_time; /* of a route's samples; index 0 is for those without one */
    } periods[MT_PROFILE_KINDS][MT_PROFILED_ROUTES + 1];
    MT_INTERNED(mt_stored_site, MT_SITES) sites;
    struct {
        mt_word count, weight, at_peak_bytes;
    } totals[MT_PROFILE_KINDS][MT_SITES + 1]; /* index 0 sums the sites that did not fit */
    /* What one worker retains for one site. Each has one writer. */
    struct {
        _Atomic uint64_t key; /* worker << 32 | its own site number; 0 if free */
        mt_word site, bytes;
    } retainers[MT_RETAINERS];
    mt_word sightings[MT_SIGHTINGS]; /* a direct-mapped cache of recent strings' fingerprints */
} mt_profile_table;

/* It changes with each reset, and is never 0. */
static inline uint16_t mt_profile_table_epoch(const mt_profile_table *table)
{
    return mt_epoch_after(&table->stacks.resets);
}

/* Adds a validated sample, unless it is of another epoch. With a NULL key, it only clears what the
 * sample's site retained. `worker` is any nonzero number that identifies the sender. It allocates
 * nothing. */
void mt_profile_table_add(mt_profile_table *table, const mt_sample *sample, const mt_route_key *key,
                          int32_t worker, apr_time_t now);

/* Clears what a worker retained, once it has exited. 0 stands for all workers. */
void mt_profile_table_forget(mt_profile_table *table, int32_t worker);

/* Writes a label if the same string was sampled before, which proves that it is copied more than
 * once. The label has a fingerprint and the length, and with `shows_content` the first bytes. */
void mt_profile_table_describe(mt_profile_table *table, const char *text, size_t length,
                               bool shows_content, char label[MT_LABEL_SIZE]);

/* Turns the `string` of an agent's sample into such a label, or empties it. */
void mt_profile_table_reword(const mt_profile_table *table, char label[MT_LABEL_SIZE]);

void mt_profile_table_reset(mt_profile_table *table);

/* A copy that is safe to use, whatever the table holds: of one route, or of all for an id of 0. */
mt_profile *mt_profile_table_read(apr_pool_t *pool, mt_profile_table *table, mt_profile_kind kind,
                                  uint64_t route_id);

#endif
