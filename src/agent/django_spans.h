/* Makes each Django template a span. The script for that is built in, since a daemon of mod_wsgi
 * has no folder of ours on its path. */
#ifndef MEMTRACK_AGENT_DJANGO_SPANS_H
#define MEMTRACK_AGENT_DJANGO_SPANS_H

/* Once in each worker. */
void mt_django_spans_start(void);

/* With the GIL, before the application is called. It changes nothing in an interpreter until that
 * has Django and serves a traced request. */
void mt_django_spans_prepare(void);

#endif
