/* Snapshots made up for tests, starting from a healthy server with no routes or children. */
#ifndef MT_SCENE_H
#define MT_SCENE_H

#include "unit.h"

#include "model/schema.h"
#include "model/findings/conclude.h"
#include "model/route.h"

enum { SCENE_TIME = 1700000000, SCENE_WINDOW_SECONDS = 4 * 3600, SCENE_ROOM = 64 };

/* Its lists have room, so that pointers to routes and children stay valid. */
static inline mt_snapshot *scene_open(apr_pool_t *pool)
{
    mt_snapshot *scene = apr_palloc(pool, sizeof *scene);
    mt_schema_clear(&mt_snapshot_schema, scene);
    scene->routes = apr_array_make(pool, SCENE_ROOM, sizeof(mt_route));
    scene->children = apr_array_make(pool, SCENE_ROOM, sizeof(mt_child));
    scene->server.host = "localhost";
    scene->server.version = PACKAGE_VERSION;
    scene->server.mpm = "event";
    scene->server.time = SCENE_TIME;
    scene->server.window_seconds = SCENE_WINDOW_SECONDS;
    scene->server.requests = 0;
    scene->server.probes = (mt_probes){MT_PROBE_ON, MT_PROBE_ON, MT_PROBE_ON, MT_PROBE_OFF};
    return scene;
}

/* Each request peaks at `peak_bytes` on the heap, and keeps nothing. */
static inline mt_route *scene_route(mt_snapshot *scene, const char *name, int64_t requests,
                                    int64_t peak_bytes)
{
    apr_pool_t *pool = scene->routes->pool;
    mt_route *route = apr_array_push(scene->routes);
    mt_route_init(route, pool, "localhost:80", "GET", "app", name);
    route->row = scene->routes->nelts;
    route->requests = requests;
    route->kept_bytes = 0;
    route->max[MT_PEAK_BYTES] = peak_bytes;
    route->sum[MT_PEAK_BYTES] = route->sum[MT_HEAP_BYTES] = requests * peak_bytes;
    route->spikes = peak_bytes >= 16 * MT_MIB ? requests : 0;
    mt_route_add_peaks(route, pool, mt_peak_bucket_limit(mt_peak_bucket(peak_bytes)), requests);
    scene->server.requests += requests;
    return route;
}

static inline mt_route *scene_leak(mt_snapshot *scene, const char *name, int64_t requests,
                                   int64_t bytes_per_request)
{
    mt_route *route = scene_route(scene, name, requests, 20 * MT_KIB);
    route->verdict = MT_GROWING;
    route->growth_bytes_per_request = bytes_per_request;
    route->kept_bytes = route->kept_heap_bytes = route->kept_child_max_bytes =
        requests * bytes_per_request;
    return route;
}

static inline void scene_conclude(mt_snapshot *scene)
{
    MT_EACH (mt_route, route, scene->routes) {
        mt_route_conclude(route);
    }
    mt_snapshot_conclude(scene, scene->routes->pool);
}

#endif
