#include "store/profile_table.h"

#include <stdlib.h>
#include <string.h>

#include <apr_siphash.h>
#include <apr_strings.h>

#include "base/hash.h"

enum {
    RETAINER_PROBES = 32,
    PENDING = -1 /* as `bytes`: keeps the entry, and reads as 0 */
};

#define INTERN(set, item) \
    (uint16_t) mt_intern(MT_INTERNED_IN(table->set, mt_profile_table_epoch(table)), item)

static uint16_t store_site(mt_profile_table *table, const mt_sample *sample, uint16_t route)
{
    char string[MT_LABEL_SIZE] = "";
    apr_cpystrn(string, sample->string, sizeof string);
    const mt_stored_site site = {mt_stack_store_add(&table->stacks, &sample->stack),
                                 mt_stack_store_add_text(&table->stacks, sample->class_name),
                                 route,
                                 *string ? INTERN(strings, string) : 0,
                                 (uint16_t)sample->kind,
                                 sample->size_bits};
    return INTERN(sites, &site);
}

/* An entry exists only while its bytes are not 0. A `site` of -1 only updates an existing entry. */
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
                       uint16_t route, apr_time_t now)
{
    bool is_cpu = sample->kind >= MT_CPU_IN_CODE;
    mt_profile_kind kind = is_cpu ? MT_CPU_PROFILE : MT_ALLOCATION_PROFILE;
    if (!MT_LOAD(table->periods[kind][route].first_time)) {
        MT_STORE(table->is_used, true);
        MT_STORE(table->periods[kind][route].first_time, now);
    }
    /* To the second, so that busy children do not fight over the cache line. */
    mt_raise(&table->periods[kind][route].last_time, now - now % APR_USEC_PER_SEC);
    mt_raise(&table->intervals[kind],
             is_cpu ? MT_CPU_INTERVAL_MICROS : mt_max(sample->interval, 1));
    MT_ADD(table->totals[kind][site].count, sample->count);
    MT_ADD(table->totals[kind][site].weight, sample->weight);
    MT_ADD(table->totals[kind][site].at_peak_bytes, sample->at_peak_bytes);
}

void mt_profile_table_add(mt_profile_table *table, const mt_sample *sample, const mt_route_key *key,
                          int32_t worker, apr_time_t now)
{
    bool is_update = sample->kind == MT_RETAINED;
    bool is_new = key && !is_update && sample->epoch == mt_profile_table_epoch(table);
    uint16_t route = is_new ? INTERN(routes, key) : 0;
    int64_t site = is_new ? store_site(table, sample, route) : -1;
    /* A reset may have come meanwhile, after which the number means another site. */
    if (sample->epoch != mt_profile_table_epoch(table)) {
        return;
    }
    if (site >= 0) {
        add_totals(table, sample, (uint16_t)site, site ? route : 0, now);
    }
    if (sample->retained.site) {
        int64_t bytes = sample->retained.is_pending ? PENDING : sample->retained.bytes;
        set_retained(table, (uint64_t)(uint32_t)worker << 32 | sample->retained.site, site,
                     key || is_update ? bytes : 0);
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

/* Keyed, so that a reader of the profile cannot test guesses against it. */
static uint64_t fingerprint_of(const mt_profile_table *table, const void *bytes, size_t length)
{
    const int64_t secret[] = {MT_LOAD(table->secret[0]), MT_LOAD(table->secret[1])};
    return apr_siphash24(bytes, length, (const unsigned char *)secret);
}

/* `text` is NULL if none of it is to be shown. It may end early, at a NUL. */
static void write_label(uint64_t fingerprint, const char *text, size_t length,
                        char label[MT_LABEL_SIZE])
{
    char start[MT_SHOWN_STRING_BYTES + 1] = "", shown[sizeof "%XX" * MT_SHOWN_STRING_BYTES];
    if (text) {
        memcpy(start, text, strnlen(text, length < sizeof start ? length : sizeof start - 1));
    }
    mt_store_text(shown, sizeof shown, start);
    apr_snprintf(
        label, MT_LABEL_SIZE,
        text ? "#%08x, %" APR_SIZE_T_FMT " bytes: \"%s\"%s" : "#%08x, %" APR_SIZE_T_FMT " bytes",
        (unsigned)(fingerprint >> 32), length, shown, length > MT_SHOWN_STRING_BYTES ? "..." : "");
}

void mt_profile_table_describe(mt_profile_table *table, const char *text, size_t length,
                               bool shows_content, char label[MT_LABEL_SIZE])
{
    uint64_t fingerprint = fingerprint_of(table, text, length);
    int64_t mark = (int64_t)(fingerprint ^ mt_profile_table_epoch(table));
    if (atomic_exchange(&table->sightings[fingerprint % MT_SIGHTINGS], mark) == mark) {
        write_label(fingerprint, shows_content ? text : NULL, length, label);
    }
}

void mt_profile_table_reword(const mt_profile_table *table, char label[MT_LABEL_SIZE])
{
    enum { HEXADECIMAL = 16 };
    char sent[MT_LABEL_SIZE], *rest;
    int64_t mode = MT_LOAD(table->string_mode);
    apr_cpystrn(sent, label, sizeof sent);
    uint64_t hash = strtoull(sent, &rest, HEXADECIMAL);
    size_t length = strtoull(rest, &rest, HEXADECIMAL);
    *label = '\0';
    if (*rest == ':' && mode != MT_IGNORE_STRINGS) {
        write_label(fingerprint_of(table, &hash, sizeof hash),
                    mode == MT_SHOW_STRINGS ? rest + 1 : NULL, length, label);
    }
}

void mt_profile_table_reset(mt_profile_table *table)
{
    /* The epoch goes first. A sample of the next few microseconds may then be lost, whereas an old
     * one that came after the zeroing would be credited to another site. */
    atomic_fetch_add(&table->stacks.resets, 1);
    if (MT_LOAD(table->is_used)) {
        mt_profile_table_forget(table, 0);
        memset(table->totals, 0, sizeof table->totals);
        memset(table->periods, 0, sizeof table->periods);
        memset(table->intervals, 0, sizeof table->intervals);
    }
}
