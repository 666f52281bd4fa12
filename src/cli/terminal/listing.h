/* What the commands that list routes share: their options, and a document of headings, sentences
 * and tables in whichever format was asked for. */
#ifndef MEMTRACK_CLI_TERMINAL_LISTING_H
#define MEMTRACK_CLI_TERMINAL_LISTING_H

#include <jansson.h>

#include "cli/command.h"
#include "cli/terminal/grid.h"
#include "model/route.h"
#include "model/view.h"

typedef enum {
    MT_LISTING_TEXT,
    MT_LISTING_MARKDOWN,
    MT_LISTING_HTML,
    MT_LISTING_JSON
} mt_listing_format;

typedef struct {
    apr_pool_t *pool; /* set it before the options are parsed */
    mt_listing_format format;
    const char *path;
    mt_view view;
    mt_output out;
} mt_listing;

/* The options for format and file, which fill an mt_listing; and the same with the view's options.
 */
extern const struct argp mt_listing_argp, mt_listing_view_argp;

/* For JSON these write only the object's "format" member and its closing brace. The caller writes
 * the other members in between, and none of what follows. */
void mt_listing_begin(mt_listing *listing, const char *title);
void mt_listing_end(const mt_listing *listing);
/* Writes a member and releases its value. If that is NULL, the caller writes one next. */
void mt_listing_member(const mt_listing *listing, const char *name, json_t *value);

void mt_listing_heading(const mt_listing *listing, const char *text);
void mt_listing_say(const mt_listing *listing, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A table with these headings, which end with NULL. One that starts with "<" is aligned left. */
mt_grid *mt_listing_table(const mt_listing *listing, const char *const *headings);
/* Adds the cells of a row, which end with NULL. */
void mt_listing_row(mt_grid *table, ...) __attribute__((sentinel));
void mt_listing_write(const mt_listing *listing, const mt_grid *table);

/* The view of `routes`, as a table or a JSON list. Unless the user gave a limit, a table has at
 * most `usual_limit` rows. */
void mt_listing_routes(const mt_listing *listing, const mt_list *routes, int usual_limit);

/* The same in two steps. The chosen rows are in `pool`, and refer to what `routes` refers to. */
typedef struct {
    mt_list *shown;
    int more;
} mt_rows;
mt_rows mt_listing_choose(const mt_listing *listing, apr_pool_t *pool, const mt_list *routes,
                          int usual_limit);
void mt_listing_rows(const mt_listing *listing, mt_rows rows);

/* Whether a shell pattern matches a route's title, or the title without its leading words. */
bool mt_route_matches(apr_pool_t *pool, const char *pattern, const char *title);

#endif
