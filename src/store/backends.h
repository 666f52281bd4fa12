/* Backends and their workers. Only the collector writes them. They are in the segment for the
 * status page, and so that they outlast the collector. */
#ifndef MEMTRACK_STORE_BACKENDS_H
#define MEMTRACK_STORE_BACKENDS_H

#include "base/wire.h"
#include "store/children.h"
#include "store/destinations.h"
#include "store/largest.h"

enum { MT_BACKENDS = 256, MT_WORKERS = 1024, MT_RUNNING_PER_WORKER = 8 };

/* What identifies a backend: identity, kind, user and host. `name` and `has_agent` may change. */
typedef struct {
    char name[MT_BACKEND_SIZE]; /* unique among the stored backends */
    char kind[MT_KIND_SIZE];
    int64_t user;
    uint64_t identity, host; /* see mt_wire_hello */
    int64_t has_agent;
} mt_backend_key;

typedef struct {
    mt_word used_time; /* when it last had a worker, in seconds; 0 if the entry is free */
    mt_backend_key key;
    char address[MT_ADDRESS_SIZE];
    char setting[MT_SETTING_SIZE], shortfall[MT_SHORTFALL_SIZE]; /* from its agent's hello */
    mt_word max_workers;
    mt_word most_workers; /* the most that were listed at once */
    mt_word has_worked;   /* a worker has served; an idle one's size is useless for sizing */
    mt_word master_pid;   /* the parent of the last worker that exited; 0 if unknown */
    mt_word cgroup_id, cgroup_bytes; /* from the latest hello */
    mt_largest largest;              /* `worker` covers only workers that have exited */
    mt_word deaths;
    mt_word is_inspectable;  /* the mt_inspected_pool with this index belongs to it */
    mt_word permit_time;     /* children write it too, in mt_backend_take_permit */
    uint64_t release;        /* the newest among its workers; see mt_wire_hello */
    apr_time_t release_time; /* when the first worker of that release started */
    mt_series anon_series;
} mt_backend_place;

/* A backend's worker. Its figures are in an mt_child_slot with the same index. */
typedef struct {
    int64_t backend;    /* its index */
    uint64_t id;        /* from its hello; 0 if it was only found in /proc */
    int64_t local_pid;  /* in the collector's namespace; 0 if it cannot be seen from there */
    int64_t birth_tick; /* its start time in /proc, which detects a reused pid */
    uint64_t release;   /* from its hello */
    int64_t threads;
    /* When it last sent a message. */
    int64_t heard_time; /* in seconds */

    /* See collector/backends/deaths.h. */
    int64_t parent_pid; /* as local_pid */
    uint64_t dismissal_token;
    apr_time_t end_time; /* when its exit was noticed; 0 before */
    int64_t is_cut_off;  /* a reload replaced the socket, so silence is no proof of a death */

    /* The worker numbers its routes itself. `rows` maps those local rows to the table's, and the
     * array after it has the local row of each subtotal. */
    struct {
        uint32_t own_epoch; /* 0 while it is not known */
        mt_row_id row;
    } rows[MT_WIRE_ROWS];
    mt_row_id balance_rows[MT_ROUTE_BALANCES];
    mt_row_id latest_own_row, latest_row; /* its latest request's local row, and its table row */
} mt_worker;

/* A master's notice that it is about to end a worker. One worker may get two, one for each
 * signal. */
enum { MT_DISMISSALS = 4 * MT_WORKERS };

typedef struct {
    uint64_t token;
    int64_t sender, time; /* the master's pid, and Unix seconds */
} mt_dismissal;

typedef struct {
    mt_word workers_used;       /* high-water mark of the indexes in `workers` */
    mt_word refused;            /* messages and connections */
    mt_word other_version_time; /* when an agent last used another wire version */
    mt_word left_out_time;      /* when a worker or a backend last found no free entry */
    uint64_t socket_id;         /* the inode of the last collector's listener */
    uint64_t dismissal_count;
    mt_dismissal dismissals[MT_DISMISSALS];
    mt_destinations destinations;
    mt_backend_place places[MT_BACKENDS];
    mt_worker workers[MT_WORKERS];
    _Alignas(64) char slots[MT_WORKERS][sizeof(mt_child_slot) +
                                        MT_RUNNING_PER_WORKER * sizeof(mt_running_slot)];
} mt_backends;

/* The slots that have ever been used. Those with a `since` are in use now. */
mt_children mt_worker_slots(mt_backends *all);

mt_child_slot *mt_worker_slot(mt_backends *all, const mt_worker *worker);
mt_backend_place *mt_worker_backend(mt_backends *all, const mt_worker *worker);

/* Loops `mt_worker *worker` over those in use. */
#define MT_EACH_WORKER(worker, all)                              \
    for (mt_worker *worker = mt_worker_after(all, NULL); worker; \
         (worker) = mt_worker_after(all, worker))
mt_worker *mt_worker_after(mt_backends *all, const mt_worker *worker);

/* Finds or adds it, and gives it the key's name and agent. NULL if the table is full. */
mt_backend_place *mt_backend_use(mt_backends *all, const mt_backend_key *key, apr_time_t now);

/* Sets its address, and removes any backend without workers that had the same one. */
void mt_backend_set_address(mt_backends *all, mt_backend_place *backend, const char *address);

/* Removes it and its workers. */
void mt_backend_remove(mt_backends *all, mt_backend_place *backend);

/* `pid` is the one to show, and `since` is in seconds. NULL if there is no room. */
mt_worker *mt_worker_add(mt_backends *all, const mt_backend_place *backend, int64_t pid,
                         int64_t since, apr_time_t now);

/* Its routes no longer count what it kept. Its largest size stays with the backend. */
void mt_worker_remove(mt_backends *all, mt_worker *worker, apr_time_t now);

/* Raises the high-water marks by those in the header of an agent's message. */
void mt_worker_raise_marks(mt_backends *all, const mt_worker *worker, const mt_wire_marks *marks,
                           apr_time_t now);

/* Reads the present and peak size of each visible worker from /proc. For any process. */
void mt_workers_refresh(mt_backends *all);

/* Clears the backends' high-water marks. */
void mt_backends_reset(mt_backends *all);

/* Fills a cleared mt_child. */
void mt_worker_read(mt_backends *all, const mt_worker *worker, apr_time_t now, mt_child *child,
                    apr_pool_t *pool);

/* Workers that grow alike reach MemTrackRetire together, and must not all exit at once. So a
 * backend has one permit, and a worker retires only after a request that holds it. It is released
 * when that request's record arrives, or after a second. A retirement holds it one second more. */
bool mt_backend_take_permit(mt_backends *all, const mt_destination *destination, apr_time_t now);

/* The name of the backend at index `number` - 1, or NULL. */
const char *mt_backend_name(const mt_backends *all, int64_t number, apr_pool_t *pool);

/* Adds the backends in use since `oldest` to the snapshot, with their counters and notices. */
void mt_backends_read(mt_backends *all, apr_time_t oldest, apr_time_t now, mt_snapshot *snapshot,
                      apr_pool_t *pool);

#endif
