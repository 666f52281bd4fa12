/* The input is the start of an index, which is also laid over the first key and an hour's row. */
#include "harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include "format/hours.h"
#include "model/route.h"
#include "model/runs.h"
#include "model/schema.h"

enum { KEYS_OFFSET = 49176, ROWS_OFFSET = 426008, TIME = MT_HOURS * 3600 };

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    int file = memfd_create("hours", 0);
    static const off_t offsets[] = {ROWS_OFFSET, KEYS_OFFSET, 0};
    for (size_t i = 0; i < MT_COUNT_OF(offsets); i++) {
        ssize_t written = pwrite(file, text, length, offsets[i]);
        assert(written >= 0);
    }
    const char *problem;
    mt_hours *hours = mt_hours_open(pool, file, &problem);
    if (hours) {
        mt_list *routes = NULL;
        mt_route *route = mt_list_add(pool, &routes, &mt_route_schema);
        mt_route_init(route, pool, "localhost", "GET", "habit", "/habit/leak");
        route->requests = route->spikes = route->sum[MT_PEAK_BYTES] = 5;
        mt_troubled_since(mt_hours_of(hours, route->id), MT_GROWING, INT32_MAX);
        mt_hours_add(hours, routes, 1, TIME);
        mt_troubled_since(mt_hours_of(hours, route->id), MT_SPIKE, INT32_MAX);
        routes = mt_hours_routes(hours);
        MT_EACH (const mt_route, known, routes) {
            assert(is_printable(known->route));
        }
    }
    close(file);
}
