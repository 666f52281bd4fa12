/* Backends and their workers. Only the collector writes them. They are in the segment for the
 * status page, and so that they outlast the collector. */
#ifndef MEMTRACK_STORE_BACKENDS_H
#define MEMTRACK_STORE_BACKENDS_H

#include "base/wire.h"
#include "store/children.h"
#include "store/destinations.h"
#include "store/largest.h"

enum { MT_BACKENDS = 256, MT_WORKERS = 1024, MT_RUNNING_PER_WORKER = 8 };

/* A backend is one identity, kind and user, on one host. Its name and its agent can change. */
typedef struct {
    char name[MT_BACKEND_SIZE]; /* in a place, it is no other's */
    char kind[MT_KIND_SIZE];
    int64_t user;
    uint64_t identity, host; /* see mt_wire_hello */
    int64_t has_agent;
} mt_backend_key;

typedef struct {
    mt_word used_time; /* when it last had a worker, in seconds; 0 if the place is free */
    mt_backend_key key;
    char address[MT_ADDRESS_SIZE];
    char setting[MT_SETTING_SIZE], shortfall[MT_SHORTFALL_SIZE]; /* as its agent has said */
    mt_word max_workers;
    mt_word most_workers;            /* that have been listed at once */
    mt_word has_worked;              /* some worker has; before that, sizes say nothing of needs */
    mt_word master_pid;              /* the parent of the last worker that went; 0 if not known */
    mt_word cgroup_id, cgroup_bytes; /* from the latest hello */
    mt_largest largest;              /* its worker is one of those that have gone */
    mt_word deaths;
    mt_word is_inspectable;  /* then the pool of inspections with its place is its own */
    mt_word turn_time;       /* see mt_backend_take_turn, by which children write it too */
    uint64_t release;        /* the latest of its workers' */
    apr_time_t release_time; /* when the first worker of that started */
    mt_series anon_series;
} mt_backend_place;

/* What a worker has beside its slot, which is like a child's. */
typedef struct {
    int64_t backend;    /* its place */
    uint64_t id;        /* from its hello; 0 if it was only found in /proc */
    int64_t local_pid;  /* in the collector's namespace; 0 if it cannot be seen from there */
    int64_t birth_tick; /* tells it from a later process with that pid */
    uint64_t release;   /* from its hello */
    int64_t threads;
    int64_t heard_time; /* in seconds */

    /* See collector/backends/deaths.h. */
    int64_t parent_pid; /* as local_pid */
    uint64_t dismissal_token;
    apr_time_t end_time; /* when it was found to have ended; 0 before */
    int64_t is_cut_off;  /* its goodbye might not arrive */

    /* The table's row for each of the worker's own, and the worker's row in each share. */
    struct {
        uint32_t own_epoch; /* 0 while it is not known */
        mt_row_id row;
    } rows[MT_WIRE_ROWS];
    mt_row_id share_rows[MT_ROUTE_SHARES];
    mt_row_id latest_own_row, latest_row; /* of its latest request, and where that is counted */
} mt_worker;

/* A master's word that it is about to end a worker. Each may get two signals. */
enum { MT_DISMISSALS = 4 * MT_WORKERS };

typedef struct {
    uint64_t token;
    int64_t sender, time; /* a pid, and seconds */
} mt_dismissal;

typedef struct {
    mt_word workers_used;       /* no place beyond this many has ever been */
    mt_word refused;            /* messages and connections */
    mt_word other_version_time; /* when an agent last spoke another version of the wire format */
    mt_word left_out_time;      /* when a worker last found no place */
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

/* Finds or adds it, and gives it the key's name and agent. NULL if all places have workers. */
mt_backend_place *mt_backend_use(mt_backends *all, const mt_backend_key *key, apr_time_t now);

/* It listens there now, so one that did so before and has no workers is forgotten. */
void mt_backend_set_address(mt_backends *all, mt_backend_place *backend, const char *address);

/* Frees its place and those of its workers. */
void mt_backend_remove(mt_backends *all, mt_backend_place *backend);

/* `pid` is the one to show, and `since` is in seconds. NULL if there is no room. */
mt_worker *mt_worker_add(mt_backends *all, const mt_backend_place *backend, int64_t pid,
                         int64_t since, apr_time_t now);

/* What the worker kept is thereby taken off its routes, and its largest size is remembered. */
void mt_worker_remove(mt_backends *all, mt_worker *worker, apr_time_t now);

/* Takes the marks from the head of one of its agent's messages. */
void mt_worker_raise_marks(mt_backends *all, const mt_worker *worker, const mt_wire_marks *marks,
                           apr_time_t now);

/* Asks the kernel for the present and highest sizes of the workers that it shows. Any process
 * may. */
void mt_workers_refresh(mt_backends *all);

/* Forgets the sizes of the workers that have gone. */
void mt_backends_reset(mt_backends *all);

/* Fills a cleared mt_child. */
void mt_worker_read(mt_backends *all, const mt_worker *worker, apr_time_t now, mt_child *child,
                    apr_pool_t *pool);

/* Workers that grow alike pass MemTrackRetire together, and must not all leave at once. So a
 * worker retires only after a request that has the turn. That lasts until the ticket's record
 * comes, a second at most, or for a second from then if the worker retires. */
bool mt_backend_take_turn(mt_backends *all, const mt_destination *destination, apr_time_t now);

/* Of the backend whose place is `number` - 1. NULL if there is none. */
const char *mt_backend_name(const mt_backends *all, int64_t number, apr_pool_t *pool);

/* Sets the snapshot's backends, of those in use since `oldest`, and what its server says of them.
 */
void mt_backends_read(mt_backends *all, apr_time_t oldest, apr_time_t now, mt_snapshot *snapshot,
                      apr_pool_t *pool);

#endif
