#include "account/ledger.h"

#include "account/sampling.h"

enum {
    /* Thinning makes this much room, so that its cost is spread over many additions. */
    THINNED_COUNT = MT_LEDGER_ENTRIES * 3 / 4,
    /* Under this, a coarse interval is halved again: the crowding was a spike. */
    ROOMY_COUNT = MT_LEDGER_ENTRIES / 8,
    WORD_BYTES = 64 * MT_LEDGER_MARK_BYTES /* the address range of one word of marks */
};

void mt_ledger_init(mt_ledger *ledger, int64_t interval, uint64_t seed)
{
    pthread_mutex_init(&ledger->lock, NULL);
    ledger->finest = interval;
    ledger->random = seed;
    MT_STORE(ledger->interval, interval);
}

/* The ledger's lock makes this the only writer, so the mirror needs no atomic addition. */
static void adjust_mirror(mt_word *mirror, int kind, int64_t bytes)
{
    if (mirror) {
        MT_STORE(mirror[kind], mt_add(MT_LOAD(mirror[kind]), bytes));
    }
}

void mt_owner_adjust(mt_owner *owner, mt_kept_kind kind, int64_t bytes)
{
    MT_STORE(owner->bytes[kind], MT_LOAD(owner->bytes[kind]) + bytes);
    adjust_mirror(owner->mirror, kind, bytes);
}

void mt_owner_set_mirror(mt_owner *owner, mt_word *mirror)
{
    for (int kind = 0; kind < MT_KEPT_KINDS; kind++) {
        adjust_mirror(owner->mirror, kind, -owner->bytes[kind]);
        adjust_mirror(mirror, kind, owner->bytes[kind]);
    }
    owner->mirror = mirror;
}

/* The same for all addresses of one hash, and scattered, since large blocks lie at even steps. */
static size_t head_of(uintptr_t address)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15u;
    return (mt_ledger_hash(address) * golden_ratio >> 32) % MT_LEDGER_HEADS;
}

/* With the lock. Whoever loads the value also sees all that was stored before it. */
#define PUBLISH(place, value) atomic_store_explicit(&(place), value, memory_order_release)

/* An address that has an entry, in a range within one mark; or 0. During a removal it is `start`.
 *
 * A seqlock's reader. Links are stored with release order, so a search that follows a link changed
 * by a removal also sees `removals` change. */
static inline uintptr_t find_in_mark(const mt_ledger *ledger, uintptr_t start, uintptr_t end)
{
    uint32_t removals = ledger->removals;
    for (int i = ledger->heads[head_of(start)]; i && ledger->removals == removals;
         i = ledger->entries[i].chain) {
        uintptr_t address = MT_LOAD(ledger->entries[i].address);
        if (address - start < end - start) {
            return address;
        }
    }
    return removals % 2 || ledger->removals != removals ? start : 0;
}

MT_WARM bool mt_ledger_holds(const mt_ledger *ledger, uintptr_t address)
{
    return find_in_mark(ledger, address, address + 1) != 0;
}

/* An address in the range that has an entry, from the lowest word of marks with one; or 0. */
MT_WARM static uintptr_t find_within(const mt_ledger *ledger, uintptr_t start, uintptr_t end)
{
    for (uintptr_t base = start - start % WORD_BYTES; base < end; base += WORD_BYTES) {
        size_t hash = mt_ledger_hash(base);
        for (uint64_t bits = MT_LOAD(ledger->marks[hash / 64]); bits; bits &= bits - 1) {
            uintptr_t first =
                base + ((size_t)__builtin_ctzll(bits) ^ hash % 64) * MT_LEDGER_MARK_BYTES;
            uintptr_t last = first + MT_LEDGER_MARK_BYTES;
            first = first > start ? first : start;
            last = last < end ? last : end;
            uintptr_t found = first < last ? find_in_mark(ledger, first, last) : 0;
            if (found) {
                return found;
            }
        }
    }
    return 0;
}

MT_WARM bool mt_ledger_holds_within(const mt_ledger *ledger, uintptr_t start, uintptr_t end)
{
    return find_within(ledger, start, end) != 0;
}

MT_WARM static void charge_owner(const mt_ledger_entry *entry, int64_t bytes)
{
    mt_owner_adjust(entry->owner, entry->kind, bytes);
    entry->owner->young_bytes += entry->collector ? bytes : 0;
}

MT_WARM static void link_to_owner(mt_ledger *ledger, int index, mt_owner *owner)
{
    mt_ledger_entry *entry = &ledger->entries[index];
    entry->owner = owner;
    entry->previous = 0;
    entry->next = owner->first;
    ledger->entries[entry->next].previous = (uint16_t)index; /* entry 0 takes stray writes */
    MT_STORE(owner->first, (uint16_t)index);
    charge_owner(entry, entry->weight);
}

static void unlink_from_owner(mt_ledger *ledger, mt_ledger_entry *entry)
{
    charge_owner(entry, -entry->weight);
    ledger->entries[entry->next].previous = entry->previous;
    if (entry->previous) {
        ledger->entries[entry->previous].next = entry->next;
    }
    else {
        MT_STORE(entry->owner->first, entry->next);
    }
}

MT_WARM static void update_mark(mt_ledger *ledger, uintptr_t address)
{
    size_t hash = mt_ledger_hash(address);
    uint64_t bit = (uint64_t)1 << hash % 64, word = MT_LOAD(ledger->marks[hash / 64]) & ~bit;
    for (int i = ledger->heads[head_of(address)]; i; i = ledger->entries[i].chain) {
        word |= mt_ledger_hash(MT_LOAD(ledger->entries[i].address)) == hash ? bit : 0;
    }
    MT_STORE(ledger->marks[hash / 64], word);
}

/* Frees the entry that `link` points to. */
MT_WARM static void drop(mt_ledger *ledger, _Atomic uint16_t *link)
{
    int index = *link;
    mt_ledger_entry *entry = &ledger->entries[index];
    unlink_from_owner(ledger, entry);
    entry->collector = 0;
    entry->note = (mt_entry_note){0};
    PUBLISH(ledger->removals, ledger->removals + 1);
    PUBLISH(*link, entry->chain);
    PUBLISH(entry->chain, (uint16_t)ledger->first_free);
    PUBLISH(ledger->removals, ledger->removals + 1);
    update_mark(ledger, MT_LOAD(entry->address));
    ledger->first_free = index;
    ledger->count--;
}

/* An entry of w < `weight` survives with probability w / `weight`, and then weighs `weight`. */
static void thin_to(mt_ledger *ledger, int64_t weight)
{
    for (size_t head = 0; head < MT_LEDGER_HEADS; head++) {
        for (_Atomic uint16_t *link = &ledger->heads[head]; *link;) {
            mt_ledger_entry *entry = &ledger->entries[*link];
            if (mt_random(&ledger->random) * (double)weight > (double)entry->weight) {
                drop(ledger, link);
                continue;
            }
            int64_t gain = mt_max(weight - entry->weight, 0);
            entry->weight += gain;
            charge_owner(entry, gain);
            link = &entry->chain;
        }
    }
}

static int take_entry(mt_ledger *ledger)
{
    if (ledger->count == MT_LEDGER_ENTRIES) {
        while (ledger->count > THINNED_COUNT) {
            MT_STORE(ledger->interval, MT_LOAD(ledger->interval) * 2);
            thin_to(ledger, MT_LOAD(ledger->interval));
        }
    }
    ledger->count++;
    int index = ledger->first_free;
    if (!index) {
        return ++ledger->used;
    }
    ledger->first_free = ledger->entries[index].chain;
    return index;
}

int mt_ledger_next_at(const mt_ledger *ledger, uintptr_t address, int after)
{
    int i = after ? ledger->entries[after].chain : ledger->heads[head_of(address)];
    while (i && MT_LOAD(ledger->entries[i].address) != address) {
        i = ledger->entries[i].chain;
    }
    return i;
}

MT_WARM mt_ledger_entry *mt_ledger_find(mt_ledger *ledger, uintptr_t address, const mt_owner *owner)
{
    for (int i = ledger->heads[head_of(address)]; i; i = ledger->entries[i].chain) {
        if (MT_LOAD(ledger->entries[i].address) == address && ledger->entries[i].owner == owner) {
            return &ledger->entries[i];
        }
    }
    return NULL;
}

MT_WARM void mt_ledger_add(mt_ledger *ledger, mt_owner *owner, mt_kept_kind kind, uintptr_t address,
                           int64_t weight)
{
    mt_ledger_entry *entry = mt_ledger_find(ledger, address, owner);
    if (entry) {
        entry->weight += weight;
        charge_owner(entry, weight);
        return;
    }
    _Atomic uint16_t *head = &ledger->heads[head_of(address)];
    int index = take_entry(ledger);
    entry = &ledger->entries[index];
    MT_STORE(entry->address, address);
    entry->weight = weight;
    entry->kind = kind;
    entry->has_survived = false;
    link_to_owner(ledger, index, owner);
    PUBLISH(entry->chain, *head);
    PUBLISH(*head, (uint16_t)index);
    update_mark(ledger, address);
}

MT_WARM int64_t mt_ledger_remove(mt_ledger *ledger, uintptr_t address, const mt_owner *watched)
{
    int64_t lost = 0;
    for (_Atomic uint16_t *link = &ledger->heads[head_of(address)]; *link;) {
        mt_ledger_entry *entry = &ledger->entries[*link];
        if (MT_LOAD(entry->address) == address) {
            lost += entry->owner == watched ? entry->weight : 0;
            drop(ledger, link);
        }
        else {
            link = &entry->chain;
        }
    }
    if (ledger->count < ROOMY_COUNT && MT_LOAD(ledger->interval) > ledger->finest) {
        MT_STORE(ledger->interval, MT_LOAD(ledger->interval) / 2);
    }
    return lost;
}

void mt_ledger_move(mt_ledger *ledger, uintptr_t from, uintptr_t to)
{
    for (_Atomic uint16_t *link = &ledger->heads[head_of(from)]; *link;) {
        mt_ledger_entry *entry = &ledger->entries[*link];
        if (MT_LOAD(entry->address) == from) {
            drop(ledger, link); /* which makes room, so that adding thins nothing */
            mt_ledger_add(ledger, entry->owner, entry->kind, to, entry->weight);
        }
        else {
            link = &entry->chain;
        }
    }
}

void mt_ledger_remove_entry(mt_ledger *ledger, int index)
{
    _Atomic uint16_t *link = &ledger->heads[head_of(MT_LOAD(ledger->entries[index].address))];
    while (*link != index) {
        link = &ledger->entries[*link].chain;
    }
    drop(ledger, link);
}

void mt_ledger_forget_blocks(mt_ledger *ledger, mt_owner *owner)
{
    while (owner->first) {
        mt_ledger_remove_entry(ledger, owner->first);
    }
}

void mt_ledger_shed_heap(mt_ledger *ledger, mt_owner *owner, int64_t most_bytes)
{
    for (int i = owner->first, next; i && owner->bytes[MT_KEPT_HEAP] > most_bytes; i = next) {
        next = ledger->entries[i].next;
        if (ledger->entries[i].kind == MT_KEPT_HEAP) {
            mt_ledger_remove_entry(ledger, i);
        }
    }
}

int mt_ledger_count_blocks(const mt_ledger *ledger, const mt_owner *owner)
{
    int count = 0;
    for (int i = owner->first; i; i = ledger->entries[i].next) {
        count++;
    }
    return count;
}

int mt_ledger_remove_within(mt_ledger *ledger, uintptr_t start, uintptr_t end)
{
    int count = 0;
    for (uintptr_t at; (at = find_within(ledger, start, end)); count++) {
        mt_ledger_remove(ledger, at, NULL);
        start = at - at % WORD_BYTES > start ? at - at % WORD_BYTES : start;
    }
    return count;
}

/* The entry is never out of its chain unless another has its address, because a free that does
 * not take the lock may be looking for it. */
void mt_ledger_transfer_entry(mt_ledger *ledger, int index, mt_owner *to)
{
    mt_ledger_entry *entry = &ledger->entries[index];
    uintptr_t address = MT_LOAD(entry->address);
    if (!mt_ledger_find(ledger, address, to)) {
        unlink_from_owner(ledger, entry);
        link_to_owner(ledger, index, to);
        return;
    }
    mt_ledger_add(ledger, to, entry->kind, address, entry->weight);
    mt_ledger_remove_entry(ledger, index);
}

MT_WARM void mt_ledger_transfer(mt_ledger *ledger, mt_owner *from, mt_owner *to)
{
    while (from->first) {
        mt_ledger_transfer_entry(ledger, from->first, to);
    }
    mt_ledger_transfer_ranges(ledger, from, to);
}
