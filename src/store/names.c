#include "store/names.h"

#include <string.h>

enum { PROBES = 8, COUNT_MASK = 0xff }; /* a cache line of entries; a count is the low byte */

/* The entry for that hash. If there is none and `adds`, it evicts the probed entry with the fewest
 * names. */
MT_WARM static _Atomic uint64_t *entry_for(const mt_names *names, uint64_t hash, bool adds)
{
    uint64_t tag = (hash | (COUNT_MASK + 1)) & ~(uint64_t)COUNT_MASK, least = UINT64_MAX;
    _Atomic uint64_t *chosen = NULL;
    for (size_t i = 0; i < PROBES; i++) {
        _Atomic uint64_t *entry = &names->entries[(hash + i) % names->count];
        uint64_t seen = MT_LOAD(*entry), worth = seen ? (seen & COUNT_MASK) + 1 : 0;
        if ((seen & ~(uint64_t)COUNT_MASK) == tag) {
            return entry;
        }
        if (worth < least) {
            least = worth;
            chosen = entry;
        }
    }
    if (adds) {
        MT_STORE(*chosen, tag);
    }
    return adds ? chosen : NULL;
}

/* Whether the name is known or its folder has room, in which case it is added. Both are hashes. */
static bool admit(const mt_names *names, uint64_t folder, uint64_t path)
{
    if (entry_for(names, path, false)) {
        return true;
    }
    _Atomic uint64_t *entry = entry_for(names, folder, true);
    uint64_t seen = MT_LOAD(*entry);
    if ((seen & COUNT_MASK) >= MT_NAMES_PER_FOLDER) {
        return false;
    }
    atomic_compare_exchange_strong(entry, &seen, seen + 1); /* a lost race admits one more */
    entry_for(names, path, true);
    return true;
}

/* "{id}" and a static file's "*.png" already stand for many names, and do not count. */
static bool is_pattern(const char *name, size_t length)
{
    return !length || !strncmp(name, "{id}", strlen("{id}")) || !strncmp(name, "*.", 2);
}

MT_WARM static bool would_admit(const mt_names *names, uint64_t folder, uint64_t path)
{
    const _Atomic uint64_t *entry = entry_for(names, folder, false);
    return !entry || (MT_LOAD(*entry) & COUNT_MASK) < MT_NAMES_PER_FOLDER ||
           entry_for(names, path, false);
}

MT_WARM static bool fold(const mt_names *names, mt_route_key *key,
                         bool (*admits)(const mt_names *, uint64_t, uint64_t))
{
    uint64_t folder = mt_hash(names->seed, key->vhost, strlen(key->vhost));
    bool has_changed = false;
    size_t at = 0;
    for (int depth = 0; key->route[at] == '/'; depth++) {
        const char *name = &key->route[++at];
        size_t length = strcspn(name, "/?");
        if (!is_pattern(name, length) && !admits(names, folder, mt_hash(folder, name, length))) {
            char folded[MT_ROUTE_SIZE];
            mt_route_fold(folded, key->route, depth);
            memcpy(key->route, folded, strlen(folded) + 1);
            has_changed = true;
            at = strnlen(key->route, at); /* it may have been cut short */
            name = &key->route[at];
            length = strcspn(name, "/?");
        }
        folder = mt_hash(folder, name, length);
        at += length;
    }
    return has_changed;
}

bool mt_names_fold(const mt_names *names, mt_route_key *key)
{
    return fold(names, key, admit);
}

MT_WARM bool mt_names_foresee(const mt_names *names, mt_route_key *key)
{
    return fold(names, key, would_admit);
}

static bool take(const mt_names *names, mt_route_key *key, uint64_t folder, const char *name)
{
    bool has_room = admit(names, folder, mt_hash(folder, name, strlen(name)));
    if (has_room) {
        mt_route_rename(key->route, name);
    }
    return has_room;
}

bool mt_names_take_known(const mt_names *names, mt_route_key *key, const char *name,
                         size_t folder_length)
{
    uint64_t stem = mt_route_key_stem(key, names->seed);
    return take(names, key, mt_hash(stem, key->route, strnlen(key->route, folder_length)), name);
}

bool mt_names_take_application(const mt_names *names, mt_route_key *key, const char *name)
{
    enum { FOLDERS = 8 }; /* so the limit is 8 * MT_NAMES_PER_FOLDER names */
    uint64_t hash = mt_hash(names->seed, name, strlen(name));
    return take(names, key, mt_route_key_stem(key, names->seed + hash % FOLDERS), name);
}

void mt_names_empty(const mt_names *names)
{
    for (size_t i = 0; i < names->count; i++) {
        MT_STORE(names->entries[i], 0);
    }
}
