#include "store/profile_table.h"

#include <string.h>

#include <apr_siphash.h>
#include <apr_strings.h>

#include "base/hash.h"

enum {
    SHOWN_BYTES = 16, /* enough to recognise a string by, and too little for most keys and tokens */
    RETAINER_PROBES = 32
};

#define INTERN(set, item) \
    (uint16_t) mt_intern(MT_INTERNED_IN(table->set, mt_profile_table_epoch(table)), item)

static uint16_t store_site(mt_profile_table *table, const mt_sample *sample,
                           const mt_route_key *key)
{
    char string[MT_LABEL_SIZE] = "";
    apr_cpystrn(string, sample->string, sizeof string);
    const mt_stored_site site = {mt_stack_store_add(&table->stacks, &sample->stack),
                                 mt_stack_store_add_text(&table->stacks, sample->class_name),
                                 INTERN(routes, key),
                                 *string ? INTERN(strings, string) : 0,
                                 (uint16_t)sample->kind,
                                 sample->size_bits};
    return INTERN(sites, &site);
}

/* A retainer exists only while it has bytes. A `site` of -1 leaves its site alone, and makes none.
 */
static void set_retained(mt_profile_table *table, uint64_t key, int64_t site, int64_t bytes)
{
    uint64_t first = mt_hash(0, &key, sizeof key) % (MT_RETAINERS - RETAINER_PROBES);
    uint64_t at = first, end = first + RETAINER_PROBES;
    while (at < end && MT_LOAD(table->retainers[at].key) != key) {
        at++;
    }
    for (uint64_t next = first; at == end && next < end && site >= 0 && bytes; next++) {
        uint64_t nobody = 0;
        at = atomic_compare_exchange_strong(&table->retainers[next].key, &nobody, key) ? next : end;
    }
    if (at < end) {
        if (site >= 0) {
            atomic_store(&table->retainers[at].site, site);
        }
        atomic_store(&table->retainers[at].bytes, bytes);
        atomic_store(&table->retainers[at].key, bytes ? key : 0);
    }
}

static void add_totals(mt_profile_table *table, const mt_sample *sample, uint16_t site,
                       apr_time_t now)
{
    bool is_cpu = sample->kind >= MT_CPU_IN_CODE;
    mt_profile_kind kind = is_cpu ? MT_CPU_PROFILE : MT_ALLOCATION_PROFILE;
    if (!MT_LOAD(table->spans[kind].first_time)) {
        MT_STORE(table->is_used, true);
        MT_STORE(table->spans[kind].first_time, now);
    }
    /* To the second, so that busy children do not fight over the cache line. */
    mt_raise(&table->spans[kind].last_time, now - now % APR_USEC_PER_SEC);
    mt_raise(&table->spans[kind].interval, is_cpu ? MT_CPU_INTERVAL_MICROS : sample->interval);
    MT_ADD(table->totals[kind][site].count, sample->count);
    MT_ADD(table->totals[kind][site].weight, sample->weight);
    MT_ADD(table->totals[kind][site].at_peak_bytes, sample->at_peak_bytes);
}

void mt_profile_table_add(mt_profile_table *table, const mt_sample *sample, const mt_route_key *key,
                          int32_t worker, apr_time_t now)
{
    bool is_update = sample->kind == MT_RETAINED;
    int64_t site = key && !is_update && sample->epoch == mt_profile_table_epoch(table)
                       ? store_site(table, sample, key)
                       : -1;
    /* A reset may have come meanwhile, after which the number means another site. */
    if (sample->epoch != mt_profile_table_epoch(table)) {
        return;
    }
    if (site >= 0) {
        add_totals(table, sample, (uint16_t)site, now);
    }
    if (sample->retained.site) {
        set_retained(table, (uint64_t)(uint32_t)worker << 32 | sample->retained.site, site,
                     key || is_update ? sample->retained.bytes : 0);
    }
}

void mt_profile_table_forget(mt_profile_table *table, int32_t worker)
{
    for (int i = 0; i < MT_RETAINERS && MT_LOAD(table->is_used); i++) {
        uint64_t key = MT_LOAD(table->retainers[i].key);
        if (key && (!worker || key >> 32 == (uint32_t)worker)) {
            MT_STORE(table->retainers[i].bytes, 0);
            atomic_store(&table->retainers[i].key, 0);
        }
    }
}

void mt_profile_table_describe(mt_profile_table *table, const char *text, size_t length,
                               bool shows_content, char label[MT_LABEL_SIZE])
{
    /* Keyed, so that a reader of the profile cannot test guesses against the fingerprint. */
    const int64_t secret[] = {MT_LOAD(table->secret[0]), MT_LOAD(table->secret[1])};
    uint64_t fingerprint = apr_siphash24(text, length, (const unsigned char *)secret);
    int64_t mark = (int64_t)(fingerprint ^ mt_profile_table_epoch(table));
    if (atomic_exchange(&table->sightings[fingerprint % MT_SIGHTINGS], mark) != mark) {
        return;
    }
    char start[SHOWN_BYTES + 1] = "", shown[sizeof "%XX" * SHOWN_BYTES];
    memcpy(start, text, shows_content ? (size_t)mt_min((int64_t)length, SHOWN_BYTES) : 0);
    mt_store_text(shown, sizeof shown, start);
    apr_snprintf(label, MT_LABEL_SIZE,
                 shows_content ? "#%08x, %" APR_SIZE_T_FMT " bytes: \"%s\"%s"
                               : "#%08x, %" APR_SIZE_T_FMT " bytes",
                 (unsigned)(fingerprint >> 32), length, shown, length > SHOWN_BYTES ? "..." : "");
}

void mt_profile_table_reset(mt_profile_table *table)
{
    /* The epoch goes first. A sample of the next few microseconds may then be lost, whereas an old
     * one that came after the zeroing would be credited to another site. */
    atomic_fetch_add(&table->stacks.resets, 1);
    if (MT_LOAD(table->is_used)) {
        mt_profile_table_forget(table, 0);
        memset(table->totals, 0, sizeof table->totals);
        memset(table->spans, 0, sizeof table->spans);
    }
}
