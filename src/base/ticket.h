/* What httpd gives to each request that it passes to a backend. The agent takes it from the
 * request before the application looks, and names the request by it in all that it sends. */
#ifndef MEMTRACK_BASE_TICKET_H
#define MEMTRACK_BASE_TICKET_H

#include "base/orders.h"

/* Of the ticket's layout, and of every one in wire.h. */
enum { MT_WIRE_VERSION = 1 };

/* As a FastCGI parameter or a WSGI variable, and as a request header. */
#define MT_TICKET_VARIABLE "MEMTRACK_TICKET"
#define MT_TICKET_HEADER "Memtrack-Ticket"

/* Only httpd's side can make or check one. A worker has seen those of its own requests alone, so
 * it can write to no other's route. */
typedef struct {
    uint64_t request; /* which request; never 0 */
    uint64_t proof;   /* cannot be guessed */
} mt_ticket_id;

typedef struct {
    mt_ticket_id id;
    /* Hashes by which a worker keeps its routes' bytes apart: of the key as httpd would name it
     * now, folded; and of the part of that which stays when the application names the route. */
    uint64_t route_hash, stem_hash;
    int64_t retire_bytes; /* MemTrackRetire's size, or 0 */
    int64_t has_turn;     /* its worker may retire after it */
    mt_orders orders;
} mt_ticket;

/* The wire's version as one digit, then the ticket's bytes in hexadecimal. */
enum { MT_TICKET_TEXT_SIZE = 1 + 2 * sizeof(mt_ticket) + 1 };

void mt_ticket_write(const mt_ticket *ticket, char text[MT_TICKET_TEXT_SIZE]);

/* False for any text that mt_ticket_write of this version does not make. */
bool mt_ticket_read(mt_ticket *ticket, const char *text, size_t length);

#endif
