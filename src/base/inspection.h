/* What a worker tells the collector about inspections of its heap. It is plain data, since it
 * passes between processes. Texts are names from the application's code, never its data. */
#ifndef MEMTRACK_BASE_INSPECTION_H
#define MEMTRACK_BASE_INSPECTION_H

#include "base/numbers.h"
#include "base/stack.h"

/* mt_orders.inspection is the token of the worker that may be inspected, or this value, which means
 * whichever worker serves the request. */
enum { MT_WHOEVER_SERVES = 1 };

/* The timeout in microseconds for inspecting a worker of that size: 10 s + 30 ms per MiB. */
static inline int64_t mt_copy_time_limit(int64_t anon_bytes)
{
    enum { LEAST_MICROS = 10000000, MICROS_PER_MIB = 30000 };
    return LEAST_MICROS + mt_max(anon_bytes, 0) / MT_MIB * MICROS_PER_MIB;
}

/* Only one worker of the server is inspected at a time. With this it asks for that turn, or says
 * that it has begun to use it. */
typedef struct {
    int64_t token;
    int64_t anon_bytes;
} mt_turn_note;

typedef enum {
    MT_INSPECTED,
    MT_NO_ROOM_FOR_COPY,
    MT_CLONE_REFUSED,
    MT_COPY_CRASHED,
    MT_COPY_TIMED_OUT
} mt_inspection_outcome;

typedef enum {
    MT_HOLDER_LEVEL,   /* it has not grown, or grows ever more slowly */
    MT_HOLDER_NEW,     /* there is no earlier inspection to compare with */
    MT_HOLDER_CACHE,   /* it has a limit */
    MT_HOLDER_RISING,  /* it has grown, but not yet for long enough */
    MT_HOLDER_GROWING, /* at a steady rate, and with no limit */
    MT_HOLDER_TRENDS
} mt_holder_trend;

enum {
    MT_NAME_SIZE = 128,
    MT_PATH_SIZE = 384,
    MT_INSPECTED_CLASSES = 20,
    MT_INSPECTED_HOLDERS = 12,
    MT_ROUTES_PER_HOLDER = 16,
    MT_ROUTES_PER_PART = 64,
    MT_LEFTOVERS_PER_PART = 16
};

typedef struct {
    char name[MT_NAME_SIZE];
    int64_t objects, bytes;
} mt_class_note;

/* A route's part in a holder. */
typedef struct {
    uint64_t route; /* as the worker was told it; 0 ends the list */
    int64_t bytes, bytes_per_request;
} mt_holder_share;

typedef struct {
    uint64_t id;             /* the same in each inspection */
    char name[MT_NAME_SIZE]; /* empty for memory that lies in no object */
    char class_name[MT_NAME_SIZE];
    char path[MT_PATH_SIZE]; /* terminated names, from a root on; an empty one ends them */
    int64_t trend;           /* an mt_holder_trend */
    int64_t bytes, objects;
    int64_t items, limit;      /* of a collection; either may be absent */
    int64_t full_bytes;        /* what it will hold at its limit */
    int64_t bytes_per_request; /* of its routes, or of the worker while those are not known */
    mt_holder_share shares[MT_ROUTES_PER_HOLDER];
} mt_holder_note;

typedef struct {
    int64_t outcome; /* an mt_inspection_outcome; without success, only the next two are set */
    int64_t error;   /* the errno of a refusal, or the signal of a crash */
    int64_t anon_bytes;
    int64_t pause_micros, cpu_micros; /* what it cost */
    int64_t compared; /* the inspections on which its trends rest, this one included */
    int64_t reachable_bytes, garbage_bytes, free_bytes;
    mt_class_note classes[MT_INSPECTED_CLASSES]; /* largest first; one of 0 objects ends them */
} mt_heap_note;

typedef enum {
    MT_STORING_LINE, /* it was seen to enlarge the holder itself */
    MT_NEAREST_LINE, /* it made what lies nearest to the holder, and often stores that too */
    MT_MAKING_LINE   /* it made most of what the holder holds */
} mt_line_role;

typedef struct {
    uint64_t holder;
    int64_t role; /* an mt_line_role */
    mt_stack stack;
} mt_line_note;

typedef enum {
    MT_ROUTE_UNDECIDED, /* too few of its requests lie between the inspections */
    MT_ROUTE_CLEAR,
    MT_ROUTE_RISING,
    MT_ROUTE_GROWING
} mt_route_trend;

/* The bytes are those of the ledger's samples. */
typedef struct {
    uint64_t route;
    int64_t trend; /* an mt_route_trend */
    int64_t bytes_per_request;
    int64_t garbage_bytes, cache_bytes;
    int64_t suspect_bytes; /* in no object, or in holders that may be growing */
    int64_t other_bytes;
    /* Bytes that it allocated and other routes reused from a free list, less the reverse. */
    int64_t lent_bytes;
} mt_route_note;

/* What a route's median request has left reachable; see inspect/leftovers.h. */
typedef struct {
    uint64_t route;
    int64_t requests; /* of which it is the median */
    int64_t bytes;
    int64_t interval;          /* the bytes between samples */
    char holder[MT_NAME_SIZE]; /* where most of that is; may be empty */
} mt_leftover_note;

typedef enum {
    MT_REQUEST_PART, /* asks for the turn */
    MT_BEGIN_PART,   /* a copy is at work */
    /* Its answer comes in this order: each holder with its lines, the routes, and the heap. */
    MT_HOLDER_PART,
    MT_LINE_PART,
    MT_ROUTES_PART,
    MT_HEAP_PART,
    MT_LEFTOVERS_PART, /* after a copy for a profile */
    MT_RETENTION_PART, /* a copy for a profile is to come, or no longer */
    MT_PART_KINDS
} mt_part_kind;

typedef struct {
    int64_t kind; /* an mt_part_kind */
    int64_t pid;
    union {
        mt_turn_note turn;
        mt_heap_note heap;
        mt_holder_note holder;
        mt_line_note line;
        mt_route_note routes[MT_ROUTES_PER_PART];          /* one with the route 0 ends them */
        mt_leftover_note leftovers[MT_LEFTOVERS_PER_PART]; /* likewise */
        int64_t is_check_due;
    };
} mt_inspection_part;

/* The bytes at its start that are in use. */
size_t mt_inspection_part_size(const mt_inspection_part *part);

/* Validates `size` bytes from another process. Its strings may still lack a terminator. */
bool mt_inspection_part_is_sound(const mt_inspection_part *part, size_t size);

#endif
