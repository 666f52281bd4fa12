#include "store/profile_table.h"

#include <string.h>

#include <apr_siphash.h>
#include <apr_strings.h>

/* Enough to recognise a string by, and too little for most keys and tokens. */
enum { SHOWN_BYTES = 16 };

#define INTERN(to, set, item) \
    (is_current(to) ? mt_intern(MT_INTERNED_IN((to).table->set, (to).epoch), item) : 0)

uint16_t mt_profile_table_epoch(const mt_profile_table *table)
{
    return (uint16_t)((uint64_t)MT_LOAD(table->resets) % UINT16_MAX + 1);
}

static bool is_current(mt_profile_writer to)
{
    return to.epoch == mt_profile_table_epoch(to.table);
}

/* Of a path that is too long, the end says the most. */
static void copy_end(char *to, size_t size, const char *text)
{
    size_t length = strlen(text);
    apr_snprintf(to, size, length < size ? "%s" : "...%s",
                 length < size ? text : text + length - (size - sizeof "..."));
}

uint16_t mt_profile_store_name(mt_profile_writer to, const char *name)
{
    mt_stored_name stored = {0};
    copy_end(stored.text, sizeof stored.text, name);
    return (uint16_t)INTERN(to, names, &stored);
}

static mt_stored_call call_of(mt_profile_writer to, const mt_stack *stack,
                              const mt_stack_frame *frame)
{
    const char *file = stack->texts + frame->file, *name = stack->texts + frame->name;
    mt_stored_call call = {.place = frame->place};
    if (frame->is_script) {
        call.script = mt_profile_store_name(to, file);
        call.function = *name ? mt_profile_store_name(to, name) : 0;
        return call;
    }
    mt_stored_binary stored = {0};
    copy_end(stored.path, sizeof stored.path, file);
    apr_cpystrn(stored.build_id, name, sizeof stored.build_id);
    call.binary = (uint16_t)INTERN(to, binaries, &stored);
    return call;
}

uint32_t mt_profile_store_stack(mt_profile_writer to, const mt_stack *stack)
{
    /* Without its innermost call a stack would blame that call's caller, so it is all or none. */
    uint32_t number = 0;
    mt_stored_call call = {0};
    for (int i = stack->depth - 1; i >= 0; i--) {
        const mt_stack_frame *frame = &stack->frames[i];
        if (!number || frame->file != frame[1].file || frame->name != frame[1].name) {
            call = call_of(to, stack, frame);
        }
        call.caller = number;
        call.place = frame->place;
        number = call.binary || call.script ? INTERN(to, calls, &call) : 0;
        if (!number) {
            return 0;
        }
    }
    return number;
}

uint32_t mt_profile_store_route(mt_profile_writer to, const mt_route_key *key)
{
    /* Copied text by text, since what follows each end would count too. */
    mt_route_key stored = {0};
    apr_cpystrn(stored.vhost, key->vhost, sizeof stored.vhost);
    apr_cpystrn(stored.method, key->method, sizeof stored.method);
    apr_cpystrn(stored.handler, key->handler, sizeof stored.handler);
    apr_cpystrn(stored.route, key->route, sizeof stored.route);
    return INTERN(to, routes, &stored);
}

uint16_t mt_profile_store_string(mt_profile_writer to, const char *text, size_t length,
                                 bool shows_content)
{
    /* Keyed, so that a reader of the profile cannot test guesses against the fingerprint. */
    const int64_t secret[] = {MT_LOAD(to.table->secret[0]), MT_LOAD(to.table->secret[1])};
    uint64_t fingerprint = apr_siphash24(text, length, (const unsigned char *)secret);
    mt_word *sighting = &to.table->sightings[fingerprint % MT_SIGHTINGS];
    int64_t mark = (int64_t)(fingerprint ^ to.epoch);
    if (atomic_exchange(sighting, mark) != mark) {
        return 0;
    }
    char start[SHOWN_BYTES + 1] = "", shown[sizeof "%XX" * SHOWN_BYTES];
    memcpy(start, text, shows_content ? (size_t)mt_min((int64_t)length, SHOWN_BYTES) : 0);
    mt_store_text(shown, sizeof shown, start);
    mt_stored_string stored = {0};
    apr_snprintf(stored.text, sizeof stored.text,
                 shows_content ? "#%08x, %" APR_SIZE_T_FMT " bytes: \"%s\"%s"
                               : "#%08x, %" APR_SIZE_T_FMT " bytes",
                 (unsigned)(fingerprint >> 32), length, shown, length > SHOWN_BYTES ? "..." : "");
    return (uint16_t)INTERN(to, strings, &stored);
}

mt_site_id mt_profile_store_sample(mt_profile_writer to, const mt_stored_site *site, int64_t count,
                                   int64_t bytes, int64_t at_peak_bytes)
{
    uint32_t number = INTERN(to, sites, site);
    if (!is_current(to)) {
        return (mt_site_id){0};
    }
    MT_ADD(to.table->allocated[number].count, count);
    MT_ADD(to.table->allocated[number].bytes, bytes);
    MT_ADD(to.table->allocated[number].at_peak_bytes, at_peak_bytes);
    return (mt_site_id){(uint16_t)number, to.epoch};
}

void mt_profile_store_cpu(mt_profile_writer to, const mt_stored_site *site, int64_t micros,
                          apr_time_t now)
{
    uint32_t number = INTERN(to, sites, site);
    if (!is_current(to)) {
        return;
    }
    if (!MT_LOAD(to.table->first_cpu_time)) {
        MT_STORE(to.table->is_used, true);
        MT_STORE(to.table->first_cpu_time, now);
    }
    mt_raise(&to.table->last_cpu_time, now - now % APR_USEC_PER_SEC);
    MT_ADD(to.table->cpu_micros[number], micros);
}

void mt_profile_table_cover(mt_profile_table *table, apr_time_t now, int64_t interval_bytes)
{
    if (!MT_LOAD(table->first_time)) {
        MT_STORE(table->is_used, true);
        MT_STORE(table->first_time, now);
    }
    /* To the second, so that busy children do not fight over the cache line. */
    mt_raise(&table->last_time, now - now % APR_USEC_PER_SEC);
    mt_raise(&table->interval_bytes, interval_bytes);
}

void mt_profile_table_forget(mt_profile_table *table, pid_t pid)
{
    for (int i = 0; i < MT_SITE_SHARES && MT_LOAD(table->is_used); i++) {
        mt_site_share *share = &table->shares[i];
        if (MT_LOAD(share->pid) == pid) {
            for (int kind = 0; kind < MT_KEPT_KINDS; kind++) {
                MT_STORE(share->bytes[kind], 0);
            }
            atomic_store(&share->pid, 0);
        }
    }
}

void mt_profile_table_reset(mt_profile_table *table)
{
    /* The epoch goes first. A sample of the next few microseconds may then be lost, whereas an old
     * one that came after the zeroing would be credited to another site. */
    atomic_fetch_add(&table->resets, 1);
    for (int i = 0; i <= MT_SITES && MT_LOAD(table->is_used); i++) {
        MT_STORE(table->allocated[i].count, 0);
        MT_STORE(table->allocated[i].bytes, 0);
        MT_STORE(table->allocated[i].at_peak_bytes, 0);
        MT_STORE(table->cpu_micros[i], 0);
    }
    MT_STORE(table->last_cpu_time, 0);
    MT_STORE(table->first_cpu_time, 0);
    MT_STORE(table->interval_bytes, 0);
    MT_STORE(table->last_time, 0);
    MT_STORE(table->first_time, 0);
}
