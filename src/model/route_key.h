/* What names a row of the table, and how paths and URLs become stored text.
 *
 * Stored text is printable ASCII: any other byte is percent-encoded. Text that does not fit its
 * buffer ends in "...". Routes and URLs have MT_SECRET_MARK for each secret. Nothing here
 * allocates. */
#ifndef MEMTRACK_MODEL_ROUTE_KEY_H
#define MEMTRACK_MODEL_ROUTE_KEY_H

#include <apr_tables.h>

#include "base/hash.h"
#include "base/measures.h"
#include "base/words.h"
#include "model/secrets.h"

enum {
    MT_VHOST_SIZE = 80,
    MT_METHOD_SIZE = 24,
    MT_HANDLER_SIZE = 64,
    MT_ROUTE_SIZE = 200,
    MT_URL_SIZE = 224,
    MT_BACKEND_SIZE = 64
};

_Static_assert((MT_VHOST_SIZE | MT_METHOD_SIZE | MT_HANDLER_SIZE | MT_ROUTE_SIZE | MT_URL_SIZE) %
                       MT_WORD_BYTES ==
                   0,
               "they are read by words");

#define MT_ROUTE_OTHER "(other)"
#define MT_ROUTE_NOT_FOUND "(not found)"
#define MT_ROUTE_BAD_REQUEST "(bad request)"
#define MT_HANDLER_NONE "(none)"
#define MT_HANDLER_CACHE "(cache)"
#define MT_HANDLER_STATIC "default-handler"

typedef struct {
    char vhost[MT_VHOST_SIZE];
    char method[MT_METHOD_SIZE];
    char handler[MT_HANDLER_SIZE];
    char route[MT_ROUTE_SIZE];
} mt_route_key;

/* Stores any text, such as a handler's name. */
void mt_store_text(char *out, size_t size, const char *text);

/* The same for a text that may come from a request, such as the name of a route or a span. */
void mt_store_name(char *out, size_t size, const char *text, mt_secret_place place);

/* The route of a decoded path: "/orders/{id}/edit", or "/img/" and "*.png" for a static file.
 * `query` is raw or NULL; `names` lists the parameters that belong to the route, or is NULL. */
void mt_route_from_path(char out[MT_ROUTE_SIZE], const char *path, bool is_static,
                        const char *query, const apr_array_header_t *names);

/* Gives the route the name that its application has for it. One that starts with "?", such as
 * "?action=heartbeat", takes the place of the route's query and leaves its path. */
void mt_route_rename(char route[MT_ROUTE_SIZE], const char *name);

/* The route with its path's segment number `depth` (from 0) replaced by "{name}". */
void mt_route_fold(char out[MT_ROUTE_SIZE], const char *route, int depth);

/* A URL without the values of its parameters, except those in `names`. `is_decoded` says whether
 * the path's percent signs are literal. */
void mt_store_url(char out[MT_URL_SIZE], const char *path, bool is_decoded, const char *query,
                  const apr_array_header_t *names);

/* The hash of a key's virtual host, method and handler, to be continued over a route. */
uint64_t mt_route_key_stem(const mt_route_key *key, uint64_t seed);

#endif
