/* The sockets to which httpd has passed requests, and what is known of each.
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
    _Atomic uint64_t hash; /* 0 if the entry is free */
    mt_word way;
    mt_word used_time;    /* in seconds */
    mt_word listener_pid; /* the process that made the socket listen; 0 if not known */
    mt_word unlisted;     /* an mt_unlisted */
    mt_word backend;      /* 1 + the index of the backend whose agent answers here, or 0 */
    mt_word silent_at;    /* 1 + `agents_heard` when a ticket last went unanswered, or 0 */
    char address[MT_ADDRESS_SIZE];
} mt_destination;

typedef struct {
    /* For each mt_way, how often a new agent has connected. A change makes the destinations that
     * left a ticket unanswered worth another try. */
    mt_word agents_heard[MT_WAYS];
    mt_destination places[MT_DESTINATIONS];
} mt_destinations;

/* Finds or adds it. A new one evicts the least recently used of the entries that it probes. */
mt_destination *mt_destination_use(mt_destinations *all, mt_way way, const char *address,
                                   mt_unlisted at_first, apr_time_t now);

/* Whether to send a ticket. An application without an agent should not see them, so after one goes
 * unanswered none is sent until another agent connects. mod_wsgi, Passenger and local FastCGI get
 * one before any agent has connected, since theirs may connect only in a first request. */
bool mt_destination_wants_ticket(const mt_destinations *all, const mt_destination *destination,
                                 bool is_local);

/* Whether the agent of the backend at that index answers at any of them. */
bool mt_destinations_lead_to(const mt_destinations *all, int64_t backend);

/* Adds an mt_backend with a notice for each one, used since `oldest`, that shows no workers. */
void mt_destinations_read(const mt_destinations *all, apr_time_t oldest, mt_list **backends,
                          apr_pool_t *pool);

/* The `kind` of a backend of which only the mt_way is known. */
const char *mt_way_kind(int64_t way);

#endif
