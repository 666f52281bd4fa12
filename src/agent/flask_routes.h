/* Names a request by the rule that Flask matched, such as "/orders/<int:number>". */
#ifndef MEMTRACK_AGENT_FLASK_ROUTES_H
#define MEMTRACK_AGENT_FLASK_ROUTES_H

/* With the GIL, before the application is called. If this interpreter has Flask, each of its
 * requests calls `take_name` from now on, on the request's thread. */
void mt_flask_routes_prepare(void (*take_name)(const char *route));

#endif
