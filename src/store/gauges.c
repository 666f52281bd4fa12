#include "store/gauges.h"

#include <math.h>
#include <string.h>

#include <apr_lib.h>

#include "model/schema.h"

static bool is_valid_name(const char *name)
{
    size_t length = 0;
    while (apr_isascii(name[length]) && name[length] &&
           (apr_isalnum(name[length]) || strchr("_-.", name[length]))) {
        length++;
    }
    return length && length < MT_GAUGE_NAME_SIZE && !name[length];
}

bool mt_gauge_set(mt_gauge_names *names, mt_gauge_values *values, const char *name, double value)
{
    if (!isfinite(value) || !is_valid_name(name)) {
        return false;
    }
    uint64_t hash = mt_hash(0, name, strlen(name)) | 1;
    for (int i = 0; i < MT_GAUGES; i++) {
        uint64_t seen = MT_LOAD(names->hashes[i]);
        if (!seen && atomic_compare_exchange_strong(&names->hashes[i], &seen, hash)) {
            memcpy(names->names[i], name, strlen(name) + 1);
            seen = hash;
        }
        if (seen == hash) {
            MT_STORE(values->values[i], value);
            atomic_fetch_or(&values->present, (uint32_t)1 << i);
            return true;
        }
    }
    return false;
}

void mt_gauges_copy(mt_gauge_values *to, const mt_gauge_values *from)
{
    for (uint32_t rest = from->present; rest; rest &= rest - 1) {
        int i = __builtin_ctz(rest);
        MT_STORE(to->values[i], MT_LOAD(from->values[i]));
    }
    atomic_fetch_or(&to->present, from->present);
}

mt_list *mt_gauges_read(const mt_gauge_names *names, const mt_gauge_values *values,
                        apr_pool_t *pool)
{
    mt_list *gauges = NULL;
    for (uint32_t rest = values->present; rest; rest &= rest - 1) {
        int i = __builtin_ctz(rest);
        mt_gauge gauge = {MT_SHARED_TEXT(pool, names->names[i]), MT_LOAD(values->values[i])};
        /* A name that is still being written does not match its hash. */
        if ((mt_hash(0, gauge.name, strlen(gauge.name)) | 1) == MT_LOAD(names->hashes[i])) {
            *(mt_gauge *)mt_list_add(pool, &gauges, &mt_gauge_schema) = gauge;
        }
    }
    return gauges;
}

void mt_gauge_names_empty(mt_gauge_names *names)
{
    for (int i = 0; i < MT_GAUGES; i++) {
        MT_STORE(names->hashes[i], 0);
    }
}
