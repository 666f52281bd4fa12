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

#include <string.h>

#include "base/autoload.h"
#include "base/hash.h"
#include "base/inspection.h"
#include "base/kept.h"
#include "base/measures.h"
#include "base/process.h"
#include "base/runtime_gauges.h"
#include "base/ticket.h"

enum {
    MT_WIRE_MAGIC = 0x4b52544d, /* "MTRK" */
    MT_WIRE_NAME_SIZE = 64,
    MT_KIND_SIZE = 16,
    MT_SETTING_SIZE = 32,
    MT_SHORTFALL_SIZE = 256,
    MT_WIRE_ROUTE_SIZE = 160,
    MT_WIRE_ROWS = 256,  /* routes that one worker tells apart */
    MT_WIRE_BALANCES = 8 /* in one record; the others that have changed go with the next */
};

typedef enum {
    MT_WIRE_HELLO = 1,  /* first on each connection */
    MT_WIRE_RUNNING,    /* a request has grown large, or larger */
    MT_WIRE_RECORD,     /* a request is over; its ticket is used up */
    MT_WIRE_SAMPLE,     /* after a record that has told what its route stands for */
    MT_WIRE_INSPECTION, /* its routes are as a sample's */
    MT_WIRE_GOODBYE,    /* the worker ends in good order; without this, the connection's end is a
                           death, unless the same worker says hello again */
    MT_WIRE_DISMISSAL   /* from a master, without a hello: the end of that worker is no death */
} mt_wire_type;

/* A worker's high-water marks; 0 where there is none yet. */
typedef struct {
    int64_t anon_bytes;    /* by the kernel's high-water mark */
    int64_t request_bytes; /* the peak of one finished request */
    int64_t running;       /* requests at once */
} mt_wire_marks;

typedef struct {
    uint32_t magic;
    uint16_t version;
    uint16_t type;
    mt_process_size size; /* the worker's, as it last read it */
    mt_wire_marks marks;
} mt_wire_head;

/* How httpd passes requests to a backend. */
typedef enum {
    MT_BY_FASTCGI,
    MT_BY_HTTP,
    MT_BY_OTHER_PROXY,
    MT_BY_WSGI,
    MT_BY_FCGID,
    MT_BY_PASSENGER,
    MT_WAYS
} mt_way;

/* Sent when a worker starts, and again whenever it has had to connect anew. */
typedef struct {
    uint64_t worker;   /* random, and the same for as long as the process lives */
    int64_t pid;       /* in its own namespace; SO_PEERCRED has it in the collector's, or 0 */
    int64_t since;     /* in microseconds */
    uint64_t identity; /* by mt_backend_identity */
    uint64_t host;     /* tells one container from another; 0 if it is not known */
    uint64_t release;  /* changes whenever the code is loaded anew, and at no other time */
    int64_t birth_bytes;
    uint64_t cgroup_id;   /* of the control group that limits it most; see base/limits.h */
    int64_t cgroup_bytes; /* that limit; 0 if there is none */
    int64_t requests;     /* so far */
    int64_t max_workers;  /* the value of `setting` */
    int32_t threads;      /* that serve requests; 0 if not known */
    uint16_t way;         /* an mt_way */
    uint8_t has_ledger;   /* its heap is measured */
    uint8_t has_declined; /* it measures nothing, and says hello only to tell why */
    char kind[MT_KIND_SIZE];
    char setting[MT_SETTING_SIZE];
    char name[MT_WIRE_NAME_SIZE];
    char shortfall[MT_SHORTFALL_SIZE]; /* sentences on what it does not measure, or empty */
} mt_wire_hello;

/* A hash of what a backend keeps through its restarts: its socket, or its master's configuration
 * and its pool. The collector makes the same for a backend that it finds in /proc. */
static inline uint64_t mt_backend_identity(const char *socket_or_master, const char *pool)
{
    return mt_hash(mt_hash(0, socket_or_master, strlen(socket_or_master)), pool, strlen(pool));
}

typedef struct {
    mt_ticket_id ticket;
    int64_t start; /* in microseconds */
    int64_t bytes;
    int64_t is_closed; /* the response is over, but a thread that it started still runs */
} mt_wire_running;

/* As in the worker's hello. */
typedef struct {
    uint64_t release;
    int64_t pid;
} mt_wire_dismissal;

/* One of the worker's MT_ROUTE_BALANCES as it stands now, so a lost record loses nothing for good.
 * Its route is one of the worker's own rows. */
typedef struct {
    int64_t place;
    mt_route_balance balance;
} mt_wire_balance;

enum {
    MT_WIRE_OVERLAPPED = 1, /* another request ran in the worker meanwhile */
    MT_WIRE_EXHAUSTED = 2,  /* it died at the interpreter's memory limit */
    MT_WIRE_RETIRING = 4,   /* the worker has passed MemTrackRetire, and is about to end */
    MT_WIRE_EXACT = 8,      /* it is summed under its exact name, although its folder is full */
    MT_WIRE_SAMPLED = 16    /* samples of this very request may follow */
};

typedef struct {
    mt_ticket_id ticket;
    int64_t micros;
    int64_t status; /* 0 if it is not known */
    int64_t values[MT_MEASURE_COUNT];
    int64_t gauges[MT_RUNTIME_GAUGE_COUNT]; /* the worker's */
    mt_autoload autoload;

    /* A worker does not know the table. It has MT_WIRE_ROWS rows of its own, which it reuses as
     * the table's are reused, and each record tells which route one of them stands for. */
    mt_row_id row;
    mt_kept_status kept_status; /* by that row */
    int64_t background[MT_KEPT_KINDS];
    int64_t ledger_interval_bytes;

    /* The application's own name for the route, or empty. It replaces httpd's, as "orders#show"
     * does, unless it starts with "?": "?action=heartbeat" is added to httpd's path. */
    char route[MT_WIRE_ROUTE_SIZE];

    uint32_t flags;
    uint32_t balance_count;
    mt_wire_balance balances[MT_WIRE_BALANCES]; /* those that have changed */
} mt_wire_record;

typedef struct {
    mt_wire_head head;
    union {
        mt_wire_hello hello;
        mt_wire_running running;
        mt_wire_dismissal dismissal;
        mt_wire_record record;
        mt_inspection_part inspection;
        mt_sample sample; /* its route is one of the worker's rows, by mt_row_number */
    };
} mt_wire_message;

/* The size of a record's datagram. */
static inline size_t mt_wire_record_size(size_t balance_count)
{
    return offsetof(mt_wire_message, record.balances) + balance_count * sizeof(mt_wire_balance);
}

#endif
