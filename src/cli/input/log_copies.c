#include "cli/input/log_copies.h"

#include <string.h>

#include <apr_hash.h>

#include "cli/command.h"

/* Some 25 MB. Parts beyond these are assumed to be new. */
enum { MOST_PARTS = 200000 };

typedef struct {
    uint64_t first; /* its first request's hash */
    uint64_t all;   /* a hash over all of them so far */
    int64_t requests;
    const char *file;
} part;

struct mt_log_copies {
    apr_hash_t *longest; /* of the copies of each part, by `first` */
    part now, *known;
};

mt_log_copies *mt_log_copies_make(apr_pool_t *pool)
{
    mt_log_copies *copies = apr_pcalloc(pool, sizeof *copies);
    copies->longest = apr_hash_make(pool);
    return copies;
}

void mt_log_copies_start(mt_log_copies *copies)
{
    copies->now = (part){0};
}

static uint64_t hash_of(uint64_t hash, const mt_record *record)
{
    const int64_t figures[] = {record->time, record->pid, record->micros, record->size.rss_bytes,
                               record->values[MT_PEAK_BYTES]};
    return mt_hash(mt_hash(hash, figures, sizeof figures), record->key.route,
                   strlen(record->key.route));
}

static part *find_or_add(apr_hash_t *longest, uint64_t first)
{
    part *found = apr_hash_get(longest, &first, sizeof first);
    if (!found && apr_hash_count(longest) < MOST_PARTS) {
        found = apr_pcalloc(apr_hash_pool_get(longest), sizeof *found);
        found->first = first;
        apr_hash_set(longest, &found->first, sizeof first, found);
    }
    return found;
}

const char *mt_log_copies_find(mt_log_copies *copies, const mt_record *record, const char *file)
{
    part *now = &copies->now;
    now->all = hash_of(now->all, record);
    if (!now->requests++) {
        now->first = now->all;
        now->file = file;
        copies->known = find_or_add(copies->longest, now->first);
    }
    part *known = copies->known;
    if (known && now->requests == known->requests && now->all != known->all) {
        mt_fail("%s begins with the same request as %s, but then differs; give only one of them",
                file, known->file);
    }
    if (known && now->requests > known->requests) {
        *known = *now;
        return NULL;
    }
    return known ? known->file : NULL;
}
