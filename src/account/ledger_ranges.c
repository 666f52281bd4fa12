/* The ledger's mappings. They are intervals, because any part of one can be unmapped. */
#include "account/ledger.h"

#include <string.h>

#include "account/sampling.h"

enum { THINNED_COUNT = MT_LEDGER_RANGES * 3 / 4 };

static int64_t weight_of(const mt_ledger_range *range)
{
    return (int64_t)(range->end - range->start) * range->scale;
}

/* The first range that starts below `address`. */
static int first_below(const mt_ledger *ledger, uintptr_t address)
{
    int low = 0, high = ledger->range_count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (ledger->ranges[middle].start < address) {
            high = middle;
        }
        else {
            low = middle + 1;
        }
    }
    return low;
}

/* Replaces `removed` ranges at `index` with room for `added`. */
static void splice(mt_ledger *ledger, int index, int removed, int added)
{
    memmove(&ledger->ranges[index + added], &ledger->ranges[index + removed],
            (size_t)(ledger->range_count - index - removed) * sizeof ledger->ranges[0]);
    ledger->range_count += added - removed;
}

/* Each range lighter than `weight` is dropped or has its weight doubled, with probability 1/2. */
static void thin_below(mt_ledger *ledger, int64_t weight)
{
    int count = 0;
    for (int i = 0; i < ledger->range_count; i++) {
        mt_ledger_range range = ledger->ranges[i];
        if (weight_of(&range) < weight) {
            bool survives = mt_random(&ledger->random) > 0.5;
            mt_owner_adjust(range.owner, MT_KEPT_MAPPED, (survives ? 1 : -1) * weight_of(&range));
            range.scale *= survives ? 2 : 0;
        }
        if (range.scale) {
            ledger->ranges[count++] = range;
        }
    }
    ledger->range_count = count;
}

static void make_room(mt_ledger *ledger)
{
    if (ledger->range_count == MT_LEDGER_RANGES) {
        for (int64_t weight = 1; ledger->range_count > THINNED_COUNT; weight *= 2) {
            thin_below(ledger, weight);
        }
    }
}

int64_t mt_ledger_unmap(mt_ledger *ledger, uintptr_t start, uintptr_t end, const mt_owner *watched,
                        int64_t *watched_bytes)
{
    make_room(ledger); /* a hole makes two ranges of one */
    int first = first_below(ledger, end), count = 0, remains = 0;
    mt_ledger_range rest[2];
    int64_t total = 0;
    for (; first + count < ledger->range_count && ledger->ranges[first + count].end > start;
         count++) {
        mt_ledger_range cut = ledger->ranges[first + count];
        if (cut.end > end) {
            rest[remains++] = (mt_ledger_range){end, cut.end, cut.owner, cut.scale};
            cut.end = end;
        }
        if (cut.start < start) {
            rest[remains++] = (mt_ledger_range){cut.start, start, cut.owner, cut.scale};
            cut.start = start;
        }
        mt_owner_adjust(cut.owner, MT_KEPT_MAPPED, -weight_of(&cut));
        total += (int64_t)(cut.end - cut.start);
        *watched_bytes += cut.owner == watched ? (int64_t)(cut.end - cut.start) : 0;
    }
    if (count) {
        splice(ledger, first, count, remains);
        memcpy(&ledger->ranges[first], rest, (size_t)remains * sizeof rest[0]);
    }
    return total;
}

void mt_ledger_map(mt_ledger *ledger, mt_owner *owner, uintptr_t start, uintptr_t end,
                   int64_t scale)
{
    int64_t ignored = 0;
    mt_ledger_unmap(ledger, start, end, NULL, &ignored);
    make_room(ledger);
    int index = first_below(ledger, end);
    splice(ledger, index, 0, 1);
    ledger->ranges[index] = (mt_ledger_range){start, end, owner, scale};
    mt_owner_adjust(owner, MT_KEPT_MAPPED, weight_of(&ledger->ranges[index]));
}

MT_WARM void mt_ledger_transfer_ranges(mt_ledger *ledger, mt_owner *from, mt_owner *to)
{
    if (!from->bytes[MT_KEPT_MAPPED]) {
        return;
    }
    mt_owner_adjust(to, MT_KEPT_MAPPED, from->bytes[MT_KEPT_MAPPED]);
    mt_owner_adjust(from, MT_KEPT_MAPPED, -from->bytes[MT_KEPT_MAPPED]);
    int count = 0;
    for (int i = 0; i < ledger->range_count; i++) {
        mt_ledger_range range = ledger->ranges[i];
        mt_ledger_range *above = count ? &ledger->ranges[count - 1] : NULL;
        range.owner = range.owner == from ? to : range.owner;
        if (above && above->start == range.end && above->owner == range.owner &&
            above->scale == range.scale) {
            above->start = range.start;
        }
        else {
            ledger->ranges[count++] = range;
        }
    }
    ledger->range_count = count;
}
