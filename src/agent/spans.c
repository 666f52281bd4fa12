#include "agent/spans.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "account/trace.h"
#include "agent/agent.h"
#include "base/clock.h"

enum {
    LONGEST_ITEM = MT_SPAN_NAME_SIZE + 256,
    HEADER_BYTES = 4000 /* httpd reads no longer report */
};

struct mt_spans {
    mt_handle request;
    int unopened;         /* spans that are open, but found no room */
    mt_span_figures last; /* what the tracer does not read, at the last mark */
    mt_tracer tracer;
};

MT_LARGE struct {
    int headers;
    char *end, *line;
    char text[MT_SPAN_HEADERS * (HEADER_BYTES + LONGEST_ITEM)];
} mt_span_headers;

bool mt_spans_are_wanted(void)
{
    return mt_agent_current() && mt_thread.account->orders.profile.is_traced;
}

/* NULL until the request has opened one. */
static struct mt_spans *own_spans(void)
{
    struct mt_spans *spans = mt_spans_are_wanted() ? mt_thread.account->spans : NULL;
    return spans && spans->request == mt_agent_current() ? spans : NULL;
}

static struct mt_spans *start(void)
{
    mt_account *account = mt_thread.account;
    if (!account->spans) {
        mt_thread.account = NULL; /* it is no cost of this request's */
        account->spans = malloc(sizeof *account->spans);
        mt_thread.account = account;
    }
    if (account->spans) {
        account->spans->request = mt_agent_current();
        account->spans->unopened = 0;
        mt_tracer_start(&account->spans->tracer, &account->meter, mt_now());
    }
    return account->spans;
}

static void mark(struct mt_spans *spans, mt_collections so_far)
{
    mt_meter *meter = &mt_thread.account->meter;
    mt_tracer *tracer = &spans->tracer;
    mt_span_figures now = {.heap_bytes = meter->hooked_bytes,
                           .objects = meter->hooked_objects,
                           .gc_runs = so_far.runs,
                           .gc_micros = so_far.micros};
    mt_tracer_mark(tracer, meter, mt_now());
    if (tracer->depth) {
        mt_span_figures *own = &tracer->nodes[tracer->frames[tracer->depth - 1].node].figures;
#define ADD_CHANGE(figure) own->figure += mt_max(now.figure - spans->last.figure, 0);
        MT_SUMMED_FIGURES(ADD_CHANGE)
    }
    spans->last = now;
}

/* Its end, if it is long, in characters that need no escape in a header. */
static void clean_name(const char *name, char clean[MT_SPAN_NAME_SIZE])
{
    size_t length = strlen(name);
    name += length < MT_SPAN_NAME_SIZE ? 0 : length - (MT_SPAN_NAME_SIZE - 1);
    for (; *name; name++) {
        *clean++ = (char)(*name < ' ' || *name > '~' || strchr("\"\\", *name) ? '_' : *name);
    }
    *clean = '\0';
}

void mt_spans_open(const char *name, mt_collections so_far)
{
    struct mt_spans *spans = own_spans();
    spans = spans || !mt_spans_are_wanted() ? spans : start();
    if (!spans) {
        return;
    }
    char clean[MT_SPAN_NAME_SIZE];
    int depth = spans->tracer.depth;
    clean_name(name, clean);
    mark(spans, so_far);
    if (!spans->unopened) {
        mt_tracer_open(&spans->tracer, (uintptr_t)depth + 1, MT_SPAN_SPAN, clean, 1);
    }
    spans->unopened += spans->tracer.depth == depth;
}

void mt_spans_close(mt_collections so_far)
{
    struct mt_spans *spans = own_spans();
    if (spans && spans->unopened) {
        spans->unopened--;
    }
    else if (spans) {
        mark(spans, so_far);
        mt_tracer_close(&spans->tracer, (uintptr_t)spans->tracer.depth);
    }
}

#define WRITE(...) (mt_span_headers.end += snprintf(mt_span_headers.end, LONGEST_ITEM, __VA_ARGS__))

static void write_span(const mt_trace_node *node, int depth)
{
    const mt_span_figures *figures = &node->figures;
    if (!mt_span_headers.line ||
        mt_span_headers.end - mt_span_headers.line > HEADER_BYTES - LONGEST_ITEM) {
        if (mt_span_headers.headers == MT_SPAN_HEADERS) {
            return;
        }
        WRITE("%s" MT_SPANS_HEADER "%d spans=(", mt_span_headers.line ? ")\n" : "",
              ++mt_span_headers.headers);
        mt_span_headers.line = mt_span_headers.end;
    }
    WRITE(" \"%s\";depth=%d;count=%" PRId64 ";micros=%" PRId64 ";peak_bytes=%" PRId64
          ";heap_bytes=%" PRId64 ";gc_runs=%" PRId64 ";gc_micros=%" PRId64,
          node->name, depth, node->count, figures->micros, node->peak_bytes, figures->heap_bytes,
          figures->gc_runs, figures->gc_micros);
    if (mt_thread.account->meter.hooked_objects) {
        WRITE(";objects=%" PRId64, figures->objects);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MT_TRACE_DEPTH deep */
static void write_children(const mt_tracer *tracer, int parent, int depth)
{
    for (int i = parent + 1; i < tracer->count; i++) {
        if (tracer->nodes[i].parent == parent) {
            write_span(&tracer->nodes[i], depth);
            write_children(tracer, i, depth + 1);
        }
    }
}

const char *mt_spans_take(void)
{
    struct mt_spans *spans = own_spans();
    if (!spans || !spans->tracer.count) {
        return "";
    }
    /* A report's figures include those of the parts inside. */
    mt_trace_node *nodes = spans->tracer.nodes;
    for (const mt_trace_node *node = nodes + spans->tracer.count - 1; node > nodes; node--) {
        if (node->parent != MT_NO_NODE) {
#define ADD_TO_PARENT(figure) nodes[node->parent].figures.figure += node->figures.figure;
            MT_SUMMED_FIGURES(ADD_TO_PARENT)
        }
    }
    mt_span_headers.headers = 0;
    mt_span_headers.end = mt_span_headers.text;
    mt_span_headers.line = NULL;
    write_children(&spans->tracer, MT_NO_NODE, 0);
    WRITE(")");
    spans->request = 0;
    return mt_span_headers.text;
}
