/* Which Redis to use and how to get in, from the command line. */
#ifndef MEMTRACK_CLI_INPUT_REDIS_ADDRESS_H
#define MEMTRACK_CLI_INPUT_REDIS_ADDRESS_H

#include <sys/time.h>

#include "cli/command.h"

typedef struct {
    const char *url; /* NULL without --redis */
    const char *password_file;
    const char *fleet;
} mt_redis_options;

/* The flags that fill an mt_redis_options. */
extern const struct argp mt_redis_argp;

typedef struct {
    const char *url, *host, *socket_path, *user, *password, *database, *key_prefix;
    int port;
    struct timeval timeout;
} mt_redis;

/* Checks the options and reads the password, or exits. It does not connect. */
mt_redis *mt_redis_make(apr_pool_t *pool, const mt_redis_options *options, int64_t timeout_seconds);

#endif
