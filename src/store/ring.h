/* A lock-free ring buffer with many writers, the children, and one reader, the collector. See
 * shared.h.
 *
 * A writer reserves a position with one CAS, copies its message there, and commits it by storing
 * the position as a stamp. The reader skips a message that stays unstamped, since its writer may be
 * dead. If that writer resumes and overwrites a later message, the checksum detects it. Positions
 * include a serial number, so every message is either delivered whole or counted as dropped. */
#ifndef MEMTRACK_STORE_RING_H
#define MEMTRACK_STORE_RING_H

#include "store/shared.h"

typedef enum {
    MT_MESSAGE_NONE,
    MT_MESSAGE_REQUEST,    /* a finished request, for the logs */
    MT_MESSAGE_WAKE,       /* empty: something in the segment is worth a look */
    MT_MESSAGE_LISTENER,   /* empty: another process listens at a destination */
    MT_MESSAGE_SAMPLE,     /* an mt_sample for a culprit, whose route is an mt_row_number */
    MT_MESSAGE_INSPECTION, /* an mt_inspection_part, whose routes are the same */
} mt_message_type;

enum {
    MT_LONGEST_MESSAGE = 12 << 10,
    MT_RING_CELL_SIZE = 64,
    /* 4 MiB, or some 12,000 requests. While the reader keeps up, only the start is ever touched. */
    MT_RING_CELLS = 1 << 16
};

typedef struct {
    _Atomic uint64_t stamp;
    uint64_t checksum;
    uint32_t type, size;
    char start[MT_RING_CELL_SIZE - 24]; /* the message goes on through the next cells */
} mt_ring_cell;

typedef struct {
    /* A message that starts near the end runs on into the spare cells. */
    _Alignas(64) mt_ring_cell cells[MT_RING_CELLS + MT_LONGEST_MESSAGE / MT_RING_CELL_SIZE + 1];
    _Atomic uint64_t head, tail; /* the next positions to write and to read */
    _Atomic uint32_t wake_cells; /* the reader wants to be woken once this many are in use */
    mt_word dropped;
} mt_ring;

typedef enum { MT_PUT_DROPPED, MT_PUT_DONE, MT_PUT_WAKE_READER } mt_put_result;

/* For any thread, also inside malloc or a signal handler. */
mt_put_result mt_ring_put(mt_ring *ring, mt_message_type type, const void *message, size_t size);

/* For a writer that will soon have a short message. */
static inline void mt_ring_prefetch(const mt_ring *ring)
{
    const mt_ring_cell *next = &ring->cells[MT_LOAD(ring->head) % MT_RING_CELLS];
    MT_UNROLL
    for (int i = 0; i < 4; i++) {
        __builtin_prefetch(next + i, 1);
    }
}

static inline bool mt_ring_is_empty(mt_ring *ring)
{
    return atomic_load(&ring->head) == atomic_load(&ring->tail);
}

/* The rest is for the one reader. */

typedef struct {
    mt_message_type type;
    size_t size;
    _Alignas(max_align_t) char bytes[MT_LONGEST_MESSAGE];
} mt_message;

typedef struct {
    mt_ring *ring;
    apr_time_t waits_since; /* for an unstamped message; 0 if not waiting */
    uint64_t head_by_then;
} mt_ring_reader;

/* Copies out the oldest message. False if there is none, or none yet. */
bool mt_ring_take(mt_ring_reader *reader, mt_message *message, apr_time_t now);

/* Asks for a wakeup at the next message if `is_asleep`, and otherwise once 1/16 of the ring is in
 * use. Returns whether the ring is empty. */
bool mt_ring_rest(mt_ring *ring, bool is_asleep);

#endif
