/* The allocation and CPU profiles of all children, in the shared segment. It starts zeroed, and
 * none of it but the first page is touched until a request is profiled. No function waits. */
#ifndef MEMTRACK_STORE_PROFILE_TABLE_H
#define MEMTRACK_STORE_PROFILE_TABLE_H

#include <sys/types.h>

#include "base/origin.h"
#include "base/stack.h"
#include "model/profile.h"
#include "model/route_key.h"
#include "store/interned.h"

/* One call. Stacks share their outer calls, so a stack is the number of its innermost. */
typedef struct {
    uint32_t caller;
    uint32_t place;  /* an offset in the binary, or the script's line */
    uint16_t binary; /* or 0, and a script */
    uint16_t script;
    uint32_t function; /* of the script, or 0 */
} mt_stored_call;

typedef struct {
    char path[448];
    char build_id[2 * MT_BUILD_ID_SIZE + 8];
} mt_stored_binary;

typedef struct {
    char text[200];
} mt_stored_name;

typedef struct {
    char text[120];
} mt_stored_string;

typedef struct {
    mt_origin origin;
    uint32_t route;
} mt_stored_site;

/* About 4 MiB in all. */
enum { MT_SITES = 16384, MT_CALLS = 49152, MT_SIGHTINGS = 4096 };

typedef struct {
    mt_word resets;
    mt_word first_time, last_time, interval_bytes; /* of the samples; 0 while there are none */
    mt_word first_cpu_time, last_cpu_time;
    mt_word is_used;   /* since the server started */
    mt_word secret[2]; /* keys the fingerprints of strings */

    MT_INTERNED(mt_stored_binary, 256) binaries;
    MT_INTERNED(mt_stored_name, 4096) names; /* of scripts, their functions, and pools */
    MT_INTERNED(mt_stored_string, 512) strings;
    MT_INTERNED(mt_route_key, 512) routes;
    MT_INTERNED(mt_stored_call, MT_CALLS) calls;
    MT_INTERNED(mt_stored_site, MT_SITES) sites;
    struct {
        mt_word count, bytes, at_peak_bytes;
    } allocated[MT_SITES + 1];
    mt_word cpu_micros[MT_SITES + 1]; /* where the origin's kind is 1, in garbage collection */
    mt_site_share shares[MT_SITE_SHARES];
    mt_word sightings[MT_SIGHTINGS]; /* fingerprints of the strings sampled last */
} mt_profile_table;

/* Numbers from one epoch mean nothing in the next. Never 0. */
uint16_t mt_profile_table_epoch(const mt_profile_table *table);

/* A writer whose epoch has passed gets 0 for everything, as it does where there is no room. */
typedef struct {
    mt_profile_table *table;
    uint16_t epoch;
} mt_profile_writer;

/* These allocate nothing, so a probe may call them. */
uint32_t mt_profile_store_stack(mt_profile_writer to, const mt_stack *stack);
uint16_t mt_profile_store_name(mt_profile_writer to, const char *name);
uint32_t mt_profile_store_route(mt_profile_writer to, const mt_route_key *key);

/* 0 unless the same string was sampled before, which proves that it is copied more than once.
 * Only with `shows_content` is any of it stored, and then only its start. */
uint16_t mt_profile_store_string(mt_profile_writer to, const char *text, size_t length,
                                 bool shows_content);

/* Adds to a site's estimates. Its epoch is 0 if the writer's has passed. */
mt_site_id mt_profile_store_sample(mt_profile_writer to, const mt_stored_site *site, int64_t count,
                                   int64_t bytes, int64_t at_peak_bytes);

void mt_profile_store_cpu(mt_profile_writer to, const mt_stored_site *site, int64_t micros,
                          apr_time_t now);

/* Notes that a request was sampled at that interval. */
void mt_profile_table_cover(mt_profile_table *table, apr_time_t now, int64_t interval_bytes);

/* For the parent: what a child retained has gone with it. */
void mt_profile_table_forget(mt_profile_table *table, pid_t pid);

void mt_profile_table_reset(mt_profile_table *table);

/* A copy that is safe to use, whatever the table holds: of one route, or of all for an id of 0. */
mt_profile *mt_profile_table_read(apr_pool_t *pool, mt_profile_table *table, uint64_t route_id);
mt_profile *mt_profile_table_read_cpu(apr_pool_t *pool, mt_profile_table *table, uint64_t route_id);

#endif
