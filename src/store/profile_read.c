/* Copies the profile table out of the segment. Any child may have written anything there. */
#include "store/profile_table.h"

#include <apr_lib.h>
#include <apr_strings.h>

#include "model/route.h"

#define GET(set, number, item) \
    mt_interned_get(MT_INTERNED_IN(table->set, mt_profile_table_epoch(table)), number, item)
#define TERMINATED(text) ((text)[sizeof(text) - 1] = '\0', (text))

/* Far above any real figure, and far enough below INT64_MAX to add up and to scale. */
static const int64_t LARGEST = (int64_t)1 << 58;
static const apr_time_t LATEST = (apr_time_t)1 << 52;

static const char *const kind_names[MT_SAMPLE_KINDS] = {[MT_HEAP] = "heap",
                                                        [MT_POOL] = "pool",
                                                        [MT_BUCKET] = "bucket",
                                                        [MT_MAPPING] = "mapping",
                                                        [MT_SCRIPT] = "script"};

static int64_t plausible(int64_t figure, int64_t largest)
{
    return figure > 0 && figure < largest ? figure : 0;
}

static void add_frame(void *context, mt_frame *frame, apr_array_header_t *frames)
{
    mt_profile *profile = context;
    if (frame->file && !frame->function) {
        frame->function = apr_psprintf(profile->pool, "%s:%" APR_INT64_T_FMT,
                                       apr_filepath_name_get(frame->file), frame->line);
    }
    APR_ARRAY_PUSH(frames, const mt_frame *) = mt_profile_frame(profile, frame);
}

static void read_amounts(mt_profile_table *table, uint32_t number, int64_t retained_bytes,
                         int64_t amounts[MT_AMOUNT_COUNT])
{
#define TOTAL(name) plausible(MT_LOAD(table->totals[MT_ALLOCATION_PROFILE][number].name), LARGEST)
    int64_t count = amounts[MT_ALLOCATED_COUNT] = TOTAL(count);
    int64_t bytes = amounts[MT_ALLOCATED_BYTES] = TOTAL(weight);
    amounts[MT_AT_PEAK_BYTES] = TOTAL(at_peak_bytes);
#undef TOTAL
    amounts[MT_RETAINED_BYTES] = retained_bytes;
    /* The ledger knows only bytes, but a site's blocks are all of one size class. */
    double fraction = bytes >= count && count ? (double)retained_bytes / (double)bytes : 0;
    amounts[MT_RETAINED_COUNT] = (int64_t)(fraction * (double)count + 0.5);
}

static void read_site(mt_profile_table *table, const mt_stack_reader *reader, uint64_t route_id,
                      uint32_t number, int64_t retained_bytes)
{
    mt_profile *profile = reader->context;
    mt_stored_site stored = {0};
    mt_route_key key;
    char string[MT_LABEL_SIZE];
    if (number && !GET(sites, number, &stored)) {
        return;
    }
    mt_site site = {0};
    bool has_route = GET(routes, stored.route, &key);
    if (has_route) {
        site.labels[MT_LABEL_VHOST] = TERMINATED(key.vhost);
        site.labels[MT_LABEL_METHOD] = TERMINATED(key.method);
        site.labels[MT_LABEL_HANDLER] = TERMINATED(key.handler);
        site.labels[MT_LABEL_ROUTE] = TERMINATED(key.route);
    }
    if (route_id && !(has_route && mt_route_key_id(&key) == route_id)) {
        return;
    }
    uint16_t route = has_route ? stored.route : 0;
    mt_profile_cover(profile,
                     plausible(MT_LOAD(table->periods[profile->kind][route].first_time), LATEST),
                     plausible(MT_LOAD(table->periods[profile->kind][route].last_time), LATEST), 0);
    mt_stack_read(reader, stored.stack, &site);
    if (profile->kind == MT_CPU_PROFILE) {
        int64_t micros = MT_LOAD(table->totals[MT_CPU_PROFILE][number].weight);
        mt_profile_add_cpu(profile, &site, plausible(micros, LARGEST / MT_SITES),
                           stored.kind == MT_CPU_IN_GC);
        return;
    }
    site.labels[MT_LABEL_KIND] = kind_names[stored.kind % MT_SAMPLE_KINDS];
    site.labels[stored.kind == MT_POOL ? MT_LABEL_TAG : MT_LABEL_CLASS] =
        mt_stack_store_text(&table->stacks, stored.class_name, profile->pool);
    site.labels[MT_LABEL_STRING] = GET(strings, stored.string, string) ? TERMINATED(string) : NULL;
    site.size_class_bytes =
        stored.size_bits && stored.size_bits < 63 ? (int64_t)1 << stored.size_bits : 0;
    read_amounts(table, number, retained_bytes, site.amounts);
    mt_profile_add(profile, &site);
}

/* The sum over all workers, for each site. */
static const int64_t *read_retained(mt_profile_table *table, apr_pool_t *pool)
{
    int64_t *retained = apr_pcalloc(pool, (MT_SITES + 1) * sizeof *retained);
    for (int i = 0; i < MT_RETAINERS; i++) {
        uint64_t site = (uint64_t)atomic_load(&table->retainers[i].site);
        int64_t bytes = plausible(atomic_load(&table->retainers[i].bytes), LARGEST / MT_RETAINERS);
        /* The entry may have been reused for another site between the two loads. */
        if (site <= MT_SITES && site == (uint64_t)atomic_load(&table->retainers[i].site)) {
            retained[site] += bytes;
        }
    }
    return retained;
}

mt_profile *mt_profile_table_read(apr_pool_t *pool, mt_profile_table *table, mt_profile_kind kind,
                                  uint64_t route_id)
{
    mt_profile *profile = mt_profile_make(pool);
    profile->kind = kind;
    int64_t interval = plausible(MT_LOAD(table->intervals[kind]), LARGEST);
    profile->interval = kind == MT_CPU_PROFILE ? MT_CPU_INTERVAL_MICROS : interval;
    if (interval) {
        const mt_stack_reader reader = {&table->stacks, add_frame, profile, apr_hash_make(pool)};
        const int64_t *retained = read_retained(table, pool);
        for (uint32_t number = 0; number <= MT_SITES; number++) {
            if (MT_LOAD(table->totals[kind][number].weight) > 0) {
                read_site(table, &reader, route_id, number, retained[number]);
            }
        }
    }
    return profile;
}
