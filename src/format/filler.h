/* Fills the snapshot's structs from a JSON parser's events, and trusts nothing in them.
 *
 * Unknown members are ignored, missing ones are "not measured", and texts become stored text (see
 * route_key.h). A value that does not fit its member is left out, and the first such sets
 * `problem`. */
#ifndef MEMTRACK_FORMAT_FILLER_H
#define MEMTRACK_FORMAT_FILLER_H

#include "model/schema.h"

/* A span in a span takes two levels. */
enum { MT_FILLER_LEVELS = 256, MT_FILLER_FIELDS = 256 };

/* A struct or a list that is open. */
typedef struct {
    void *object;            /* the struct, or the one that has the list */
    const mt_schema *schema; /* NULL for a list */
    const mt_field *field;   /* the list, or the member named last; NULL if that is unknown */
    uint8_t named[MT_FILLER_FIELDS / 8];
} mt_filler_level;

typedef struct {
    apr_pool_t *pool;
    const char *problem; /* such as "routes[3].requests is not a whole number" */
    int depth;
    int64_t ignored_depth; /* how deep it is inside a value that is left out */
    mt_filler_level levels[MT_FILLER_LEVELS];
} mt_filler;

/* The value that follows goes into that member of `object`, which must be cleared. */
void mt_filler_start(mt_filler *filler, apr_pool_t *pool, const mt_field *field, void *object);

void mt_fill_null(mt_filler *filler);
void mt_fill_flag(mt_filler *filler, bool flag);
void mt_fill_number(mt_filler *filler, int64_t number);
void mt_fill_real(mt_filler *filler, double real); /* 4096.0 will do for a whole number */
void mt_fill_text(mt_filler *filler, const char *text, size_t length);
void mt_fill_open_list(mt_filler *filler);
void mt_fill_open_struct(mt_filler *filler);
void mt_fill_name(mt_filler *filler, const char *name, size_t length);
void mt_fill_close(mt_filler *filler);

/* Whether it is exactly an integer, as a program that has only doubles writes one. */
bool mt_is_whole(double real);

/* NULL if a row from outside has what merging, sorting and showing it rely on. Otherwise the rest
 * of a sentence about it: " lacks a count of requests". */
const char *mt_route_check(const mt_route *route);

/* A text from outside, made safe and never cut. */
const char *mt_stored_copy(apr_pool_t *pool, const char *text);

#endif
