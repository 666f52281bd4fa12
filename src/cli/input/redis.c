#include "cli/input/redis.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <apr_hash.h>
#include <apr_strings.h>
#include <apr_uri.h>
#include <hiredis.h>

#include "model/human.h"

#define PASSWORD_VARIABLE "MEMTRACK_REDIS_PASSWORD"
#define URL_SYNTAX "redis://[USER@]HOST[:PORT][/DATABASE] or unix:PATH"
#define FLEET_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { REDIS = MT_FIRST_LONG_OPTION, PASSWORD_FILE, FLEET };
enum { DEFAULT_PORT = 6379, DEFAULT_TIMEOUT_SECONDS = 10, LONGEST_PASSWORD_BYTES = 4096 };

struct mt_redis {
    const char *url, *host, *socket_path, *user, *password, *database, *key_prefix;
    int port;
    struct timeval timeout;
};

/* After its first problem, a session does nothing more. */
typedef struct {
    apr_pool_t *pool;
    const mt_redis *redis;
    redisContext *connection;
    redisReply *reply; /* the latest */
    const char *problem;
} session;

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
    return apr_pstrndup(pool, content.bytes, strcspn(content.bytes, "\r\n"));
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

static void note_problem(session *self, const char *text)
{
    if (!self->problem) {
        self->problem = apr_pstrcat(self->pool, self->redis->url, ": ", text, NULL);
    }
}

/* Queues a command, so that many travel together. */
static void send_command(session *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!self->problem && redisvAppendCommand(self->connection, format, arguments) != REDIS_OK) {
        note_problem(self, self->connection->errstr);
    }
    va_end(arguments);
}

/* The next answer, which lasts until the next call; NULL after any problem. */
static const redisReply *receive(session *self, int type)
{
    freeReplyObject(self->reply);
    self->reply = NULL;
    if (self->problem) {
        return NULL;
    }
    if (redisGetReply(self->connection, (void **)&self->reply) != REDIS_OK) {
        bool is_late = self->connection->err == REDIS_ERR_IO && errno == EAGAIN;
        note_problem(self, is_late ? "no answer in time" : self->connection->errstr);
    }
    else if (self->reply->type != type) {
        bool is_error = self->reply->type == REDIS_REPLY_ERROR;
        note_problem(self, is_error ? self->reply->str : "an answer that Redis does not give");
    }
    return self->problem ? NULL : self->reply;
}

static session begin(apr_pool_t *pool, const mt_redis *redis)
{
    (void)signal(SIGPIPE, SIG_IGN); /* hiredis writes to sockets that the server may have closed */
    session self = {.pool = pool, .redis = redis};
    self.connection = redis->socket_path
                          ? redisConnectUnixWithTimeout(redis->socket_path, redis->timeout)
                          : redisConnectWithTimeout(redis->host, redis->port, redis->timeout);
    if (!self.connection || self.connection->err ||
        redisSetTimeout(self.connection, redis->timeout) != REDIS_OK) {
        note_problem(&self, self.connection ? self.connection->errstr : "out of memory");
    }
    if (redis->password && *redis->password) {
        send_command(&self, redis->user ? "AUTH %s %s" : "AUTH %s",
                     redis->user ? redis->user : redis->password, redis->password);
        receive(&self, REDIS_REPLY_STATUS);
    }
    /* Always, since Redis hangs up on a long command that lacks a password without saying why. */
    send_command(&self, redis->database ? "SELECT %s" : "PING", redis->database);
    receive(&self, REDIS_REPLY_STATUS);
    return self;
}

static const char *end(session *self)
{
    freeReplyObject(self->reply);
    redisFree(self->connection);
    (void)signal(SIGPIPE, SIG_DFL);
    return self->problem;
}

const char *mt_redis_store(apr_pool_t *pool, const mt_redis *redis, const mt_redis_entry *entry)
{
    session self = begin(pool, redis);
    const char *key = apr_pstrcat(pool, redis->key_prefix, entry->host, NULL);
    /* As one, so that no key is ever left without its expiry. */
    send_command(&self, "MULTI");
    send_command(&self, "DEL %s", key);
    send_command(&self, "HSET %s snapshot %b interval_seconds %lld expiry_seconds %lld", key,
                 entry->snapshot.bytes, entry->snapshot.length, (long long)entry->interval_seconds,
                 (long long)entry->expiry_seconds);
    send_command(&self, "EXPIRE %s %lld", key, (long long)entry->expiry_seconds);
    send_command(&self, "EXEC");
    for (int before_exec = 4; before_exec; before_exec--) {
        receive(&self, REDIS_REPLY_STATUS);
    }
    receive(&self, REDIS_REPLY_ARRAY);
    return end(&self);
}

static const char *text_at(const redisReply *list, size_t index)
{
    bool is_text = index < list->elements && list->element[index]->type == REDIS_REPLY_STRING;
    return is_text ? list->element[index]->str : "";
}

/* A scan may name a key twice, hence a set. */
static apr_hash_t *find_keys(session *self)
{
    apr_hash_t *keys = apr_hash_make(self->pool);
    const char *cursor = "0", *prefix = self->redis->key_prefix;
    do {
        send_command(self, "SCAN %s MATCH %s* COUNT 10000", cursor, prefix);
        const redisReply *page = receive(self, REDIS_REPLY_ARRAY);
        if (!page || page->elements != 2) {
            break;
        }
        cursor = apr_pstrdup(self->pool, text_at(page, 0));
        for (size_t i = 0; i < page->element[1]->elements; i++) {
            const char *key = apr_pstrdup(self->pool, text_at(page->element[1], i));
            apr_hash_set(keys, key, APR_HASH_KEY_STRING,
                         strncmp(key, prefix, strlen(prefix)) ? NULL : key + strlen(prefix));
        }
    } while (strcmp(cursor, "0") != 0);
    return keys;
}

static void receive_entry(session *self, const char *host, mt_redis_taker *take, void *context)
{
    const redisReply *reply = receive(self, REDIS_REPLY_INTEGER);
    int64_t millis_left = reply ? reply->integer : 0;
    reply = receive(self, REDIS_REPLY_ARRAY);
    if (!reply || !*text_at(reply, 0)) {
        return; /* it has expired since the scan */
    }
    mt_redis_entry entry = {.host = host, .snapshot = {text_at(reply, 0), reply->element[0]->len}};
    bool has_age = mt_parse_count(text_at(reply, 1), &entry.interval_seconds) &&
                   mt_parse_count(text_at(reply, 2), &entry.expiry_seconds) && millis_left >= 0;
    entry.age_seconds = has_age ? (entry.expiry_seconds * 1000 - millis_left) / 1000 : MT_ABSENT;
    take(context, &entry);
}

const char *mt_redis_load(apr_pool_t *pool, const mt_redis *redis, mt_redis_taker *take,
                          void *context)
{
    session self = begin(pool, redis);
    apr_hash_t *keys = find_keys(&self);
    for (apr_hash_index_t *at = apr_hash_first(pool, keys); at; at = apr_hash_next(at)) {
        send_command(&self, "PTTL %s", apr_hash_this_key(at));
        send_command(&self, "HMGET %s snapshot interval_seconds expiry_seconds",
                     apr_hash_this_key(at));
    }
    for (apr_hash_index_t *at = apr_hash_first(pool, keys); at; at = apr_hash_next(at)) {
        receive_entry(&self, apr_hash_this_val(at), take, context);
    }
    return end(&self);
}
