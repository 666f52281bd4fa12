/* What an agent sends to the collector. Nothing is sent back: the ticket carries all orders.
 *
 * The socket is a Unix SOCK_SEQPACKET, with one connection for each worker. A plain datagram
 * socket has one queue, of 10 datagrams by default, that any tenant could fill. A connection has
 * its own, and its end tells of a death in any pid namespace.
 *
 * A datagram is one message: a head, and the body of its type, cut after the part in use. Both
 * ends share a machine, so numbers are in its byte order. Texts end at a NUL or with their field.
 * A figure that was not measured is MT_ABSENT. The collector trusts no byte. */
#ifndef MEMTRACK_BASE_WIRE_H
#define MEMTRACK_BASE_WIRE_H

#include "base/gains.h"
#include "base/kept.h"
#include "base/process.h"
#include "base/ticket.h"

enum {
    MT_WIRE_MAGIC = 0x4b52544d, /* "MTRK" */
    MT_WIRE_NAME_SIZE = 64,
    MT_WIRE_ROUTE_SIZE = 160,
    MT_WIRE_ROWS = 256, /* routes that one worker tells apart */
    MT_WIRE_SHARES = 8  /* in one record; the others that have changed go with the next */
};

typedef enum {
    MT_WIRE_HELLO = 1, /* first on each connection */
    MT_WIRE_RUNNING,   /* a request has grown large, or larger */
    MT_WIRE_RECORD,    /* a request is over; its ticket is used up */
    MT_WIRE_SAMPLE,    /* after a record that has told what its route stands for */
    MT_WIRE_GOODBYE,   /* the worker ends in good order; without this, the connection's end is a
                          death, unless the same worker says hello again */
} mt_wire_type;

typedef struct {
    uint32_t magic;
    uint16_t version;
    uint16_t type;
    mt_process_size size; /* the worker's, as it last read it */
} mt_wire_head;

/* X(constant, kind, the setting that gives its number of workers) */
#define MT_BACKEND_KINDS(X)                     \
    X(MT_PHP_FPM, "php-fpm", "pm.max_children") \
    X(MT_WSGI_DAEMON, "mod_wsgi", "processes")  \
    X(MT_GUNICORN, "gunicorn", "workers")       \
    X(MT_PUMA, "puma", "workers")

typedef enum {
#define X(constant, kind, setting) constant,
    MT_BACKEND_KINDS(X)
#undef X
        MT_BACKEND_KIND_COUNT
} mt_backend_kind;

/* Sent when a worker starts, and again whenever it has had to connect anew. */
typedef struct {
    uint64_t worker;  /* random, and the same for as long as the process lives */
    int64_t pid;      /* in its own namespace; SO_PEERCRED has it in the collector's, or 0 */
    int64_t since;    /* in microseconds */
    uint64_t release; /* changes when its master loads the code anew without ending; may stay 0 */
    int64_t birth_bytes;
    int64_t requests;             /* so far */
    int64_t max_workers;          /* the value of its kind's setting */
    int32_t threads;              /* that serve requests; 0 if not known */
    uint16_t kind;                /* an mt_backend_kind */
    uint16_t has_ledger;          /* its heap is measured */
    char name[MT_WIRE_NAME_SIZE]; /* the pool's, the process group's or the application's */
} mt_wire_hello;

typedef struct {
    mt_ticket_id ticket;
    int64_t start; /* in microseconds */
    int64_t bytes;
} mt_wire_running;

/* One of the worker's MT_ROUTE_SHARES as it stands now, so a lost record loses nothing for good.
 * Its route is one of the worker's own rows. */
typedef struct {
    int64_t place;
    mt_route_share share;
} mt_wire_share;

enum {
    MT_WIRE_OVERLAPPED = 1, /* another request ran in the worker meanwhile */
    MT_WIRE_EXHAUSTED = 2,  /* it died at the interpreter's memory limit */
    MT_WIRE_RETIRING = 4    /* the worker has passed MemTrackRetire, and is about to end */
};

typedef struct {
    mt_ticket_id ticket;
    int64_t micros;
    int64_t peak_bytes, heap_bytes, heap_calls, rss_delta_bytes, vsize_delta_bytes;
    int64_t grows, releases, subprocess_peak_bytes;
    int64_t gc_runs, gc_micros, objects;

    /* A worker does not know the table. It has MT_WIRE_ROWS rows of its own, which it reuses as
     * the table's are reused, and each record tells which route one of them stands for. */
    mt_row_id row;
    int64_t kept_bytes; /* what the worker now keeps for that row */
    int64_t background[MT_KEPT_KINDS];
    int64_t ledger_interval_bytes;
    mt_growth_evidence growth; /* of that row */

    /* The application's own name for the route, or empty. It replaces httpd's, as "orders#show"
     * does, unless it starts with "?": "?action=heartbeat" is added to httpd's path. */
    char route[MT_WIRE_ROUTE_SIZE];

    uint32_t flags;
    uint32_t share_count;
    mt_wire_share shares[MT_WIRE_SHARES]; /* those that have changed */
} mt_wire_record;

typedef struct {
    mt_wire_head head;
    union {
        mt_wire_hello hello;
        mt_wire_running running;
        mt_wire_record record;
        mt_sample sample; /* its route is one of the worker's rows, by mt_row_number */
    };
} mt_wire_message;

/* The size of a record's datagram. */
static inline size_t mt_wire_record_size(size_t share_count)
{
    return offsetof(mt_wire_message, record.shares) + share_count * sizeof(mt_wire_share);
}

#endif
