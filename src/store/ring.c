#include "store/ring.h"

#include <string.h>

#include "base/hints.h"

enum {
    BATCH_CELLS = MT_RING_CELLS / 16, /* about a thousand requests, for one system call */
    NEVER_CELLS = MT_RING_CELLS + 1
};

/* How long the reader waits for a reserved message's stamp. A preempted writer resumes sooner. */
static const apr_interval_time_t PATIENCE = APR_USEC_PER_SEC;

/* A position is (the message's serial number << 32) | its first cell's number. Both wrap around. */
static uint64_t make_position(uint32_t serial, uint32_t cell)
{
    return (uint64_t)serial << 32 | cell;
}

static uint32_t serial_of(uint64_t position)
{
    return (uint32_t)(position >> 32);
}

static uint32_t cell_of(uint64_t position)
{
    return (uint32_t)position;
}

static uint32_t cells_between(uint64_t earlier, uint64_t later)
{
    return cell_of(later) - cell_of(earlier);
}

static uint64_t position_after(uint64_t position, size_t size)
{
    size_t cells =
        (offsetof(mt_ring_cell, start) + size + MT_RING_CELL_SIZE - 1) / MT_RING_CELL_SIZE;
    return make_position(serial_of(position) + 1, cell_of(position) + (uint32_t)cells);
}

static mt_ring_cell *cell_at(mt_ring *ring, uint32_t cell)
{
    return &ring->cells[cell % MT_RING_CELLS];
}

static char *message_at(mt_ring *ring, uint32_t cell)
{
    return (char *)cell_at(ring, cell) + offsetof(mt_ring_cell, start);
}

/* Fletcher's checksum over 64-bit words. It need only detect accidents, and every request pays for
 * it. */
static uint64_t checksum(uint64_t position, uint32_t type, const char *bytes, size_t size)
{
    uint64_t sum = position + type, sum_of_sums = size, word;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        sum += word;
        sum_of_sums += sum;
    }
    for (word = 0; size; size--) {
        word = word << 8 | (unsigned char)*bytes++;
    }
    return (sum + word) ^ sum_of_sums << 1;
}

MT_HOT mt_put_result mt_ring_put(mt_ring *ring, mt_message_type type, const void *message,
                                 size_t size)
{
    uint64_t position, next;
    uint32_t used;
    do {
        /* The tail first, so that it is never ahead of the head that it is compared with. */
        uint64_t tail = atomic_load(&ring->tail);
        position = atomic_load(&ring->head);
        next = position_after(position, size);
        used = cells_between(tail, next);
        if (size > MT_LONGEST_MESSAGE || (used > MT_RING_CELLS && tail == MT_LOAD(ring->tail))) {
            MT_ADD(ring->dropped, 1);
            return MT_PUT_DROPPED;
        }
    } while (used > MT_RING_CELLS || !atomic_compare_exchange_weak(&ring->head, &position, next));

    mt_ring_cell *cell = cell_at(ring, cell_of(position));
    cell->checksum = checksum(position, type, message, size);
    cell->type = type;
    cell->size = (uint32_t)size;
    memcpy(message_at(ring, cell_of(position)), message, size);
    /* Inverted, so that zeroed memory does not look like the stamp of position 0. */
    atomic_store_explicit(&cell->stamp, ~position, memory_order_release);

    bool wakes = used >= atomic_load(&ring->wake_cells) &&
                 atomic_exchange(&ring->wake_cells, NEVER_CELLS) != NEVER_CELLS;
    return wakes ? MT_PUT_WAKE_READER : MT_PUT_DONE;
}

static bool copy_out(mt_ring *ring, uint64_t position, mt_message *message)
{
    const volatile mt_ring_cell *cell = cell_at(ring, cell_of(position));
    message->type = cell->type;
    message->size = cell->size;
    if (message->size > MT_LONGEST_MESSAGE) {
        return false;
    }
    memcpy(message->bytes, message_at(ring, cell_of(position)), message->size);
    return cell->checksum == checksum(position, message->type, message->bytes, message->size);
}

/* Moves the tail to the next stamped message, or else to `limit`. */
static void pass_over(mt_ring *ring, uint64_t tail, uint64_t limit)
{
    uint32_t most_lost = serial_of(limit) - serial_of(tail);
    uint32_t span = cells_between(tail, limit);
    uint64_t next = limit;
    for (uint32_t i = 1; i < span && i < MT_RING_CELLS && next == limit; i++) {
        uint64_t position = ~atomic_load(&cell_at(ring, cell_of(tail) + i)->stamp);
        if (cells_between(tail, position) == i &&
            serial_of(position) - serial_of(tail) < most_lost) {
            next = position;
        }
    }
    MT_ADD(ring->dropped, mt_min(serial_of(next) - serial_of(tail), MT_RING_CELLS));
    atomic_store(&ring->tail, next);
}

bool mt_ring_take(mt_ring_reader *reader, mt_message *message, apr_time_t now)
{
    mt_ring *ring = reader->ring;
    uint64_t tail = atomic_load(&ring->tail), head = atomic_load(&ring->head);
    if (tail == head) {
        return false;
    }
    bool is_stamped = atomic_load(&cell_at(ring, cell_of(tail))->stamp) == ~tail;
    if (is_stamped && copy_out(ring, tail, message)) {
        reader->waits_since = 0;
        atomic_store_explicit(&ring->tail, position_after(tail, message->size),
                              memory_order_release);
        return true;
    }
    if (!reader->waits_since) {
        reader->waits_since = now;
        reader->head_by_then = head;
    }
    if (is_stamped || now - reader->waits_since >= PATIENCE ||
        cells_between(tail, head) > MT_RING_CELLS / 2) {
        pass_over(ring, tail, reader->head_by_then);
        reader->waits_since = 0;
    }
    return false;
}

/* Restarting at cell 0 keeps the working set small and cached. Between the two stores, writers see
 * only as many free cells as had been used. */
static void rewind_if_empty(mt_ring *ring)
{
    uint64_t tail = atomic_load(&ring->tail);
    uint32_t index = cell_of(tail) % MT_RING_CELLS;
    uint64_t start = make_position(serial_of(tail), cell_of(tail) - index + MT_RING_CELLS);
    if (index >= BATCH_CELLS && atomic_compare_exchange_strong(&ring->head, &tail, start)) {
        atomic_store(&ring->tail, start);
    }
}

bool mt_ring_rest(mt_ring *ring, bool is_asleep)
{
    rewind_if_empty(ring);
    atomic_store(&ring->wake_cells, is_asleep ? 0 : BATCH_CELLS);
    return mt_ring_is_empty(ring);
}
