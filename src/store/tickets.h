/* Requests that have gone to a backend with a ticket, until they are counted.
 *
 * httpd's end of a request and the agent's record come in either order, and the second may never
 * come. So the child parks its record here in place of counting it. Whoever wins the ticket with
 * mt_ticket_take then counts the request, once. That is the collector, unless it is stuck. */
#ifndef MEMTRACK_STORE_TICKETS_H
#define MEMTRACK_STORE_TICKETS_H

#include "base/wire.h"
#include "model/php_error.h"
#include "model/record.h"
#include "store/shared.h"

enum {
    /* Beyond this many at once, requests go without a ticket and are counted as external. */
    MT_TICKETS = 2048,
    MT_ALIASES = 2048
};

/* httpd's side of a finished request. */
typedef struct {
    mt_record record;
    bool may_fold;   /* its route came from the path */
    bool is_renamed; /* by MemTrackRoute or a report, which win over the agent's name */
    mt_php_error php_error;
} mt_parked;

typedef struct {
    /* The child's, from the start. */
    mt_ticket_id id;
    int64_t child_pid;
    int64_t destination;            /* its place */
    int64_t agents_heard;           /* on its way, so far */
    mt_route_key key;               /* as it left; once it is settled, as it is to be counted */
    char known_name[MT_ROUTE_SIZE]; /* these two are its mt_known_name, if `hashes` has one */
    uint64_t known_folder_length;
    mt_route_hashes hashes;
    int64_t may_be_renamed; /* by its response */
    int64_t greedy_bytes;
    int64_t is_diagnosed;   /* MemTrackDiagnose is on for it */
    apr_time_t turn_time;   /* of its mt_backend_take_turn, or 0 */
    apr_time_t script_time; /* when its WSGI script last changed, which marks a deploy; or 0 */
    char url[MT_URL_SIZE];

    /* The collector's. They are about this ticket only if `claimed` is its proof. */
    _Atomic uint64_t claimed;
    int64_t backend, worker; /* their places */
    uint64_t worker_id;      /* 0 once no record is expected of it */
    int64_t worker_pid;
    uint64_t release; /* its worker's */
    int64_t running;  /* its place among the worker's, or -1 */
    int64_t reached_bytes;
    int64_t has_answer;
    mt_wire_record answer;
    mt_process_size answer_size;
    int64_t is_warm; /* its worker had served the route before */
    int64_t is_settled;
    mt_row_id route; /* if so, the row for which its worker keeps what it has left */

    mt_parked parked;
} mt_ticket_place;

typedef struct {
    mt_word used; /* no place beyond this many has ever been */
    _Atomic uint64_t states[MT_TICKETS];
    /* The row under which a route's last request was counted, by its hash. An agent may have named
     * it, and the child must put what it keeps itself, and its traces, in that row too. */
    struct {
        _Atomic uint64_t route_hash;
        _Atomic mt_row_id row;
    } aliases[MT_ALIASES];
    mt_ticket_place places[MT_TICKETS];
} mt_tickets;

/* In the child. It fills in the start of the place that mt_ticket_reserve gives it, or NULL, and
 * then issues it. In the end it either fills in `parked` and parks it, or frees it. */
mt_ticket_place *mt_ticket_reserve(mt_tickets *all, uint64_t proof, int64_t pid);
void mt_ticket_issue(mt_tickets *all, const mt_ticket_place *place);
void mt_ticket_park(mt_tickets *all, const mt_ticket_place *place);
void mt_ticket_free(mt_tickets *all, const mt_ticket_place *place);

/* NULL unless that ticket was issued, and its request is not yet counted. */
mt_ticket_place *mt_ticket_find(mt_tickets *all, mt_ticket_id id);

int mt_tickets_used(const mt_tickets *all);
bool mt_ticket_is_issued(const mt_tickets *all, const mt_ticket_place *place);
bool mt_ticket_is_parked(const mt_tickets *all, const mt_ticket_place *place);

/* Whether a worker has said that it has the request. */
bool mt_ticket_is_claimed(const mt_ticket_place *place);

/* How long ago httpd finished the request of a parked ticket. */
apr_interval_time_t mt_ticket_wait(const mt_ticket_place *place, apr_time_t now);

/* Frees a parked ticket, having made a copy that is safe to use. False if another was quicker. */
bool mt_ticket_take(mt_tickets *all, const mt_ticket_place *place, mt_ticket_place *copy);

/* A copy of its key that is safe to use. */
mt_route_key mt_ticket_key(const mt_ticket_place *place);

void mt_alias_set(mt_tickets *all, const mt_ticket_place *place, mt_row_id row);
bool mt_alias_find(const mt_tickets *all, const mt_ticket_place *place, mt_row_id *row);

#endif
