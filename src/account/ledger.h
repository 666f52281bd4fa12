/* Remembers who allocated a block, so that its owner is credited whoever frees it.
 *
 * * An entry has a weight: the bytes that it stands for, which is its size / its probability of
 * being sampled. A full ledger is thinned by threshold sampling: an entry of weight w below the
 * threshold t survives with probability w / t and then weighs t, so sums stay unbiased.
 *
 * * A zeroed ledger needs only mt_ledger_init, and touches memory only as it fills. Every function
 * wants the lock held, except where it says otherwise. None allocates. */
#ifndef MEMTRACK_ACCOUNT_LEDGER_H
#define MEMTRACK_ACCOUNT_LEDGER_H

#include <pthread.h>

#include "base/kept.h"

enum {
    MT_LEDGER_ENTRIES = 16384, /* 512 MiB of small blocks at the usual interval */
    MT_LEDGER_HEADS = 16384,
    MT_LEDGER_MARKS = 1 << 20,  /* bits of a Bloom filter with one hash; at most 1 in 64 is set */
    MT_LEDGER_MARK_BYTES = 128, /* of addresses that share a bit */
    MT_LEDGER_RANGES = 4096,
    MT_COLLECTOR_BITS = 13
};

/* A request, a route, or the background. It must outlive its entries. Any thread that frees
 * changes it, with the lock held; a request's end looks without the lock whether it has anything.
 */
typedef struct {
    mt_word bytes[MT_KEPT_KINDS];
    mt_word *mirror;        /* NULL, or sums by kind that get every change; owners may share one */
    _Atomic uint16_t first; /* the head of its list of entries */
    int64_t young_bytes, lasted_bytes; /* see garbage.h: young now, and all that survived */
} mt_owner;

/* What inspections note about an entry; see inspect/observation.h. It starts zeroed. */
typedef struct {
    uint16_t route, stack;
    uint16_t request; /* see inspect/leftovers.h */
    uint8_t round, role;
} mt_entry_note;

typedef struct {
    _Atomic uintptr_t address;
    int64_t weight;
    mt_owner *owner;
    _Atomic uint16_t chain;  /* the next with this hash, or the next free; 0 ends a list */
    uint16_t previous, next; /* among the owner's */
    unsigned kind : 2;
    unsigned collector : MT_COLLECTOR_BITS; /* 0 unless it is young */
    unsigned has_survived : 1;
    mt_entry_note note;
} mt_ledger_entry;

typedef struct {
    uintptr_t start, end;
    mt_owner *owner;
    int64_t scale; /* its weight is its length times this */
} mt_ledger_range;

typedef struct {
    _Atomic uint64_t marks[MT_LEDGER_MARKS / 64]; /* a bit for each hash that an entry has */
    pthread_mutex_t lock;
    _Atomic uint32_t removals; /* a seqlock for lock-free searches: odd during a removal */
    mt_word interval;          /* to sample at: `finest`, or more while crowded */
    mt_word observed_interval; /* 0, or a finer one for all requests, before an inspection */
    int64_t finest;
    uint64_t random;
    int count, used, first_free, range_count;
    _Atomic uint16_t heads[MT_LEDGER_HEADS];
    mt_ledger_entry entries[MT_LEDGER_ENTRIES + 1];
    mt_ledger_range ranges[MT_LEDGER_RANGES]; /* highest first, as mmap assigns them */
} mt_ledger;

void mt_ledger_init(mt_ledger *ledger, int64_t interval, uint64_t seed);

static inline int64_t mt_owner_bytes(const mt_owner *owner)
{
    return owner->bytes[MT_KEPT_HEAP] + owner->bytes[MT_KEPT_POOL] + owner->bytes[MT_KEPT_MAPPED];
}

void mt_owner_adjust(mt_owner *owner, mt_kept_kind kind, int64_t bytes);

/* Takes the owner's bytes out of its present mirror and into this one. */
void mt_owner_set_mirror(mt_owner *owner, mt_word *mirror);

/* Neighbouring blocks have neighbouring marks, so a MiB of heap needs 1 KiB of cache. */
static inline size_t mt_ledger_hash(uintptr_t address)
{
    size_t mark = address / MT_LEDGER_MARK_BYTES;
    return (mark ^ mark / MT_LEDGER_MARKS) % MT_LEDGER_MARKS;
}

/* Without the lock: false only if `address` has no entry. This is all that most frees cost. */
static inline bool mt_ledger_may_hold(const mt_ledger *ledger, uintptr_t address)
{
    size_t hash = mt_ledger_hash(address);
    return MT_LOAD(ledger->marks[hash / 64]) >> hash % 64 & 1;
}

/* Exact with the lock. Without it, there is a rare false yes during another thread's removal. */
bool mt_ledger_holds(const mt_ledger *ledger, uintptr_t address);

/* The same for any address from `start` to before `end` that a block can have. */
bool mt_ledger_holds_within(const mt_ledger *ledger, uintptr_t start, uintptr_t end);

/* The index of the first entry at that address, or of the next after index `after`; 0 for none. */
int mt_ledger_next_at(const mt_ledger *ledger, uintptr_t address, int after);

/* The owner's entry at that address, or NULL. */
mt_ledger_entry *mt_ledger_find(mt_ledger *ledger, uintptr_t address, const mt_owner *owner);

/* Adds to the owner's entry at that address, or makes one. Several owners can have an entry at
 * one address, as in a pool. */
void mt_ledger_add(mt_ledger *ledger, mt_owner *owner, mt_kept_kind kind, uintptr_t address,
                   int64_t weight);

/* Credits every owner of `address`. Returns the weight that `watched` lost. */
int64_t mt_ledger_remove(mt_ledger *ledger, uintptr_t address, const mt_owner *watched);

/* Credits every owner of those addresses. Returns how many addresses had one. */
int mt_ledger_remove_within(mt_ledger *ledger, uintptr_t start, uintptr_t end);

/* Every owner of the address `from` holds the same at `to` instead. */
void mt_ledger_move(mt_ledger *ledger, uintptr_t from, uintptr_t to);

/* Adds a mapping with weight = length * `scale`. It replaces whatever the range held. */
void mt_ledger_map(mt_ledger *ledger, mt_owner *owner, uintptr_t start, uintptr_t end,
                   int64_t scale);

/* Credits the owners of any part of the range. Returns the bytes that had an owner, and adds
 * to `watched_bytes` those of `watched`. */
int64_t mt_ledger_unmap(mt_ledger *ledger, uintptr_t start, uintptr_t end, const mt_owner *watched,
                        int64_t *watched_bytes);

/* Takes out the owner's entries, though their blocks live on. Its ranges stay. */
void mt_ledger_forget_blocks(mt_ledger *ledger, mt_owner *owner);
void mt_ledger_remove_entry(mt_ledger *ledger, int index); /* the same for one entry */
int mt_ledger_count_blocks(const mt_ledger *ledger, const mt_owner *owner);

/* Takes out the owner's entries of heap until they weigh no more than that. */
void mt_ledger_shed_heap(mt_ledger *ledger, mt_owner *owner, int64_t most_bytes);

/* Gives the entry at that index to another owner. */
void mt_ledger_transfer_entry(mt_ledger *ledger, int index, mt_owner *to);

/* Gives all that `from` holds to `to`. */
void mt_ledger_transfer(mt_ledger *ledger, mt_owner *from, mt_owner *to);

/* The same for mappings only. */
void mt_ledger_transfer_ranges(mt_ledger *ledger, mt_owner *from, mt_owner *to);

#endif
