#include "store/autoload.h"

#include <string.h>

#include "model/schema.h"

void mt_autoload_store(mt_autoload_place *place, const mt_autoload *found, apr_time_t now)
{
    int64_t version = atomic_load(&place->version);
    bool is_unchanged = version && place->latest.bytes == found->bytes;
    if (found->bytes <= 0 || is_unchanged || !mt_write_begin(&place->version, version, now)) {
        return;
    }
    place->latest.bytes = found->bytes;
    for (int i = 0; i < MT_LARGEST_OPTIONS; i++) {
        mt_autoloaded_option option = found->largest[i], *stored = &place->latest.largest[i];
        option.name[sizeof option.name - 1] = '\0';
        /* Plugins put sessions' keys and visitors' addresses into the names of transients. */
        mt_store_name(stored->name, sizeof stored->name, option.name, MT_IN_PARAMETER);
        stored->bytes = option.bytes;
    }
    mt_write_end(&place->version);
}

void mt_autoload_read(const mt_autoload_place *place, mt_route *route, apr_pool_t *pool)
{
    mt_autoload_place own;
    if (!mt_read_whole(&place->version, &own, place, sizeof own)) {
        return;
    }
    route->autoload_bytes = mt_shared_number(own.latest.bytes);
    for (int i = 0; i < MT_LARGEST_OPTIONS && own.latest.largest[i].bytes > 0; i++) {
        const mt_autoloaded_option *option = &own.latest.largest[i];
        *(mt_option *)mt_list_add(pool, &route->autoloaded, &mt_option_schema) =
            (mt_option){MT_SHARED_TEXT(pool, option->name), mt_shared_number(option->bytes)};
    }
}
