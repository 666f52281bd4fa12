/* Requests that have gone to a backend with a ticket, until they are counted.
 *
 * httpd's end of a request and the agent's record come in either order, and the second may never
 * come. So the child parks its record here in place of counting it. Whoever succeeds in
 * mt_ticket_take counts the request, exactly once: the collector, or a child if that is stuck. */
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
    bool is_renamed; /* by MemTrackRoute or Memtrack-Report, which beat the agent's name */
    mt_php_error php_error;
} mt_parked;

typedef struct {
    /* The child writes these before it issues the ticket. */
    mt_ticket_id id;
    int64_t child_pid;
    int64_t destination;            /* its index */
    int64_t agents_heard;           /* the counter for its mt_way when it was issued */
    mt_route_key key;               /* as sent; once resolved, as it is to be counted */
    char known_name[MT_ROUTE_SIZE]; /* these two are its mt_known_name, if `hashes` has one */
    uint64_t known_folder_length;
    mt_route_hashes hashes;
    int64_t may_be_renamed; /* by the response's Memtrack-Report */
    int64_t greedy_bytes;
    int64_t is_diagnosed;   /* MemTrackDiagnose is on for it */
    apr_time_t permit_time; /* of its mt_backend_take_permit, or 0 */
    apr_time_t script_time; /* when its WSGI script last changed, which marks a deploy; or 0 */
    char url[MT_URL_SIZE];

    /* The collector writes these. They are valid only if `claimed` equals the ticket's proof. */
    _Atomic uint64_t claimed;
    int64_t backend, worker; /* their indexes */
    uint64_t worker_id;      /* 0 once no record is expected any more */
    int64_t worker_pid;
    uint64_t release; /* its worker's */
    int64_t running;  /* its index in the worker's running requests, or -1 */
    int64_t reached_bytes;
    int64_t has_answer;
    mt_wire_record answer;
    mt_process_size answer_size;
    int64_t is_warm; /* its worker had served the route before */
    int64_t is_settled;
    mt_row_id route; /* once resolved, the row that owns what the request kept */

    mt_parked parked;
} mt_ticket_place;

typedef struct {
    mt_word used; /* high-water mark of the indexes in use */
    _Atomic uint64_t states[MT_TICKETS];
    /* A cache from the hash of httpd's key to the row in which that route was last counted. An
     * agent may rename a route, and the child must put its own kept bytes and traces in the same
     * row. */
    struct {
        _Atomic uint64_t route_hash;
        _Atomic mt_row_id row;
    } aliases[MT_ALIASES];
    mt_ticket_place places[MT_TICKETS];
} mt_tickets;

/* In the child: reserve an entry (NULL if none is free), fill in its first part, and issue it. When
 * the request ends, either fill in `parked` and park it, or free it. */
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

/* Makes a sanitized copy of a parked ticket, and frees it. False if another process took it
 * first. */
bool mt_ticket_take(mt_tickets *all, const mt_ticket_place *place, mt_ticket_place *copy);

/* A sanitized copy of its key. */
mt_route_key mt_ticket_key(const mt_ticket_place *place);

void mt_alias_set(mt_tickets *all, const mt_ticket_place *place, mt_row_id row);
bool mt_alias_find(const mt_tickets *all, const mt_ticket_place *place, mt_row_id *row);

#endif
