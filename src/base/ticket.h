/* What httpd gives to each request that it passes to a backend. The agent takes it from the
 * request before the application looks, and names the request by it in all that it sends. */
#ifndef MEMTRACK_BASE_TICKET_H
#define MEMTRACK_BASE_TICKET_H

#include "base/orders.h"

/* Of the ticket's layout, and of every one in wire.h. */
enum { MT_WIRE_VERSION = 3 };

/* As a FastCGI parameter or a WSGI variable, and as a request header. */
#define MT_TICKET_VARIABLE "MEMTRACK_TICKET"
#define MT_TICKET_HEADER "Memtrack-Ticket"

/* Only httpd's side can make or check one. A worker has seen those of its own requests alone, so
 * it can write to no other's route. */
typedef struct {
    uint64_t request; /* which request; never 0 */
    uint64_t proof;   /* cannot be guessed */
} mt_ticket_id;

/* Hashes of what httpd knows of a request's route as it sends it. A worker tells its routes apart
 * by these, together with the application's status and name. */
typedef struct {
    uint64_t exact; /* of the whole key */
    uint64_t usual; /* the same, unless its folder is full and it has no row: then of "{name}" */
    uint64_t stem;  /* of the key without its route; 0 if the application may not name it */
    uint64_t known; /* of the key under a name that a well-known application's URL gives, or 0 */
} mt_route_hashes;

/* A 404 has a route of its own, and no 4xx takes its name from a well-known application's URL. */
enum { MT_NOT_FOUND_STATUS = 404 };

static inline bool mt_is_client_error(int64_t status)
{
    return status / 100 == MT_NOT_FOUND_STATUS / 100;
}

typedef struct {
    mt_ticket_id id;
    mt_route_hashes route;
    int64_t retire_bytes; /* MemTrackRetire's size, or 0 */
    int64_t has_permit;   /* its worker may retire after it */
    mt_orders orders;
} mt_ticket;

/* The wire's version as one digit. Then, for each 64-bit word of the ticket, a dot and as many
 * digits as it needs: in base 16, from "a" to "p", lowest first. Most words are 0 and need none,
 * and a server spends time on each character of a header. */
enum { MT_TICKET_TEXT_SIZE = 1 + sizeof(mt_ticket) / sizeof(uint64_t) * (1 + 16) + 1 };

void mt_ticket_write(const mt_ticket *ticket, char text[MT_TICKET_TEXT_SIZE]);

/* False for a text of another form or version. */
bool mt_ticket_read(mt_ticket *ticket, const char *text);

#endif
