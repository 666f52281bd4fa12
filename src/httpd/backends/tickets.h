/* A child's side of a ticket: it gives one to a request, and parks the request's record with it. */
#ifndef MEMTRACK_HTTPD_BACKENDS_TICKETS_H
#define MEMTRACK_HTTPD_BACKENDS_TICKETS_H

#include "httpd/request.h"
#include "store/segment.h"

/* The ticket's text, in the request's pool, or NULL if there is none to give. It replaces any
 * earlier one, as when a balancer tries another member. */
const char *mt_request_take_ticket(mt_request *request, request_rec *r);

/* Replaces mt_segment_record for a request with a ticket, which the collector counts later. It pins
 * the row that the request is likely to get, so that the child can store its trace, gauges and kept
 * bytes there. If that row is not known it returns "(other)", and the kept bytes should go to the
 * background. */
mt_placing mt_request_pin_likely_row(mt_request *request, const mt_row_priority *priority);

/* Leaves the finished record to the collector, or gives the ticket up if there is no record. */
void mt_request_park(mt_request *request);
void mt_request_drop_ticket(mt_request *request);

/* For the status page: counts the requests that a stuck collector has left waiting. */
void mt_tickets_count_overdue(void);

#endif
