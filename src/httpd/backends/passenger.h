/* Has Passenger's applications load an agent. Passenger's own processes get the variables that
 * "memtrack run" would set, and pass them on. Whatever a login shell sets there wins. */
#ifndef MEMTRACK_HTTPD_BACKENDS_PASSENGER_H
#define MEMTRACK_HTTPD_BACKENDS_PASSENGER_H

#include <stdbool.h>

#include <httpd.h>

/* In the parent, before Passenger starts. `socket_path` is the agents', or NULL. */
void mt_passenger_watch(const char *socket_path, apr_pool_t *pconf);

/* For a request that goes to Passenger. What SetEnv has set would replace those variables, so the
 * agent is added there too. Returns false if applications get no agent. */
bool mt_passenger_keep_agent(request_rec *r);

/* NULL, or a sentence on why applications get no agent although agents are on. */
const char *mt_passenger_notice(void);

#endif
