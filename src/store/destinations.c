#include "store/destinations.h"

#include <string.h>

#include <apr_strings.h>

#include "model/schema.h"

enum { PROBES = 8 };

static const char *const UNLISTED_NOTICES[MT_UNLISTED_REASONS] = {
    [MT_UNLISTED_TCP] = "Its workers are not listed, because no process has been found behind its "
                        "TCP port. It may be down, elsewhere, or hidden from httpd's parent.",
    [MT_UNLISTED_UNCONNECTED] = "Its workers are not listed, because no connection to it has been "
                                "seen. It may be down, or the heap probe may be off.",
    [MT_UNLISTED_NAMESPACE] = "Its workers are not listed, because it runs in another pid "
                              "namespace, such as a container's.",
    [MT_UNLISTED_HIDDEN] = "Its workers are not listed, because the process that opened its socket "
                           "has ended, or /proc hides it (hidepid, or systemd's ProtectProc).",
    [MT_UNLISTED_ACTIVATED] = "Its workers are not listed, because the service manager opened its "
                              "socket."};

const char *mt_way_kind(int64_t way)
{
    static const char *const kinds[MT_WAYS] = {
        [MT_BY_FASTCGI] = "fastcgi", [MT_BY_HTTP] = "proxy",      [MT_BY_OTHER_PROXY] = "proxy",
        [MT_BY_WSGI] = "mod_wsgi",   [MT_BY_FCGID] = "mod_fcgid", [MT_BY_PASSENGER] = "passenger"};
    return kinds[(uint64_t)way % MT_WAYS];
}

static mt_destination *find_or_take(mt_destinations *all, uint64_t hash, bool *is_new)
{
    mt_destination *oldest = NULL;
    for (size_t i = 0; i < PROBES; i++) {
        mt_destination *place = &all->places[(hash + i) % MT_DESTINATIONS];
        uint64_t seen = atomic_load(&place->hash);
        *is_new = !seen && atomic_compare_exchange_strong(&place->hash, &seen, hash);
        if (*is_new || seen == hash) {
            return place;
        }
        oldest = oldest && MT_LOAD(oldest->used_time) <= MT_LOAD(place->used_time) ? oldest : place;
    }
    *is_new = true;
    MT_STORE(oldest->listener_pid, 0);
    MT_STORE(oldest->backend, 0);
    MT_STORE(oldest->silent_at, 0);
    atomic_store(&oldest->hash, hash);
    return oldest;
}

MT_WARM mt_destination *mt_destination_use(mt_destinations *all, mt_way way, const char *address,
                                           mt_unlisted at_first, apr_time_t now)
{
    bool is_new;
    mt_destination *place = find_or_take(all, mt_hash(way, address, strlen(address)) | 1, &is_new);
    if (is_new) {
        MT_STORE(place->way, way);
        MT_STORE(place->unlisted, at_first);
        mt_store_text(place->address, sizeof place->address, address);
    }
    if (MT_LOAD(place->used_time) != apr_time_sec(now)) {
        atomic_store(&place->used_time, apr_time_sec(now));
    }
    return place;
}

MT_WARM bool mt_destination_wants_ticket(const mt_destinations *all,
                                         const mt_destination *destination, bool is_local)
{
    uint64_t way = (uint64_t)MT_LOAD(destination->way) % MT_WAYS;
    int64_t heard = mt_shared_number(MT_LOAD(all->agents_heard[way]));
    bool may_have_agent =
        heard || way == MT_BY_WSGI || way == MT_BY_PASSENGER || (way == MT_BY_FASTCGI && is_local);
    return MT_LOAD(destination->backend) ||
           (may_have_agent && MT_LOAD(destination->silent_at) != heard + 1);
}

bool mt_destinations_lead_to(const mt_destinations *all, int64_t backend)
{
    for (int i = 0; i < MT_DESTINATIONS; i++) {
        if (MT_LOAD(all->places[i].backend) == backend + 1) {
            return true;
        }
    }
    return false;
}

void mt_destinations_read(const mt_destinations *all, apr_time_t oldest, mt_list **backends,
                          apr_pool_t *pool)
{
    for (const mt_destination *from = all->places; from < all->places + MT_DESTINATIONS; from++) {
        const char *notice =
            UNLISTED_NOTICES[(uint64_t)MT_LOAD(from->unlisted) % MT_UNLISTED_REASONS];
        if (notice && !MT_LOAD(from->backend) &&
            atomic_load(&from->used_time) >= mt_max(apr_time_sec(oldest), 1)) {
            mt_backend *backend = mt_list_add(pool, backends, &mt_backend_schema);
            backend->name = backend->address = MT_SHARED_TEXT(pool, from->address);
            backend->kind = mt_way_kind(MT_LOAD(from->way));
            backend->notice = notice;
        }
    }
}
