/* Reads what the user names: a file, "-" for standard input, or an http or https URL. */
#ifndef MEMTRACK_CLI_INPUT_SOURCE_H
#define MEMTRACK_CLI_INPUT_SOURCE_H

#include <curl/curl.h>
#include <zlib.h>

#include "cli/command.h"

/* How to read. All zero means the defaults. */
typedef struct {
    const char *user; /* "name:password" */
    const char *netrc_file, *ca_file, *certificate_file, *key_file;
    int64_t timeout_seconds;
    bool insecure;
    bool keeps_gzip; /* otherwise a gzipped file is unpacked */
} mt_source_options;

/* The flags that fill an mt_source_options. List it among a subcommand's argp children, and point
 * that child's input at the struct on ARGP_KEY_INIT. */
extern const struct argp mt_source_argp;

typedef struct {
    const char *bytes; /* followed by a NUL */
    size_t length;
} mt_source_content;

bool mt_source_is_url(const char *source);

/* The source as messages and outputs may show it: a URL loses its credentials. */
const char *mt_source_label(apr_pool_t *pool, const char *source);

/* A status page's URL with `parameter`, such as "json", added to its query. Any other source is
 * returned as it is. */
const char *mt_source_with_query(apr_pool_t *pool, const char *source, const char *parameter);

/* A transfer of `url` with the options applied, for callers that drive libcurl themselves. It
 * follows no redirect, takes no proxy to loopback, and is released with `pool`. */
CURL *mt_source_transfer(apr_pool_t *pool, const mt_source_options *options, const char *url);

/* A descriptor for a file, or for standard input. -1 with errno if it does not open. */
int mt_source_open(const char *path);

/* NULL, or why reading the file ended early. */
const char *mt_gzip_problem(gzFile file);

/* Reads all of `source` into memory that lives as long as `pool`, giving up as soon as it exceeds
 * `limit_bytes`. Returns NULL, or one line that names the source and what went wrong. */
const char *mt_source_read(apr_pool_t *pool, const mt_source_options *options, const char *source,
                           size_t limit_bytes, mt_source_content *content);

/* Posts a form to a status page. Returns NULL, or a line with what that answered. */
const char *mt_source_post(apr_pool_t *pool, const mt_source_options *options, const char *url,
                           const char *form);

#endif
