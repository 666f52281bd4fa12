/* A segment with a collector's side of it, and the two other parties played by hand: a child that
 * gives out tickets, and agents that send messages. */
#ifndef MT_BACKEND_RIG_H
#define MT_BACKEND_RIG_H

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <apr_strings.h>

#include "collector/backends/counting.h"
#include "collector/backends/deaths.h"
#include "collector/backends/intake.h"
#include "model/findings/conclude.h"
#include "model/route.h"
#include "store/read.h"

enum { RIG_ROUTES = 600, RIG_GREEDY_BYTES = 16 << 20 };

static inline void rig_ignore(mt_say_level level, apr_status_t status, const char *text)
{
}

/* There is one at a time, always in the same memory. */
static inline mt_collector *rig_open(apr_pool_t *pool)
{
    static const mt_shape shape = {3600, RIG_ROUTES, 1, 1};
    static mt_segment segment;
    static mt_collector collector;
    static void *memory;
    size_t size = mt_segment_size(&shape);
    memory = memory ? memory
                    : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_DONTNEED);
    collector = (mt_collector){.segment = &segment,
                               .pool = pool,
                               .scratch = pool,
                               .now = apr_time_from_sec(1700000000),
                               .say = rig_ignore};
    mt_segment_init(&segment, &shape, memory, 1, collector.now);
    return &collector;
}

/* The request has gone to its backend. It peaks at a kilobyte in httpd. */
static inline mt_ticket_place *rig_issue(const mt_collector *rig, const char *vhost,
                                         const char *route, uint64_t proof)
{
    mt_ticket_place *ticket = mt_ticket_reserve(rig->segment->tickets, proof, getpid());
    mt_record *record = &ticket->parked.record;
    ticket->parked = (mt_parked){.may_fold = true};
    *record = (mt_record){.key = {"", "GET", "proxy", ""}, .status = 200, .external = true};
    apr_cpystrn(record->key.vhost, vhost, MT_VHOST_SIZE);
    apr_cpystrn(record->key.route, route, MT_ROUTE_SIZE);
    apr_cpystrn(record->url, route, MT_URL_SIZE);
    apr_cpystrn(ticket->url, route, MT_URL_SIZE);
    ticket->key = record->key;
    ticket->hashes = mt_table_hashes(&rig->segment->table, &record->key, true,
                                     mt_segment_period(rig->segment, rig->now));
    ticket->greedy_bytes = RIG_GREEDY_BYTES;
    ticket->may_be_renamed = false;
    record->values[MT_PEAK_BYTES] = MT_KIB;
    ticket->agents_heard = 1;
    mt_ticket_issue(rig->segment->tickets, ticket);
    return ticket;
}

/* httpd has finished it. */
static inline void rig_park(const mt_collector *rig, mt_ticket_place *ticket)
{
    ticket->parked.record.time = rig->now;
    mt_ticket_park(rig->segment->tickets, ticket);
}

/* Lets time pass, and ends a round of the collector. */
static inline void rig_wait(mt_collector *rig, int seconds)
{
    rig->now += apr_time_from_sec(seconds);
    mt_deaths_settle(rig);
    mt_count_finished(rig, true);
}

static inline mt_wire_message rig_message(mt_wire_type type)
{
    mt_wire_message message;
    memset(&message, 0, sizeof message);
    message.head = (mt_wire_head){
        MT_WIRE_MAGIC, MT_WIRE_VERSION, type, {90 * MT_MIB, 80 * MT_MIB, 200 * MT_MIB}, {0}};
    return message;
}

/* A worker in another pid namespace, which is its `host`. Its identity is its name. */
static inline mt_agent rig_greet_release(const mt_collector *rig, const char *name, uint64_t id,
                                         uint64_t host, uint64_t release)
{
    mt_agent agent = {0};
    mt_wire_message message = rig_message(MT_WIRE_HELLO);
    message.hello = (mt_wire_hello){.worker = id,
                                    .pid = 7,
                                    .since = rig->now,
                                    .identity = mt_backend_identity("", name),
                                    .host = host,
                                    .release = release,
                                    .threads = 1,
                                    .has_ledger = true,
                                    .kind = "php-fpm"};
    apr_cpystrn(message.hello.name, name, sizeof message.hello.name);
    mt_agent_receive(rig, &agent, &message,
                     offsetof(mt_wire_message, hello) + sizeof message.hello);
    return agent;
}

static inline mt_agent rig_greet(const mt_collector *rig, const char *name, uint64_t id)
{
    return rig_greet_release(rig, name, id, 1, 0);
}

static inline mt_snapshot rig_snapshot(const mt_collector *rig)
{
    mt_snapshot snapshot;
    mt_segment_read(rig->segment, MT_SINCE_RESET, &(mt_probes){.heap = MT_PROBE_ON}, rig->now,
                    &snapshot, rig->pool);
    mt_snapshot_conclude(&snapshot, rig->pool);
    return snapshot;
}

#endif
