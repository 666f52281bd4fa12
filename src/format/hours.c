#include "format/hours.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <apr_strings.h>

#include "format/json_read.h"
#include "model/old_secrets.h"
#include "model/route.h"
#include "model/schema.h"

enum { SECONDS_PER_HOUR = 3600, HEXADECIMAL = 16, VERSION_NUMBER = 1 };

typedef struct {
    char name[20];
    uint32_t version;
} file_header;

static const file_header HEADER = {"memtrack hours\n", VERSION_NUMBER};

typedef struct {
    int64_t requests, spikes, peak_bytes;
} totals;

/* A route's column of the table. Hours count from 1970. */
typedef struct {
    uint64_t id; /* 0 if it is free */
    uint32_t first_hour, last_hour;
    int64_t run;
    totals added; /* the run's totals that have been added so far */
} column;

typedef struct {
    uint32_t hour, requests, spikes, growing;
    int64_t peak_bytes_sum, kept_bytes_max;
} cell;

typedef struct {
    file_header header;
    column columns[MT_HOURS_ROUTES];
} file_index;

typedef struct {
    file_index index;
    mt_route_key keys[MT_HOURS_ROUTES];
    cell rows[MT_HOURS][MT_HOURS_ROUTES];
} file_layout;

_Static_assert(sizeof(file_layout) == 24018968, "another layout needs another version");

struct mt_hours {
    apr_pool_t *pool;
    int descriptor;
    file_index index;
};

static off_t key_offset(int place)
{
    return (off_t)(offsetof(file_layout, keys) + (size_t)place * sizeof(mt_route_key));
}

static off_t cell_offset(uint32_t hour, int place)
{
    size_t cells = (size_t)(hour % MT_HOURS) * MT_HOURS_ROUTES + (size_t)place;
    return (off_t)(offsetof(file_layout, rows) + cells * sizeof(cell));
}

/* What lies past the end reads as zeros. */
static ssize_t read_part(const mt_hours *hours, void *part, size_t size, off_t offset)
{
    memset(part, 0, size);
    return pread(hours->descriptor, part, size, offset);
}

static apr_status_t write_part(const mt_hours *hours, const void *part, size_t size, off_t offset)
{
    ssize_t written = pwrite(hours->descriptor, part, size, offset);
    return written < 0 ? errno : (size_t)written < size ? ENOSPC : APR_SUCCESS;
}

mt_hours *mt_hours_open(apr_pool_t *pool, int descriptor, const char **problem)
{
    mt_hours *hours = apr_palloc(pool, sizeof *hours);
    hours->pool = pool;
    hours->descriptor = descriptor;
    file_header *header = &hours->index.header;
    if (!read_part(hours, &hours->index, sizeof hours->index, 0)) {
        *header = HEADER;
    }
    *problem = memcmp(header->name, HEADER.name, sizeof HEADER.name) != 0
                   ? "it is not an hours file of mod_memtrack"
               : header->version != HEADER.version
                   ? "it is from another version of mod_memtrack, or another kind of machine"
                   : NULL;
    return *problem ? NULL : hours;
}

#define TEXT(array) mt_stored_copy(pool, apr_pstrndup(pool, array, sizeof(array)))

static uint64_t id_of(const mt_route *route)
{
    return strtoull(route->id, NULL, HEXADECIMAL);
}

typedef enum { UNNAMED, NAMED, RENAMED } naming;

/* Reads a column's key. If its route has a secret, it loses that, and the column gets the new id.
 */
static naming read_key(mt_hours *hours, int place, mt_route *route)
{
    apr_pool_t *pool = hours->pool;
    column *own = &hours->index.columns[place];
    mt_route_key key;
    if (!own->id || read_part(hours, &key, sizeof key, key_offset(place)) != sizeof key) {
        return UNNAMED;
    }
    const char *name = TEXT(key.route), *hidden = mt_without_secrets(pool, name);
    mt_route_init(route, pool, TEXT(key.vhost), TEXT(key.method), TEXT(key.handler), name);
    if (id_of(route) != own->id) {
        return UNNAMED;
    }
    if (hidden == name) {
        return NAMED;
    }
    mt_route_init(route, pool, route->vhost, route->method, route->handler,
                  apr_pstrndup(pool, hidden, sizeof key.route - 1));
    own->id = id_of(route);
    return RENAMED;
}

static apr_status_t write_key(const mt_hours *hours, int place, const mt_route *route)
{
    mt_route_key key = {0};
    apr_cpystrn(key.vhost, route->vhost, sizeof key.vhost);
    apr_cpystrn(key.method, route->method, sizeof key.method);
    apr_cpystrn(key.handler, route->handler, sizeof key.handler);
    apr_cpystrn(key.route, route->route, sizeof key.route);
    return write_part(hours, &key, sizeof key, key_offset(place));
}

mt_list *mt_hours_routes(mt_hours *hours)
{
    mt_list *routes = NULL;
    for (int place = 0; place < MT_HOURS_ROUTES; place++) {
        mt_route route;
        if (read_key(hours, place, &route) && !mt_route_find(routes, route.id)) {
            *(mt_route *)mt_list_add(hours->pool, &routes, &mt_route_schema) = route;
        }
    }
    return routes;
}

apr_status_t mt_hours_hide_old_secrets(mt_hours *hours)
{
    apr_status_t status = APR_SUCCESS;
    bool has_renamed = false;
    for (int place = 0; place < MT_HOURS_ROUTES && !status; place++) {
        mt_route route;
        if (read_key(hours, place, &route) == RENAMED) {
            has_renamed = true;
            status = write_key(hours, place, &route);
        }
    }
    return has_renamed && !status ? write_part(hours, &hours->index, sizeof hours->index, 0)
                                  : status;
}

/* -1 if it has none. */
static int place_of(const mt_hours *hours, uint64_t id)
{
    for (int place = 0; id && place < MT_HOURS_ROUTES; place++) {
        if (hours->index.columns[place].id == id) {
            return place;
        }
    }
    return -1;
}

static uint32_t add_count(uint32_t count, int64_t more)
{
    return (uint32_t)mt_min(count + mt_min(mt_max(more, 0), UINT32_MAX), UINT32_MAX);
}

/* The sum of a route's cells. It has several columns if their names differed only in secrets. */
static cell sum_of(const mt_hours *hours, const int *places, int count, uint32_t hour)
{
    cell sum = {.hour = ~hour, .kept_bytes_max = MT_ABSENT};
    for (const int *place = places; place < places + count; place++) {
        const column *own = &hours->index.columns[*place];
        cell stored;
        if (own->first_hour <= hour && hour <= own->last_hour &&
            read_part(hours, &stored, sizeof stored, cell_offset(hour, *place)) > 0 &&
            stored.hour == hour) {
            sum = (cell){hour,
                         add_count(sum.requests, stored.requests),
                         add_count(sum.spikes, stored.spikes),
                         sum.growing | stored.growing,
                         mt_add(sum.peak_bytes_sum, stored.peak_bytes_sum),
                         mt_max(sum.kept_bytes_max, stored.kept_bytes_max)};
        }
    }
    return sum;
}

mt_list *mt_hours_of(const mt_hours *hours, const char *route_id)
{
    uint64_t id = strtoull(route_id, NULL, HEXADECIMAL);
    int places[MT_HOURS_ROUTES], count = 0;
    int64_t last_hour = -1;
    for (int place = 0; id && place < MT_HOURS_ROUTES; place++) {
        if (hours->index.columns[place].id == id) {
            places[count++] = place;
            last_hour = mt_max(last_hour, hours->index.columns[place].last_hour);
        }
    }
    mt_list *list = NULL;
    for (int64_t hour = mt_max(last_hour - MT_HOURS + 1, 0); hour <= last_hour; hour++) {
        const cell stored = sum_of(hours, places, count, (uint32_t)hour);
        if (stored.hour == hour) {
            bool has_peak = stored.requests && stored.peak_bytes_sum > 0;
            *(mt_hour *)mt_list_add(hours->pool, &list, &mt_hour_schema) = (mt_hour){
                .time = hour * SECONDS_PER_HOUR,
                .requests = stored.requests,
                .spikes = stored.spikes,
                .peak_bytes_mean = has_peak ? stored.peak_bytes_sum / stored.requests : MT_ABSENT,
                .kept_bytes = stored.kept_bytes_max < 0 ? MT_ABSENT : stored.kept_bytes_max,
                .growing = stored.growing};
        }
    }
    return list;
}

/* -1 if every column is in use in this hour. */
static int take_place(mt_hours *hours, const mt_route *route, uint64_t id, uint32_t hour)
{
    column *columns = hours->index.columns;
    int place = 0;
    for (int i = 1; i < MT_HOURS_ROUTES; i++) {
        place = columns[i].last_hour < columns[place].last_hour ? i : place;
    }
    if (columns[place].last_hour == hour || write_key(hours, place, route)) {
        return -1;
    }
    columns[place] = (column){.id = id, .first_hour = hour, .last_hour = hour};
    return place;
}

/* Returns whether the cell has changed. */
static bool add_route(cell *to, column *own, const mt_route *route, int64_t run, uint32_t hour)
{
    const totals now = {route->requests, route->spikes, mt_max(route->sum[MT_PEAK_BYTES], 0)};
    /* Totals also start afresh for a route that has lost its row and come back. */
    totals before =
        own->run == run && own->added.requests <= now.requests ? own->added : (totals){0};
    if (now.requests == before.requests && (route->kept_bytes <= 0 || to->hour == hour)) {
        return false;
    }
    *to = to->hour == hour ? *to : (cell){.hour = hour, .kept_bytes_max = MT_ABSENT};
    to->requests = add_count(to->requests, mt_subtract(now.requests, before.requests));
    to->spikes = add_count(to->spikes, mt_subtract(now.spikes, before.spikes));
    to->growing |= route->verdict == MT_GROWING;
    to->peak_bytes_sum =
        mt_add(to->peak_bytes_sum, mt_max(mt_subtract(now.peak_bytes, before.peak_bytes), 0));
    to->kept_bytes_max = mt_max(to->kept_bytes_max, route->kept_bytes);
    *own = (column){own->id, (uint32_t)mt_min(own->first_hour, hour), hour, run, now};
    return true;
}

apr_status_t mt_hours_add(mt_hours *hours, const mt_list *routes, int64_t run, int64_t time)
{
    uint32_t hour = (uint32_t)(time / SECONDS_PER_HOUR);
    cell *row = apr_palloc(hours->pool, MT_HOURS_ROUTES * sizeof *row);
    read_part(hours, row, MT_HOURS_ROUTES * sizeof *row, cell_offset(hour, 0));
    /* Before any key, or a kill could leave a file that does not say what it is. */
    apr_status_t status = lseek(hours->descriptor, 0, SEEK_END) > 0
                              ? APR_SUCCESS
                              : write_part(hours, &HEADER, sizeof HEADER, 0);
    int used = 0;
    bool has_room = true;
    MT_EACH (const mt_route, route, status ? NULL : routes) {
        uint64_t id = id_of(route);
        int place = place_of(hours, id);
        if (place < 0 && has_room) {
            place = take_place(hours, route, id, hour);
            has_room = place >= 0;
        }
        if (place >= 0 && add_route(&row[place], &hours->index.columns[place], route, run, hour)) {
            used = (int)mt_max(used, place + 1);
        }
    }
    /* The index first: a kill between the two loses requests, and counts none twice. */
    if (used && !(status = write_part(hours, &hours->index, sizeof hours->index, 0))) {
        status = write_part(hours, row, (size_t)used * sizeof *row, cell_offset(hour, 0));
    }
    return status;
}
