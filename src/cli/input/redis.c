#include "cli/input/redis.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <apr_hash.h>
#include <apr_strings.h>
#include <hiredis.h>

#include "base/units.h"

#define STRANGE_ANSWER "an answer that Redis does not give"

enum { ANY_REPLY = 0 };

/* After its first problem, a session does nothing more. */
typedef struct {
    apr_pool_t *pool;
    const mt_redis *redis;
    redisContext *connection;
    redisReply *reply; /* the latest */
    const char *problem;
    const mt_redis *moved_to; /* the node of a cluster that a key belongs to, if not this one */
} session;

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

/* Another node of the same cluster. One that does not know its own name gives none. */
static const mt_redis *node_at(const session *self, const char *host, int port)
{
    mt_redis *node = apr_pmemdup(self->pool, self->redis, sizeof *node);
    node->host = *host ? apr_pstrdup(self->pool, host) : node->host;
    node->port = port;
    node->socket_path = node->host ? NULL : node->socket_path;
    node->url = apr_psprintf(self->pool, "%s, its node %s:%d", self->redis->url, host, port);
    return node;
}

/* "MOVED 3999 10.0.0.2:6379" */
static void note_error(session *self, char *error)
{
    note_problem(self, error);
    char *address = strrchr(error, ' '), *colon = strrchr(error, ':');
    int64_t port = 0;
    if (!strncmp(error, "MOVED ", strlen("MOVED ")) && colon && colon > address &&
        mt_parse_count(colon + 1, &port)) {
        *colon = '\0';
        self->moved_to = node_at(self, address + 1, (int)port);
    }
}

/* The next answer, of that type unless it is ANY_REPLY. It lasts until the next call; NULL after
 * any problem. */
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
    else if (type != ANY_REPLY && self->reply->type == REDIS_REPLY_ERROR) {
        note_error(self, self->reply->str);
    }
    else if (type != ANY_REPLY && self->reply->type != type) {
        note_problem(self, STRANGE_ANSWER);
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

static session store(apr_pool_t *pool, const mt_redis *redis, const mt_redis_entry *entry)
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
    end(&self);
    return self;
}

const char *mt_redis_store(apr_pool_t *pool, const mt_redis *redis, const mt_redis_entry *entry)
{
    session first = store(pool, redis, entry);
    return first.moved_to ? store(pool, first.moved_to, entry).problem : first.problem;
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

static int compare_keys(const void *one, const void *other)
{
    return strverscmp(*(const char *const *)one, *(const char *const *)other);
}

static void load(session *self, mt_redis_taker *take, void *context)
{
    mt_list *keys = apr_array_make(self->pool, 1, sizeof(char *));
    for (apr_hash_index_t *at = apr_hash_first(self->pool, find_keys(self)); at;
         at = apr_hash_next(at)) {
        APR_ARRAY_PUSH(keys, const char *) = apr_hash_this_key(at);
    }
    qsort(keys->elts, (size_t)keys->nelts, sizeof(char *), compare_keys);
    MT_EACH (const char *, key, keys) {
        send_command(self, "PTTL %s", *key);
        send_command(self, "HMGET %s snapshot interval_seconds expiry_seconds", *key);
    }
    MT_EACH (const char *, key, keys) {
        receive_entry(self, *key + strlen(self->redis->key_prefix), take, context);
    }
}

/* HELLO, since every user may send it. A Redis before version 6 answers with an error. */
static bool is_cluster(session *self)
{
    send_command(self, "HELLO 2");
    const redisReply *facts = receive(self, ANY_REPLY);
    for (size_t i = 0; facts && i < facts->elements; i += 2) {
        if (!strcmp(text_at(facts, i), "mode")) {
            return !strcmp(text_at(facts, i + 1), "cluster");
        }
    }
    return false;
}

/* Each range of slots is [first, last, [host, port, id], its replicas]. */
static mt_list *find_masters(session *self)
{
    mt_list *masters = apr_array_make(self->pool, 1, sizeof(mt_redis *));
    apr_hash_t *known = apr_hash_make(self->pool);
    send_command(self, "CLUSTER SLOTS");
    const redisReply *ranges = receive(self, REDIS_REPLY_ARRAY);
    for (size_t i = 0; ranges && i < ranges->elements; i++) {
        const redisReply *range = ranges->element[i];
        if (range->elements < 3 || range->element[2]->elements < 2) {
            note_problem(self, STRANGE_ANSWER);
            break;
        }
        const mt_redis *master = node_at(self, text_at(range->element[2], 0),
                                         (int)range->element[2]->element[1]->integer);
        if (!apr_hash_get(known, master->url, APR_HASH_KEY_STRING)) {
            apr_hash_set(known, master->url, APR_HASH_KEY_STRING, master);
            APR_ARRAY_PUSH(masters, const mt_redis *) = master;
        }
    }
    return masters;
}

const char *mt_redis_load(apr_pool_t *pool, const mt_redis *redis, mt_redis_taker *take,
                          void *context)
{
    session self = begin(pool, redis);
    /* A scan sees only the keys of the node that it is sent to. */
    const mt_list *masters = is_cluster(&self) ? find_masters(&self) : NULL;
    if (!masters) {
        load(&self, take, context);
    }
    const char *problem = end(&self);
    MT_EACH (const mt_redis *, master, masters) {
        if (!problem) {
            self = begin(pool, *master);
            load(&self, take, context);
            problem = end(&self);
        }
    }
    return problem;
}
