/* Copies the profile table out of the segment. Any child may have written anything there. */
#include "store/profile_table.h"

#include <apr_lib.h>
#include <apr_strings.h>

#include "base/cpu_time.h"
#include "model/route.h"

#define GET(self, set, number, item) \
    mt_interned_get(MT_INTERNED_IN((self)->table->set, (self)->epoch), number, item)
#define TERMINATED(text) ((text)[sizeof(text) - 1] = '\0', (text))

/* Far above any real figure, and far enough below INT64_MAX to add up and to scale. */
static const int64_t LARGEST = (int64_t)1 << 58;
static const apr_time_t LATEST = (apr_time_t)1 << 52;

static const char *const kind_names[MT_MEMORY_KINDS] = {"heap", "pool", "bucket", "mapping",
                                                        "script"};

typedef struct {
    mt_profile *profile;
    mt_profile_table *table;
    uint64_t route_id;
    uint16_t epoch;
    apr_hash_t *frames; /* by a call without its caller, since making one takes microseconds */
} reader;

static int64_t plausible(int64_t figure, int64_t largest)
{
    return figure > 0 && figure < largest ? figure : 0;
}

static const mt_frame *make_frame(reader *self, const mt_stored_call *call)
{
    apr_pool_t *pool = self->profile->pool;
    mt_stored_binary stored;
    mt_stored_name script, function;
    if (GET(self, binaries, call->binary, &stored)) {
        const mt_binary binary = {TERMINATED(stored.path), TERMINATED(stored.build_id)};
        mt_frame frame = {.binary = &binary, .offset = call->place};
        return mt_profile_frame(self->profile, &frame);
    }
    if (GET(self, names, call->script, &script)) {
        mt_frame frame = {.file = TERMINATED(script.text), .line = call->place};
        frame.function =
            GET(self, names, call->function, &function)
                ? TERMINATED(function.text)
                : apr_psprintf(pool, "%s:%u", apr_filepath_name_get(frame.file), call->place);
        return mt_profile_frame(self->profile, &frame);
    }
    return NULL;
}

static void read_stack(reader *self, uint32_t number, mt_site *site)
{
    mt_stored_call call;
    while (site->depth < MT_STACK_DEPTH && GET(self, calls, number, &call)) {
        number = call.caller;
        call.caller = 0;
        const mt_frame *frame = apr_hash_get(self->frames, &call, sizeof call);
        if (!frame && (frame = make_frame(self, &call))) {
            apr_hash_set(self->frames, apr_pmemdup(self->profile->pool, &call, sizeof call),
                         sizeof call, frame);
        }
        if (!frame) {
            return;
        }
        site->frames[site->depth++] = frame;
    }
}

static void read_amounts(reader *self, uint32_t number, int64_t retained_bytes, mt_site *site)
{
    int64_t count = plausible(MT_LOAD(self->table->allocated[number].count), LARGEST);
    int64_t bytes = plausible(MT_LOAD(self->table->allocated[number].bytes), LARGEST);
    site->amounts[MT_ALLOCATED_COUNT] = count;
    site->amounts[MT_ALLOCATED_BYTES] = bytes;
    site->amounts[MT_AT_PEAK_BYTES] =
        plausible(MT_LOAD(self->table->allocated[number].at_peak_bytes), LARGEST);
    site->amounts[MT_RETAINED_BYTES] = retained_bytes;
    /* The ledger knows only bytes, but a site's blocks are all of one size class. */
    double share = bytes >= count && count ? (double)retained_bytes / (double)bytes : 0;
    site->amounts[MT_RETAINED_COUNT] = (int64_t)(share * (double)count + 0.5);
}

static void read_site(reader *self, uint32_t number, int64_t retained_bytes)
{
    mt_stored_site stored = {0};
    mt_route_key key;
    mt_stored_name tag;
    mt_stored_string string;
    bool is_known = GET(self, sites, number, &stored);
    bool has_route = is_known && GET(self, routes, stored.route, &key);
    if (!is_known && number) {
        return;
    }
    mt_site site = {0};
    if (has_route) {
        site.labels[MT_LABEL_VHOST] = TERMINATED(key.vhost);
        site.labels[MT_LABEL_METHOD] = TERMINATED(key.method);
        site.labels[MT_LABEL_HANDLER] = TERMINATED(key.handler);
        site.labels[MT_LABEL_ROUTE] = TERMINATED(key.route);
    }
    if (self->route_id && !(has_route && mt_route_key_id(&key) == self->route_id)) {
        return;
    }
    const mt_origin *origin = &stored.origin;
    read_stack(self, origin->stack, &site);
    if (self->profile->kind == MT_CPU_PROFILE) {
        int64_t micros = plausible(MT_LOAD(self->table->cpu_micros[number]), LARGEST / MT_SITES);
        mt_profile_add_cpu(self->profile, &site, micros, origin->kind != 0);
        return;
    }
    /* No block is of size class 1, which is how a request's overflow is stored. */
    if (origin->size_bits && origin->size_bits < 63 && origin->kind < MT_MEMORY_KINDS) {
        site.labels[MT_LABEL_KIND] = kind_names[origin->kind];
        site.size_class_bytes = (int64_t)1 << origin->size_bits;
    }
    if (GET(self, names, origin->tag, &tag)) {
        site.labels[MT_LABEL_TAG] = TERMINATED(tag.text);
    }
    if (GET(self, strings, origin->string, &string)) {
        site.labels[MT_LABEL_STRING] = TERMINATED(string.text);
    }
    read_amounts(self, number, retained_bytes, &site);
    mt_profile_add(self->profile, &site);
}

/* The sum over all children, for each site. */
static const int64_t *read_retained(reader *self)
{
    int64_t *retained = apr_pcalloc(self->profile->pool, (MT_SITES + 1) * sizeof *retained);
    for (int i = 0; i < MT_SITE_SHARES; i++) {
        mt_site_share *share = &self->table->shares[i];
        mt_site_id site = atomic_load(&share->site);
        int64_t bytes = 0;
        for (int kind = 0; kind < MT_KEPT_KINDS; kind++) {
            bytes += plausible(atomic_load(&share->bytes[kind]), LARGEST / MT_SITE_SHARES);
        }
        /* A share passes to another site when it is empty, which may have happened just now. */
        mt_site_id again = atomic_load(&share->site);
        if (site.epoch == self->epoch && site.number <= MT_SITES && site.number == again.number) {
            retained[site.number] += bytes;
        }
    }
    return retained;
}

mt_profile *mt_profile_table_read(apr_pool_t *pool, mt_profile_table *table, uint64_t route_id)
{
    reader self = {mt_profile_make(pool), table, route_id, mt_profile_table_epoch(table),
                   apr_hash_make(pool)};
    if (!MT_LOAD(table->is_used)) {
        return self.profile;
    }
    mt_profile_cover(self.profile, plausible(MT_LOAD(table->first_time), LATEST),
                     plausible(MT_LOAD(table->last_time), LATEST),
                     plausible(MT_LOAD(table->interval_bytes), LARGEST));
    const int64_t *retained = read_retained(&self);
    for (uint32_t number = 0; number <= MT_SITES; number++) {
        if (MT_LOAD(table->allocated[number].bytes) > 0 || retained[number]) {
            read_site(&self, number, retained[number]);
        }
    }
    return self.profile;
}

mt_profile *mt_profile_table_read_cpu(apr_pool_t *pool, mt_profile_table *table, uint64_t route_id)
{
    reader self = {mt_cpu_profile_make(pool), table, route_id, mt_profile_table_epoch(table),
                   apr_hash_make(pool)};
    apr_time_t first = plausible(MT_LOAD(table->first_cpu_time), LATEST);
    apr_time_t last = plausible(MT_LOAD(table->last_cpu_time), LATEST);
    mt_profile_cover(self.profile, first, last, MT_CPU_INTERVAL_MICROS);
    for (uint32_t number = 0; first && number <= MT_SITES; number++) {
        if (MT_LOAD(table->cpu_micros[number]) > 0) {
            read_site(&self, number, 0);
        }
    }
    return self.profile;
}
