/* MemTrackState: where it is saved, and what the snapshot gets from it. */
#ifndef MEMTRACK_HTTPD_STATE_H
#define MEMTRACK_HTTPD_STATE_H

#include "httpd/module.h"
#include "model/snapshot.h"

/* In the parent. */
void mt_state_prepare(server_rec *s, apr_pool_t *pconf);

/* In a fork of the parent that neither saves the state nor shows it. */
void mt_state_close(void);

/* Adds the previous runs, since when each route has been in trouble, and why nothing is saved. */
void mt_state_recall(mt_snapshot *snapshot, apr_pool_t *pool);

/* Adds its hours to the route of that id, if there is one. */
void mt_state_recall_hours(mt_snapshot *snapshot, const char *route_id, apr_pool_t *pool);

#endif
