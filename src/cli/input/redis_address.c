#include "cli/input/redis_address.h"

#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>
#include <apr_uri.h>

#include "base/units.h"
#include "cli/input/source.h"
#include "format/json_read.h"

#define PASSWORD_VARIABLE "MEMTRACK_REDIS_PASSWORD"
#define URL_SYNTAX "redis://[USER@]HOST[:PORT][/DATABASE] or unix:PATH"
#define FLEET_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { REDIS = MT_FIRST_LONG_OPTION, PASSWORD_FILE, FLEET };
enum { DEFAULT_PORT = 6379, DEFAULT_TIMEOUT_SECONDS = 10, LONGEST_PASSWORD_BYTES = 4096 };

static const struct argp_option flags[] = {
    {"redis", REDIS, "URL", 0, URL_SYNTAX, 0},
    {"redis-password-file", PASSWORD_FILE, "FILE", 0,
     "Its password (default: $" PASSWORD_VARIABLE ")", 0},
    {"fleet", FLEET, "NAME", 0, "Which of the fleets in that Redis (default: default)", 0},
    {0}};

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    mt_redis_options *options = state->input;
    if (key < REDIS || key > FLEET) {
        return ARGP_ERR_UNKNOWN;
    }
    *(key == REDIS   ? &options->url
      : key == FLEET ? &options->fleet
                     : &options->password_file) = value;
    return 0;
}

const struct argp mt_redis_argp = {.options = flags, .parser = parse_flag};

static void parse_url(apr_pool_t *pool, const char *url, mt_redis *redis)
{
    apr_uri_t uri;
    int64_t database = 0;
    bool is_parsed = apr_uri_parse(pool, url, &uri) == APR_SUCCESS && uri.scheme && !uri.query;
    if (is_parsed && uri.password) {
        mt_fail("a password in --redis is visible to every user of the machine; put it in "
                "--redis-password-file or $" PASSWORD_VARIABLE);
    }
    if (is_parsed && !strcmp(uri.scheme, "unix") && uri.path) {
        redis->socket_path = uri.path;
        return;
    }
    if (is_parsed && !strcmp(uri.scheme, "rediss")) {
        mt_fail("--redis does not speak TLS; reach such a server through a tunnel");
    }
    redis->database = is_parsed && uri.path && uri.path[0] && uri.path[1] ? uri.path + 1 : NULL;
    if (!is_parsed || strcmp(uri.scheme, "redis") != 0 || !uri.hostname || !*uri.hostname ||
        (redis->database && !mt_parse_count(redis->database, &database))) {
        mt_fail("--redis takes " URL_SYNTAX); /* not the value, which may hold a password */
    }
    redis->host = uri.hostname;
    redis->port = uri.port ? uri.port : DEFAULT_PORT;
    redis->user = uri.user;
}

static const char *read_password(apr_pool_t *pool, const char *path)
{
    if (!path) {
        return getenv(PASSWORD_VARIABLE);
    }
    mt_source_content content;
    const char *problem =
        mt_source_read(pool, &(mt_source_options){0}, path, LONGEST_PASSWORD_BYTES, &content);
    if (problem) {
        mt_fail("%s", problem);
    }
    const char *line = content.bytes + mt_byte_order_mark(content.bytes, content.length);
    return apr_pstrndup(pool, line, strcspn(line, "\r\n"));
}

mt_redis *mt_redis_make(apr_pool_t *pool, const mt_redis_options *options, int64_t timeout_seconds)
{
    const char *fleet = options->fleet ? options->fleet : "default";
    if (!*fleet || fleet[strspn(fleet, FLEET_LETTERS)]) {
        mt_fail("--fleet takes letters, digits, '.', '_' and '-', not '%s'", fleet);
    }
    mt_redis *redis = apr_pcalloc(pool, sizeof *redis);
    redis->url = options->url;
    parse_url(pool, options->url, redis);
    redis->password = read_password(pool, options->password_file);
    redis->key_prefix = apr_pstrcat(pool, "memtrack:", fleet, ":host:", NULL);
    redis->timeout.tv_sec = timeout_seconds ? timeout_seconds : DEFAULT_TIMEOUT_SECONDS;
    return redis;
}
