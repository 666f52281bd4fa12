/* Makes each Django template a span. */
#ifndef MEMTRACK_AGENT_DJANGO_SPANS_H
#define MEMTRACK_AGENT_DJANGO_SPANS_H

/* With the GIL, before the application is called. It changes nothing in an interpreter until that
 * has Django and serves a traced request. */
void mt_django_spans_prepare(void);

#endif
