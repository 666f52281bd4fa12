#include "account/labels.h"

#include "account/calls.h"
#include "account/aggregates.h"
#include "account/sampling.h"

/* The aggregate that owns the sample, with the sample's place in the ledger; or NULL. */
static mt_aggregate *find(uintptr_t address, mt_sample_kind kind, int *place)
{
    for (*place = 0; (*place = mt_ledger_next_at(&mt_the_ledger, address, *place));) {
        mt_aggregate *aggregate = mt_aggregate_of_persistent(mt_the_ledger.entries[*place].owner);
        if (aggregate && aggregate->profiled && aggregate->origin.kind == kind &&
            !aggregate->origin.class_name) {
            return aggregate;
        }
    }
    return NULL;
}

/* Of a block, only the size class is known. So this reads on from the least size of that class to
 * a multiple of ALIGNMENT, which may pass the block's end but cannot enter another page. */
__attribute__((no_sanitize_address)) static void read_words(uintptr_t address,
                                                            mt_sampled_block *block)
{
    enum { ALIGNMENT = 16 };
    uintptr_t end = MT_ALIGN(address + (uintptr_t)block->size_class_bytes / 2 + 1, ALIGNMENT);
    const volatile uintptr_t *words = (const uintptr_t *)address;
    for (int i = 0; i < MT_FIRST_WORDS && (uintptr_t)&words[i] < end; i++) {
        block->words[i] = words[i];
    }
}

/* The words are read under the lock, for which a thread that frees the block would wait. */
static bool look_up(uintptr_t address, mt_sample_kind kind, mt_sampled_block *block,
                    mt_string_mode *strings)
{
    if (!mt_enter_ledger()) {
        return false;
    }
    int place;
    const mt_aggregate *aggregate = find(address, kind, &place);
    if (aggregate) {
        *strings = aggregate->profiled->orders.profile.strings;
    }
    if (aggregate && block) {
        *block = (mt_sampled_block){.size_class_bytes = (int64_t)1 << aggregate->origin.size_bits};
        read_words(address, block);
    }
    mt_leave_ledger();
    return aggregate != NULL;
}

bool mt_label_find_wanted(uintptr_t address, mt_sample_kind kind, mt_sampled_block *block)
{
    mt_string_mode strings;
    return look_up(address, kind, block, &strings);
}

int mt_label_next_wanted(int after)
{
    if (!mt_enter_ledger()) {
        return 0;
    }
    int found = 0;
    for (int i = after + 1; !found && i <= mt_the_ledger.used; i++) {
        const mt_aggregate *aggregate = mt_aggregate_of_persistent(mt_the_ledger.entries[i].owner);
        found = aggregate && aggregate->profiled == mt_thread.account ? i : 0;
    }
    mt_leave_ledger();
    return found;
}

/* Rounded at random, so that sums stay unbiased. */
static int64_t part_of(int64_t whole, double share)
{
    return (int64_t)ceil((double)whole * share - mt_random(&mt_thread.random));
}

/* An aggregate has only sums, so the sample takes weight / total weight of each. */
static void move_sample(int place, mt_aggregate *from, mt_aggregate *to, bool is_uncounted)
{
    int64_t weight = mt_min(mt_the_ledger.entries[place].weight, from->weight);
    double share = weight ? (double)weight / (double)from->weight : 0;
    int64_t count = mt_max(part_of(from->count, share), 0);
    int64_t at_peak_bytes = mt_max(part_of(from->at_peak_bytes, share), 0);
    from->weight -= weight;
    from->count -= count;
    from->at_peak_bytes -= at_peak_bytes;
    to->weight += weight;
    to->count += is_uncounted ? 0 : count;
    to->at_peak_bytes += at_peak_bytes;
    mt_ledger_transfer_entry(&mt_the_ledger, place, &to->persistent);
}

void mt_label_set(uintptr_t address, mt_sample_kind kind, const mt_block_label *label)
{
    char string[MT_LABEL_SIZE] = "";
    mt_string_mode strings = MT_IGNORE_STRINGS;
    if ((label->text && !look_up(address, kind, NULL, &strings)) || !mt_enter()) {
        return;
    }
    if (strings != MT_IGNORE_STRINGS && mt_events.describe) {
        mt_events.describe(label->text, label->length, strings == MT_SHOW_STRINGS, string);
    }
    pthread_mutex_lock(&mt_the_ledger.lock);
    int place;
    mt_aggregate *from = find(address, kind, &place);
    if (from) {
        mt_origin origin = from->origin;
        origin.class_name = mt_calls_store_label(origin.stack, label->class_name);
        origin.string = mt_calls_store_label(origin.stack, string);
        mt_aggregate *to = origin.class_name
                               ? mt_aggregate_for(&from->profiled->capture.aggregates, &origin)
                               : NULL;
        if (to) {
            move_sample(place, from, to, label->is_uncounted);
        }
    }
    mt_leave_ledger();
}
