/* Everything that the module knows at one moment, as plain data in one pool.
 *
 * The status handler fills a snapshot and hands it to one renderer. A member's name is its name
 * in JSON (see schema.h). Numbers are MT_ABSENT, reals NAN and texts NULL where nothing was
 * measured. Times are Unix seconds. Lists hold their structs inline, and NULL is an empty list.
 * Texts come from clients and from memory that any child can write: escape them in every output.
 *
 * The comments on structs and members are also the users' reference: after a change to one, run
 * "make fields" to write docs/fields.md. */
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
    int64_t start;        /* the time of the first size */
    int64_t step_seconds; /* the distance between sizes */
    mt_list *bytes;       /* int64_t, with gaps where nothing was measured */
} mt_history;

typedef struct {
    const char *name; /* as the application or the module gave it */
    double value;     /* the latest */
} mt_gauge;

/* One of WordPress's autoloaded options. */
typedef struct {
    const char *name; /* the option's */
    int64_t bytes;    /* the size of its stored value */
} mt_option;

/* A bucket of the peak histogram that is not empty. */
typedef struct {
    int64_t up_to_bytes; /* the bucket's upper limit */
    int64_t requests;    /* that peaked in it */
} mt_peak;

/* One finished request that peaked high. */
typedef struct {
    int64_t time;                     /* when it ended */
    int64_t pid;                      /* its worker */
    const char *method;               /* its HTTP method */
    const char *url;                  /* without secrets or query values */
    const char *route_id;             /* the id of its route */
    int64_t status;                   /* its HTTP status */
    int64_t micros;                   /* how long it took */
    int64_t values[MT_MEASURE_COUNT]; /* each measure */
} mt_worst;

/* What a route did in one hour. */
typedef struct {
    int64_t time;            /* when the hour began */
    int64_t requests;        /* all that ended in it */
    int64_t spikes;          /* those that reached MemTrackGreedy */
    int64_t peak_bytes_mean; /* their mean peak */
    int64_t kept_bytes;      /* the most that it kept, in one look each minute */
    bool growing;            /* it was growing at any time in it */
} mt_hour;

/* A frame of a culprit's stack. */
typedef struct {
    const char *location; /* "file:line"; without debug information "binary:function" */
    const char *function; /* the function there */
    const char *package;  /* whose code it is; NULL for the application's */
} mt_call;

/* The line of the user's own code that is behind a leak or a peak. */
typedef struct {
    const char *location;     /* "file:line"; without debug information "binary:function" */
    const char *function;     /* the function there */
    const char *package;      /* whose code it is; NULL for the application's */
    const char *package_kind; /* "plugin", "module", "gem" and so on */
    const char *advice;       /* why it has no line, and what to install; NULL if it has one */
    mt_sample_kind kind;      /* what outlives requests, or what was held at a peak */
    int64_t bytes;            /* held at the peak; or the route's kept bytes times its share */
    int64_t percent;          /* its share of what the route keeps, or of its highest peak */
    mt_list *stack;           /* mt_call, innermost first; one of them has its location */

    /* Of a line that an inspection has found, which has no percent. */
    const char *holder; /* the one that it fills; NULL if the memory lies in no object */
    bool stores;        /* it was seen to store there, and not only to make the objects */

    const char *path; /* not in JSON: of its script or binary, where that is known */
} mt_culprit;

/* A place where an interpreter's objects pile up. Its figures are those of one worker. */
typedef struct {
    const char *name;       /* as a programmer would write it */
    const char *class;      /* its own */
    const char *location;   /* of the line that fills it */
    mt_holder_trend trend;  /* "rising" while growth is not sure; "new" at first sight */
    int64_t bytes, objects; /* of all that it holds */
    int64_t items, limit;   /* a collection's length, and the most that a cache will hold */
    int64_t full_bytes;     /* its size at that limit */
    int64_t growth_bytes_per_request; /* since the inspection before */
    int64_t routes;                   /* how many were seen to add to it */
    mt_list *path;                    /* const char *: the names from a root on */
} mt_holder;

typedef struct {
    const char *name;       /* the class's */
    int64_t objects, bytes; /* what is reachable, without what those objects refer to */
} mt_class;

/* One worker's heap, as a copy of it has walked it. */
typedef struct {
    const char *backend;              /* NULL for a child of httpd */
    int64_t pid, time;                /* the worker, and when it was copied */
    int64_t anon_bytes;               /* its size */
    int64_t reachable_bytes;          /* objects in use */
    int64_t garbage_bytes;            /* objects that are not yet collected */
    int64_t free_bytes;               /* free space inside malloc */
    int64_t pause_micros, cpu_micros; /* how long the worker paused, and the CPU time of it all */
    mt_list *classes;                 /* mt_class, largest first */
    mt_list *holders;                 /* mt_holder: those that gain, and then the largest */
} mt_inspection;

typedef struct {
    const char *id;           /* names its page; the same key has the same id on every host */
    const char *vhost;        /* each of these four is "*" where a group sums over it */
    const char *method;       /* its HTTP method */
    const char *handler;      /* the one that produced the response */
    const char *route;        /* its name */
    const char *backend;      /* the one whose agent last measured it; NULL if none has */
    mt_verdict verdict;       /* "ok" rules out a leak only if it is judged */
    bool judged;              /* false while it cannot be told whether it grows */
    bool suspected;           /* not growing yet, but the evidence leans that way */
    bool leaks;               /* growing, and no filling cache is likely to explain it */
    int64_t requests_needed;  /* to clear it if it gains nothing; 0 if that cannot be promised */
    const char *since_reload; /* "too early", "still leaking", "paused", "fixed" or NULL */

    /* Over the window. */
    int64_t requests;           /* all that ended */
    int64_t overlapped;         /* those beside another in their worker, whose deltas are unsure */
    int64_t external_requests;  /* those that ran in a process without an agent */
    int64_t spikes;             /* those that peaked at MemTrackGreedy or above */
    int64_t exhausted;          /* those that died at PHP's memory_limit */
    int64_t greedy;             /* the spikes, and those that ran alone and grew their worker */
    int64_t app_reports;        /* those that the application reported on */
    int64_t app_object_reports; /* those whose objects were counted */
    int64_t sum[MT_MEASURE_COUNT]; /* the sum of each measure */
    int64_t max[MT_MEASURE_COUNT]; /* its highest value */
    double mean[MT_MEASURE_COUNT]; /* its mean: whole, unless it is a count under 100 */
    int64_t peak_bytes_p50;        /* the median peak, up to a quarter too high */
    int64_t peak_bytes_p99;        /* the 99th percentile, likewise */
    mt_list *peaks;                /* mt_peak, ascending */
    int64_t times_average; /* its pool and heap bytes per request, over those of all others */

    /* Since the last reset: medians of what an agent measured, without each worker's first. */
    int64_t warm_heap_bytes; /* of heap_bytes, within 2 %; it takes three that ran alone */
    int64_t warm_objects;    /* of app_objects, likewise; it takes three requests */

    /* Of a Python or Ruby worker's first 64 profiled requests to it, but for the first. */
    int64_t left_bytes;          /* what the median one left reachable; it takes six */
    int64_t left_interval_bytes; /* the bytes between samples, and so the step of that figure */
    const char *left_in;         /* the holder of most of it */

    /* At present. */
    int64_t autoload_bytes;           /* the size of WordPress's autoloaded options */
    mt_list *autoloaded;              /* mt_option, the largest few */
    int64_t kept_bytes;               /* still held after its requests ended */
    int64_t kept_heap_bytes;          /* the part of that in malloc */
    int64_t kept_pool_bytes;          /* the part in long-lived pools */
    int64_t kept_mapped_bytes;        /* the part in mappings */
    int64_t kept_child_max_bytes;     /* the most that one worker keeps */
    int64_t growth_bytes_per_request; /* 0 unless it is growing or suspected */
    int64_t growth_bytes_per_hour;    /* that pace at the recent traffic */
    int64_t garbage_bytes;            /* of its own, in the worker that was last inspected */
    mt_history kept_history;          /* of kept_bytes */
    mt_list *holders;                 /* mt_holder, fastest growing first */
    mt_list *culprits; /* mt_culprit, largest first; only if it grows, spikes or has a plateau */
    mt_list *gauges;   /* mt_gauge: the application's and the interpreter's */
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
    const char *method; /* its HTTP method */
    const char *url;    /* without secrets or query values */
    double seconds;     /* its age */
    int64_t bytes;      /* its peak so far */
} mt_running;

/* A child of httpd, or a backend's worker. Without an agent, only its sizes are known. */
typedef struct {
    int64_t pid;                   /* the process */
    int64_t generation;            /* httpd's count of reloads when it was born */
    int64_t since;                 /* when it was born */
    int64_t requests;              /* served so far */
    int64_t connections;           /* accepted so far */
    int64_t open_connections;      /* now */
    int64_t open_connections_max;  /* at most */
    int64_t rss_bytes;             /* resident size */
    int64_t anon_bytes;            /* anonymous resident size */
    int64_t anon_max_bytes;        /* the highest that this has been */
    int64_t vsize_bytes;           /* virtual size */
    int64_t pss_bytes;             /* proportional size; read seldom, estimated in between */
    int64_t growth_bytes_per_hour; /* of anon_bytes; 0 without a steady rise */
    int64_t ledger_interval_bytes; /* heap bytes for each sample */

    /* These six add up to anon_bytes. */
    int64_t birth_bytes;      /* its size at birth: start-up and what the parent had */
    int64_t kept_bytes;       /* left behind by requests that have ended */
    int64_t running_bytes;    /* held by the requests running now */
    int64_t background_bytes; /* allocated outside any request and still held */
    int64_t pool_cache_bytes; /* APR's other blocks: connections and free lists (MaxMemFree) */
    int64_t unseen_bytes;     /* the rest: malloc's caches, fragmentation, stacks and whatever the
                                 probes miss; negative where memory is allocated but not resident */

    /* Parts of those. */
    int64_t perl_clones;      /* copies of its interpreter that mod_perl has made in it */
    int64_t perl_clone_bytes; /* what they took; part of the background */
    int64_t php_cache_bytes;  /* chunks that mod_php holds between scripts; part of the unseen */

    /* Its past, and its requests. */
    mt_history anon_history; /* of anon_bytes */
    mt_list *running;        /* mt_running, largest first */

    /* Not in JSON: its size once it has touched what it has just allocated; 0 if that is little. */
    int64_t expected_bytes;
    int64_t threads; /* nor is this; 0 unless it is httpd's and much of its size is unseen */
} mt_child;

typedef struct {
    int64_t time;             /* when it died */
    int64_t pid;              /* the process */
    int64_t generation;       /* httpd's count of reloads when it was born */
    int64_t requests;         /* that it had served */
    int64_t anon_bytes;       /* its last size */
    bool estimated;           /* that size includes an allocation after which it was not measured */
    int64_t kept_bytes;       /* what routes kept in it */
    int64_t running_requests; /* how many; absent where only the large ones are known */
    int64_t running_bytes;    /* what the known ones held */
    mt_list *running;         /* mt_running, the largest few */
    const char *backend;      /* its name; NULL for a child of httpd */
} mt_death;

typedef struct {
    int64_t generation; /* httpd's count of reloads */
    int64_t time;       /* when it began */
    int64_t anon_bytes; /* the parent's size then */
} mt_generation;

typedef struct {
    mt_verdict verdict;              /* "growing" or "ok" */
    int64_t pid;                     /* the process */
    int64_t anon_bytes;              /* its size now */
    int64_t growth_bytes_per_reload; /* 0 without a steady rise */
    mt_list *generations;            /* mt_generation, oldest first */
} mt_parent;

/* A node of a request's tree. */
typedef struct {
    mt_span_kind kind; /* what part of the request it is */
    const char *name;  /* a subrequest is named as a route is */
    int64_t count;     /* neighbours merged into it: the sum of their figures, their highest peak */
    bool reported;     /* the application reported it */
    mt_span_figures total; /* with the spans inside it */
    mt_span_figures self;  /* without them */
    mt_list *spans;        /* mt_span: those inside it */
} mt_span;

typedef struct {
    int64_t time;          /* when the request ended */
    int64_t pid;           /* its worker */
    const char *method;    /* its HTTP method */
    const char *url;       /* without secrets or query values */
    const char *route_id;  /* the id of its route */
    int64_t status;        /* its HTTP status */
    int64_t micros;        /* how long it took */
    int64_t peak_bytes;    /* its peak */
    bool worst;            /* kept for its peak, whether or not it is also among the latest */
    int64_t dropped_spans; /* those that found no room, whose figures are in their parents' */
    mt_list *spans;        /* mt_span */
} mt_trace;

typedef struct {
    mt_probe_state process; /* sizes of processes */
    mt_probe_state pools;   /* APR's pools */
    mt_probe_state heap;    /* malloc, mappings and programs */
    mt_probe_state php;     /* mod_php's own heap */
} mt_probes;

/* Why something is off or limited. */
typedef struct {
    const char *subject; /* what it is about, such as a probe's name or "logs" */
    const char *text;    /* sentences for people */
} mt_notice;

typedef struct {
    const char *host;       /* the main ServerName */
    const char *version;    /* of mod_memtrack */
    const char *httpd;      /* httpd's version */
    const char *mpm;        /* its MPM */
    int64_t time;           /* now */
    int64_t since;          /* when counting began: the start, or the last reset */
    int64_t generation;     /* httpd's count of reloads */
    int64_t window_seconds; /* how far back figures go; absent for totals */
    int64_t requests;       /* the sum over all routes */
    mt_verdict verdict;     /* "growing" if anything grows, else "spike" if a route is, else "ok" */
    const char *summary;    /* the page's first sentence */
    int64_t kept_bytes;     /* what routes keep, backends included */
    int64_t anon_bytes; /* summed over children, which counts pages shared with the parent again */
    int64_t pss_bytes;  /* summed over children; absent unless every child has one */
    int64_t routes;     /* rows before any filter or limit */
    int64_t growing_routes;         /* those of them that are growing */
    int64_t children;               /* how many httpd has */
    int64_t child_max_anon_bytes;   /* the size of the largest */
    int64_t live_bytes;             /* kept, running and background, summed over children */
    int64_t max_routes;             /* the table's size */
    int64_t displaced_routes;       /* how often a route lost its row */
    int64_t deaths;                 /* workers that were killed or crashed since the start */
    int64_t retired;                /* workers that MemTrackRetire has ended */
    int64_t app_reports_refused;    /* malformed or oversized Memtrack-Report headers */
    int64_t agent_messages_refused; /* malformed, of another version or without a ticket */
    int64_t dropped_messages;       /* log lines and samples that never reached the collector */
    int64_t dropped_log_lines;      /* those that did, and that it could not write */
    bool inspectable;               /* some worker has an interpreter that can be inspected */
    int64_t inspections_waiting;    /* those that have been asked for and are still to come */
    bool retention_pending;         /* a profiled worker has yet to find out what is reachable */
    mt_probes probes;
    mt_list *notices;        /* mt_notice */
    mt_list *gauges;         /* mt_gauge, published by modules */
    mt_history anon_history; /* of anon_bytes */
    mt_history kept_history; /* of kept_bytes */
} mt_server;

/* A conclusion in plain words. Its wording may change. */
typedef struct {
    const char *kind;     /* such as "growing" or "spike" */
    const char *route_id; /* NULL unless it is about one route */
    const char *text;     /* the claim, in one sentence */
    const char *evidence; /* what supports it */
    const char *advice;   /* what to do next */
    int64_t bytes;        /* not in JSON: the memory at stake, by which it ranks; 0 if not known */
} mt_finding;

/* What the plan gives to httpd or to one backend. */
typedef struct {
    const char *backend;   /* its name; NULL for httpd */
    int64_t processes;     /* how many */
    int64_t process_bytes; /* the size of each */
} mt_share;

/* The machine or a control group, and how the plan divides its memory. */
typedef struct {
    const char *source;  /* "machine" or "cgroup" */
    const char *path;    /* of a control group, where that is known */
    int64_t limit_bytes; /* all that it may use */
    int64_t used_bytes;  /* by everything in it now, apart from caches */

    /* These three add up to the limit, unless the first two alone exceed it. */
    int64_t spare_bytes; /* a tenth */
    int64_t other_bytes; /* in use by what the plan does not cover */
    int64_t room_bytes;  /* the rest */
    mt_list *shares;     /* mt_share: how that is divided */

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
    int64_t limit_bytes; /* httpd's lowest limit */
    const char *limit_source;    /* "machine" or "cgroup" */
    int64_t used_bytes;          /* what everything under that limit uses now */
    int64_t max_request_workers; /* as configured */
    int64_t threads_per_child;   /* as configured */
    /* The most that there has been. */
    int64_t largest_bytes;   /* of one child's own */
    int64_t largest_time;    /* when that was */
    int64_t spike_bytes;     /* of one request */
    int64_t concurrency;     /* requests at once in one child */
    mt_cause keeper, spiker; /* of that child and that request; not in JSON */
    /* Conclusions. */
    int64_t child_bytes;                /* the size to plan for */
    const char *top_route_id;           /* the route that makes it so large */
    const char *top_route;              /* its title, since it may have left the table */
    int64_t room_bytes;                 /* httpd's share */
    int64_t children_that_fit;          /* in that share; absent until a child has worked */
    int64_t workers_that_fit;           /* the same in threads */
    int64_t saving_bytes;               /* per child, were that route fixed */
    int64_t workers_that_fit_after_fix; /* those that would then fit */
} mt_sizing;

typedef struct {
    const char *setting;   /* what limits its processes, such as "pm.max_children" */
    int64_t max_workers;   /* the value of that; absent where it cannot be read */
    int64_t limit_bytes;   /* the lowest limit around it */
    int64_t most_workers;  /* the most that it has had */
    int64_t largest_bytes; /* the most that one has needed of its own */
    int64_t spike_bytes;   /* the most that one request has taken */
    int64_t concurrency;   /* the most requests that one has run at once */
    /* Conclusions. */
    int64_t worker_bytes;     /* the size to plan for */
    int64_t room_bytes;       /* its share */
    int64_t workers_that_fit; /* in that room */

    /* Not in JSON. */
    bool has_worked, has_ended;
    int64_t local_pid;  /* a worker or its master, where /proc shows one */
    uint64_t cgroup_id; /* of limit_bytes, by an agent's word */
} mt_backend_sizing;

/* A group of processes to which httpd hands requests. */
typedef struct {
    const char *name;    /* the pool's, the process group's or the application's; else the socket */
    const char *kind;    /* such as "php-fpm" or "puma"; "fastcgi" or "proxy" if it is unknown */
    bool agent;          /* its workers measure their requests; without, only sizes are known */
    const char *address; /* the Unix socket through which it was found, if it was */
    const char *notice;  /* why its workers are not listed, in a sentence */
    int64_t anon_bytes;  /* summed over workers */
    int64_t deaths;      /* since the start; absent without an agent */
    mt_history anon_history; /* of anon_bytes */
    mt_list *workers;        /* mt_child, largest first */
    mt_backend_sizing sizing;

    /* Not in JSON. Each is NULL, or sentences. */
    const char *shortfall; /* what its agent says that it cannot measure */
    const char *admission; /* how to let its workers' user write to the agents' socket */
} mt_backend;

typedef enum { MT_KILLED, MT_STOPPED } mt_ending;
extern const char *const mt_ending_names[];

/* An earlier run of the server, as it was when it was last saved. */
typedef struct {
    int64_t pid;                /* the parent's */
    int64_t since;              /* when it started */
    int64_t until;              /* when it was last saved */
    mt_ending ended;            /* "killed" unless it stopped in order */
    int64_t anon_bytes;         /* summed over children and backends' workers */
    int64_t largest_anon_bytes; /* of the largest of those */
    bool estimated;             /* as for a death */
    mt_list *routes;            /* mt_route: up to 10 that were in trouble, worst first */
    mt_list *running;           /* mt_running, largest first */
    mt_list *deaths;            /* mt_death, newest first */
} mt_run;

typedef struct {
    int64_t format; /* 1 */
    mt_server server;
    mt_list *findings;    /* mt_finding, most urgent first */
    mt_list *routes;      /* mt_route */
    mt_list *worst;       /* mt_worst, highest first */
    mt_list *children;    /* mt_child: httpd's, largest first */
    mt_list *backends;    /* mt_backend, largest first */
    mt_list *deaths;      /* mt_death, newest first */
    mt_list *inspections; /* mt_inspection: the latest of each backend, and of httpd */
    mt_parent parent;
    mt_sizing sizing;
    mt_list *traces;        /* mt_trace, newest first */
    mt_list *previous_runs; /* mt_run, newest first */
} mt_snapshot;

#endif
