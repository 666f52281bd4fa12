/* Everything that the module knows at one moment, as plain data in one pool.
 *
 * The status handler fills a snapshot and hands it to one renderer. A member's name is its name
 * in JSON (see fields.h). Numbers are MT_ABSENT, reals NAN and texts NULL where nothing was
 * measured. Times are Unix seconds. Lists hold their structs inline, and NULL is an empty list.
 * Texts come from clients and from memory that any child can write: escape them in every output. */
#ifndef MEMTRACK_MODEL_SNAPSHOT_H
#define MEMTRACK_MODEL_SNAPSHOT_H

#include <apr_tables.h>

#include "base/inspection.h"
#include "base/kept.h"
#include "base/orders.h"
#include "base/trace_node.h"
#include "model/record.h"

enum { MT_SNAPSHOT_FORMAT = 1 };

typedef apr_array_header_t mt_list;

static inline int mt_length(const mt_list *list)
{
    return list ? list->nelts : 0;
}

/* Loops `type *item` over a list. `type` may be const. */
#define MT_EACH(type, item, list)                                    \
    for (type *item = mt_length(list) ? (type *)(list)->elts : NULL; \
         item && item < (type *)(list)->elts + (list)->nelts; item++)

typedef enum { MT_OK, MT_EXTERNAL, MT_PLATEAU, MT_SPIKE, MT_GROWING } mt_verdict;
typedef enum { MT_PROBE_OFF, MT_PROBE_PARTIAL, MT_PROBE_ON } mt_probe_state;

/* Indexed by those enums, and ended by NULL. */
extern const char *const mt_verdict_names[];
extern const char *const mt_probe_state_names[];
extern const char *const mt_span_kind_names[];
extern const char *const mt_culprit_kind_names[];
extern const char *const mt_holder_trend_names[];

/* Sizes at even intervals, oldest first. The present value is not among them. */
typedef struct {
    int64_t start;
    int64_t step_seconds;
    mt_list *bytes; /* int64_t, MT_ABSENT for a gap */
} mt_history;

typedef struct {
    const char *name;
    double value; /* the latest */
} mt_gauge;

/* One of WordPress's autoloaded options. */
typedef struct {
    const char *name;
    int64_t bytes;
} mt_option;

/* A bucket of the peak histogram that is not empty. */
typedef struct {
    int64_t up_to_bytes;
    int64_t requests;
} mt_peak;

/* One finished request that peaked high. */
typedef struct {
    int64_t time;
    int64_t pid;
    const char *method;
    const char *url;
    const char *route_id;
    int64_t status;
    int64_t micros;
    int64_t values[MT_MEASURE_COUNT]; /* in JSON, each under its measure's name */
} mt_worst;

/* What a route did in one hour. */
typedef struct {
    int64_t time; /* when the hour began */
    int64_t requests;
    int64_t spikes;
    int64_t peak_bytes_mean;
    int64_t kept_bytes; /* the most */
    bool growing;       /* at any time in it */
} mt_hour;

/* A frame of a culprit's stack. */
typedef struct {
    const char *location; /* "file:line"; without debug information "binary:function" */
    const char *function;
    const char *package; /* whose code it is; NULL for the application's */
} mt_call;

/* The line of the user's own code that is behind a leak or a peak. */
typedef struct {
    const char *location;
    const char *function;
    const char *package;
    const char *package_kind; /* "plugin", "module", "gem" and so on */
    const char *advice;       /* why it has no line, and what to install; NULL if it has one */
    mt_sample_kind kind;
    int64_t bytes;   /* held at the peak; or the route's kept bytes times its share */
    int64_t percent; /* its share of what was sampled */
    mt_list *stack;  /* mt_call, innermost first; one of them has its location */

    /* Of a line that an inspection has found. It has no percent. */
    const char *holder; /* NULL if the memory lies in no object */
    bool stores;        /* into that; otherwise it makes what that holds */

    const char *path; /* not in JSON: of its script or binary, where that is known */
} mt_culprit;

/* A place where an interpreter's objects pile up. Its figures are those of one worker. */
typedef struct {
    const char *name; /* as a programmer would write it */
    const char *class;
    const char *location; /* of the line that fills it */
    mt_holder_trend trend;
    int64_t bytes, objects; /* with all that it holds */
    int64_t items, limit;   /* of a collection; it has a limit only if it is a cache */
    int64_t full_bytes;     /* at that limit */
    int64_t growth_bytes_per_request;
    int64_t routes; /* that were seen to add to it */
    mt_list *path;  /* const char *: the names from a root on */
} mt_holder;

typedef struct {
    const char *name;
    int64_t objects, bytes;
} mt_class;

/* One worker's heap, as a copy of it has walked it. */
typedef struct {
    const char *backend; /* NULL for a child of httpd */
    int64_t pid, time;
    int64_t anon_bytes, reachable_bytes, garbage_bytes;
    int64_t free_bytes; /* inside malloc */
    int64_t pause_micros, cpu_micros;
    mt_list *classes; /* mt_class, largest first */
    mt_list *holders; /* mt_holder: those that gain, and then the largest */
} mt_inspection;

typedef struct {
    const char *id;    /* names the route's page; the same key has the same id on every host */
    const char *vhost; /* each of these four is "*" where a row sums over it */
    const char *method;
    const char *handler;
    const char *route;
    const char *backend; /* the one whose agent last measured it; NULL if none has */
    mt_verdict verdict;
    bool judged;              /* false while it cannot be told whether it grows */
    bool suspected;           /* not growing yet, but the evidence leans that way */
    bool leaks;               /* growing, and no cache that is filling is likely to explain it */
    int64_t requests_needed;  /* to clear it if it gains nothing; 0 if that cannot be promised */
    const char *since_reload; /* "too early", "still leaking", "paused", "fixed" or NULL */

    /* Over the window. */
    int64_t requests;
    int64_t overlapped;
    int64_t external_requests;
    int64_t spikes;
    int64_t exhausted; /* those that died at their interpreter's memory limit */
    int64_t greedy;
    int64_t app_reports;
    int64_t app_object_reports;    /* those of them that counted objects */
    int64_t sum[MT_MEASURE_COUNT]; /* in JSON, "peak_bytes_sum" and so on */
    int64_t max[MT_MEASURE_COUNT];
    double mean[MT_MEASURE_COUNT]; /* whole, unless it is a count under 100 */
    int64_t peak_bytes_p50; /* the bucket's upper bound or the maximum: up to a quarter high */
    int64_t peak_bytes_p99;
    mt_list *peaks;        /* mt_peak, ascending */
    int64_t times_average; /* its pool and heap bytes per request, over those of all other rows */

    /* Since the last reset: medians of what an agent measured, without each worker's first. */
    int64_t warm_heap_bytes;
    int64_t warm_objects;

    /* At present. */
    int64_t autoload_bytes;
    mt_list *autoloaded; /* mt_option, the largest few */
    int64_t kept_bytes;
    int64_t kept_heap_bytes;
    int64_t kept_pool_bytes;
    int64_t kept_mapped_bytes;
    int64_t kept_child_max_bytes; /* the most that one child keeps */
    int64_t growth_bytes_per_request;
    int64_t growth_bytes_per_hour;
    int64_t garbage_bytes; /* of its own, in the worker that was last inspected */
    mt_history kept_history;
    mt_list *holders;  /* mt_holder, fastest growing first */
    mt_list *culprits; /* mt_culprit, largest first; only if it grows, spikes or has a plateau */
    mt_list *gauges;   /* mt_gauge */
    mt_list *worst;    /* mt_worst, highest first */

    /* Over 30 days, through restarts. */
    int64_t troubled_since; /* the hour in which it began to grow, or to spike */
    mt_list *hours;         /* mt_hour, oldest first; only for the route that is asked about */

    /* Not in JSON. */
    int row;             /* its place in the table, fixed for as long as it stays there */
    uint32_t epoch;      /* tells it from other routes that have had that place */
    bool is_spike_fixed; /* the window's spikes are those of code that has been changed */
    /* Whether an agent answers now where its requests go. Its counts tell only of the past. */
    enum { MT_AGENT_UNKNOWN, MT_AGENT_PRESENT, MT_AGENT_ABSENT } agent_now;
} mt_route;

typedef struct {
    const char *method;
    const char *url;
    double seconds;
    int64_t bytes; /* its peak so far */
} mt_running;

typedef struct {
    int64_t pid;
    int64_t generation;
    int64_t since;
    int64_t requests;
    int64_t connections; /* accepted so far */
    int64_t open_connections;
    int64_t open_connections_max;
    int64_t rss_bytes;
    int64_t anon_bytes;
    int64_t anon_max_bytes;
    int64_t vsize_bytes;
    int64_t pss_bytes;
    int64_t growth_bytes_per_hour; /* of anon_bytes */
    int64_t ledger_interval_bytes; /* MT_LEDGER_INTERVAL, or more while its ledger is full */

    /* These six add up to anon_bytes. */
    int64_t birth_bytes;      /* its size at birth: start-up and what the parent had */
    int64_t kept_bytes;       /* owned by routes */
    int64_t running_bytes;    /* held by the requests running now */
    int64_t background_bytes; /* allocated outside any request and still held */
    int64_t pool_cache_bytes; /* APR's other blocks: connections and free lists (MaxMemFree) */
    int64_t unseen_bytes;     /* the rest: malloc's caches, fragmentation, stacks and whatever the
                                 probes miss; negative where memory is allocated but not resident */

    int64_t perl_clones;      /* copies of its interpreter that mod_perl has made in it */
    int64_t perl_clone_bytes; /* what they took; part of the background */
    int64_t php_cache_bytes;  /* chunks that mod_php holds between scripts; part of the unseen */

    mt_history anon_history;
    mt_list *running; /* mt_running, largest first */

    /* Not in JSON: its size once it has touched what it has just allocated; 0 if that is little. */
    int64_t expected_bytes;
    int64_t threads; /* nor is this; 0 unless it is httpd's and much of its size is unseen */
} mt_child;

typedef struct {
    int64_t time;
    int64_t pid;
    int64_t generation;
    int64_t requests;
    int64_t anon_bytes;
    bool estimated; /* that size includes an allocation after which it was not measured */
    int64_t kept_bytes;
    int64_t running_requests; /* absent where only the large ones are known */
    int64_t running_bytes;    /* of all that are known */
    mt_list *running;         /* mt_running, the largest few */
    const char *backend;      /* its name; NULL for a child of httpd */
} mt_death;

typedef struct {
    int64_t generation;
    int64_t time;
    int64_t anon_bytes;
} mt_generation;

typedef struct {
    mt_verdict verdict;
    int64_t pid;
    int64_t anon_bytes;
    int64_t growth_bytes_per_reload;
    mt_list *generations; /* mt_generation, oldest first */
} mt_parent;

/* A node of a request's tree. Each figure includes the node's children; `self` leaves them out. */
typedef struct {
    mt_span_kind kind;
    const char *name;
    int64_t count; /* like siblings folded into it: figures are their sums, the peak their most */
    bool reported; /* the application's own account, not our measurement */
    mt_span_figures total; /* in JSON, directly in the span */
    mt_span_figures self;
    mt_list *spans; /* mt_span */
} mt_span;

typedef struct {
    int64_t time;
    int64_t pid;
    const char *method;
    const char *url;
    const char *route_id;
    int64_t status;
    int64_t micros;
    int64_t peak_bytes;
    bool worst;            /* kept for its peak, whether or not it is also among the latest */
    int64_t dropped_spans; /* no room for them: their figures are in their parents' */
    mt_list *spans;        /* mt_span */
} mt_trace;

typedef struct {
    mt_probe_state process;
    mt_probe_state pools;
    mt_probe_state heap;
    mt_probe_state php;
} mt_probes;

/* Why something is off or limited. */
typedef struct {
    const char *subject; /* a probe's name, "logs" or "children" */
    const char *text;
} mt_notice;

typedef struct {
    const char *host;    /* the main ServerName */
    const char *version; /* of mod_memtrack */
    const char *httpd;
    const char *mpm;
    int64_t time;
    int64_t since; /* when counting began: the start, or the last reset */
    int64_t generation;
    int64_t window_seconds; /* absent where the figures are totals since `since` */
    int64_t requests;
    mt_verdict verdict;
    const char *summary; /* the answer in one sentence */
    int64_t kept_bytes;
    int64_t anon_bytes; /* summed over children, which counts pages shared with the parent again */
    int64_t pss_bytes;  /* summed over children; absent unless every child has one */
    int64_t routes;     /* rows before any filter or limit */
    int64_t growing_routes;
    int64_t children;
    int64_t child_max_anon_bytes; /* of the largest child now */
    int64_t live_bytes;           /* kept, running and background, summed over children */
    int64_t max_routes;
    int64_t displaced_routes;
    int64_t deaths;  /* since the start; the list holds the latest */
    int64_t retired; /* workers that MemTrackRetire has ended */
    int64_t app_reports_refused;
    int64_t agent_messages_refused;
    int64_t dropped_messages;    /* log lines and samples that never reached the collector */
    int64_t dropped_log_lines;   /* those that did, and that it could not write */
    bool inspectable;            /* some worker has an interpreter that can be inspected */
    int64_t inspections_waiting; /* that have been asked for */
    mt_probes probes;
    mt_list *notices; /* mt_notice */
    mt_list *gauges;  /* mt_gauge, published by modules */
    mt_history anon_history;
    mt_history kept_history;
} mt_server;

/* A conclusion in plain words. */
typedef struct {
    const char *kind;
    const char *route_id; /* NULL unless it is about one route */
    const char *text;     /* the claim, in one sentence */
    const char *evidence;
    const char *advice; /* what to do next */
    int64_t bytes;      /* not in JSON: the memory at stake, by which it ranks; 0 if not known */
} mt_finding;

/* What the plan gives to httpd or to one backend. */
typedef struct {
    const char *backend; /* its name; NULL for httpd */
    int64_t processes;
    int64_t process_bytes;
} mt_share;

/* The machine or a control group, and how the plan divides its memory. */
typedef struct {
    const char *source; /* "machine" or "cgroup" */
    const char *path;   /* of a control group, where that is known */
    int64_t limit_bytes;
    int64_t used_bytes; /* by everything in it now, apart from caches */

    /* These three add up to the limit, unless the first two alone exceed it. */
    int64_t spare_bytes;
    int64_t other_bytes; /* in use by what the plan does not cover */
    int64_t room_bytes;
    mt_list *shares; /* mt_share, of that room */

    /* Not in JSON. */
    uint64_t id;
    bool holds_httpd;
    mt_list *backends; /* int, the places in the snapshot's list of those that it holds */
} mt_limit;

/* A route's part in a child's size. It is zeroed if no route has one. */
typedef struct {
    const char *route_id; /* NULL if only a request's URL is known */
    const char *title;
    int64_t bytes;
} mt_cause;

typedef struct {
    /* Facts about the machine and the configuration. */
    mt_list *limits;     /* mt_limit: the machine, and the control groups of httpd and backends */
    int64_t limit_bytes; /* these three are those of httpd's lowest */
    const char *limit_source;
    int64_t used_bytes;
    int64_t max_request_workers;
    int64_t threads_per_child;
    /* The most that there has been. */
    int64_t largest_bytes; /* of one child's own */
    int64_t largest_time;
    int64_t spike_bytes;     /* of one request */
    int64_t concurrency;     /* requests at once in one child */
    mt_cause keeper, spiker; /* of that child and that request; not in JSON */
    /* Conclusions. */
    int64_t child_bytes; /* to plan for */
    const char *top_route_id;
    const char *top_route; /* its title, since it may have left the table */
    int64_t room_bytes;    /* httpd's share */
    int64_t children_that_fit;
    int64_t workers_that_fit;
    int64_t saving_bytes; /* per child, were that route fixed */
    int64_t workers_that_fit_after_fix;
} mt_sizing;

typedef struct {
    const char *setting;  /* what limits its processes, such as "pm.max_children" */
    int64_t max_workers;  /* the value of that; absent where it cannot be read */
    int64_t limit_bytes;  /* the lowest around it */
    int64_t most_workers; /* this and the next three as for httpd: the most that there has been */
    int64_t largest_bytes;
    int64_t spike_bytes;
    int64_t concurrency;
    /* Conclusions. */
    int64_t worker_bytes;     /* to plan for */
    int64_t room_bytes;       /* its share */
    int64_t workers_that_fit; /* in that room */

    /* Not in JSON. */
    bool has_worked, has_ended;
    int64_t local_pid;  /* a worker or its master, where /proc shows one */
    uint64_t cgroup_id; /* of limit_bytes, by an agent's word */
} mt_backend_sizing;

/* A group of processes to which httpd hands requests. */
typedef struct {
    const char *name;    /* the pool's or the process group's */
    const char *kind;    /* "php-fpm", "mod_wsgi", "puma" and so on; "proxy" if it is unknown */
    bool agent;          /* its workers measure their requests; without, only sizes are known */
    const char *address; /* the Unix socket through which it was found, if it was */
    const char *notice;  /* why its workers are not listed, in a sentence */
    int64_t anon_bytes;  /* summed over workers */
    int64_t deaths;      /* since the start */
    mt_history anon_history;
    mt_list *workers; /* mt_child, largest first */
    mt_backend_sizing sizing;

    /* Not in JSON. Each is NULL, or sentences. */
    const char *shortfall; /* what its agent says that it cannot measure */
    const char *admission; /* how to let its workers' user write to the agents' socket */
} mt_backend;

typedef enum { MT_KILLED, MT_STOPPED } mt_ending;
extern const char *const mt_ending_names[];

/* An earlier run of the server, as it was when it was last saved. */
typedef struct {
    int64_t pid; /* the parent's */
    int64_t since;
    int64_t until; /* a killed run may have gone on for longer, with nothing new to save */
    mt_ending ended;
    int64_t anon_bytes;         /* summed over children and backends' workers */
    int64_t largest_anon_bytes; /* of one of those */
    bool estimated;             /* as for a death */
    mt_list *routes;            /* mt_route: the first few that were in trouble, worst first */
    mt_list *running;           /* mt_running, largest first */
    mt_list *deaths;            /* mt_death, newest first */
} mt_run;

typedef struct {
    int64_t format;
    mt_server server;
    mt_list *findings;    /* mt_finding, most urgent first */
    mt_list *routes;      /* mt_route */
    mt_list *worst;       /* mt_worst, highest first */
    mt_list *children;    /* mt_child */
    mt_list *backends;    /* mt_backend, largest first */
    mt_list *deaths;      /* mt_death, newest first */
    mt_list *inspections; /* mt_inspection: the latest of each backend, and of httpd */
    mt_parent parent;
    mt_sizing sizing;
    mt_list *traces;        /* mt_trace, newest first */
    mt_list *previous_runs; /* mt_run, newest first */
} mt_snapshot;

#endif
