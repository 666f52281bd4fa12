/* The places on this machine to which httpd has passed requests, and what is known of each.
 *
 * A destination is a socket, as httpd sees it. A backend is a group of processes, as the collector
 * sees it. An agent's answer to a ticket tells which backend is behind which destination. */
#ifndef MEMTRACK_STORE_DESTINATIONS_H
#define MEMTRACK_STORE_DESTINATIONS_H

#include "base/wire.h"
#include "model/snapshot.h"
#include "store/shared.h"

enum { MT_DESTINATIONS = 512, MT_ADDRESS_SIZE = 112 };

/* Why the processes behind a destination are not listed. */
typedef enum {
    MT_LISTED,
    MT_UNLISTED_TCP,
    MT_UNLISTED_UNCONNECTED,
    MT_UNLISTED_NAMESPACE,
    MT_UNLISTED_HIDDEN,
    MT_UNLISTED_ACTIVATED,
    MT_UNLISTED_REASONS
} mt_unlisted;

typedef struct {
    _Atomic uint64_t hash; /* 0 if the place is free */
    mt_word way;
    mt_word used_time;    /* in seconds */
    mt_word listener_pid; /* the process that made the socket listen; 0 if not known */
    mt_word unlisted;     /* an mt_unlisted */
    mt_word backend;      /* 1 + the place of the backend whose agent answers here, or 0 */
    mt_word silent_at;    /* 1 + `agents_heard` when a ticket last went unanswered, or 0 */
    char address[MT_ADDRESS_SIZE];
} mt_destination;

typedef struct {
    /* For each way: how often an agent has turned up that may be behind a silent destination. */
    mt_word agents_heard[MT_WAYS];
    mt_destination places[MT_DESTINATIONS];
} mt_destinations;

/* Finds or adds it. A new one takes the place of one that was used long ago. */
mt_destination *mt_destination_use(mt_destinations *all, mt_way way, const char *address,
                                   mt_unlisted at_first, apr_time_t now);

/* An application with no agent should not see tickets. So one ticket that goes unanswered is the
 * last, until another agent turns up. Only FastCGI on this machine is tried before any has: the
 * PHP extension cannot connect earlier than its first request. */
bool mt_destination_wants_ticket(const mt_destinations *all, const mt_destination *destination,
                                 bool is_local);

/* Whether the agent of the backend in that place answers at any of them. */
bool mt_destinations_lead_to(const mt_destinations *all, int64_t backend);

/* Adds an mt_backend with a notice for each one, used since `oldest`, that shows no workers. */
void mt_destinations_read(const mt_destinations *all, apr_time_t oldest, mt_list **backends,
                          apr_pool_t *pool);

/* The `kind` of a backend that is known only by the way to it. */
const char *mt_way_kind(int64_t way);

#endif
