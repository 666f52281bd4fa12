/* A worker's start, its hello to the collector, and its end. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/child_threads.h"
#include "agent/link.h"
#include "agent/requests.h"
#include "agent/rows.h"
#include "agent/strings.h"
#include "base/clock.h"
#include "base/hash.h"
#include "probe/threads.h"
#include "runtime/core.h"
#include "runtime/gauges.h"

static const char *shortfall; /* NULL, or a sentence on what is not measured */

static void sampled(const mt_sample *sample)
{
    mt_link_send(MT_WIRE_SAMPLE, sample, mt_sample_size(sample));
}

static void inspected(const mt_inspection_part *part)
{
    mt_link_send(MT_WIRE_INSPECTION, part, mt_inspection_part_size(part));
}

static const char *shortfall_of(const mt_core_state *core)
{
    static char sentence[MT_SHORTFALL_SIZE];
    if (!core->obstacle) {
        return core->notice;
    }
    (void)snprintf(sentence, sizeof sentence, "Only the size of a worker is measured: %s.",
                   core->obstacle);
    return sentence;
}

const char *mt_agent_start(const char *socket_path)
{
    static mt_word pool_block_bytes;
    static bool has_exit_handler;
    int saved = errno;
    mt_core_state core =
        mt_core_restart(&(mt_core_options){.events = {.grew = mt_requests_grew,
                                                      .sampled = sampled,
                                                      .describe = mt_agent_describe,
                                                      .inspected = inspected,
                                                      .queue_percent = mt_link_queue_percent},
                                           .pool_block_bytes = &pool_block_bytes});
    mt_requests_reset();
    mt_this_worker.has_heap = !core.obstacle;
    shortfall = shortfall_of(&core);
    /* In an unknown interpreter a request may move between threads, so none is measured. */
    mt_this_worker.has_declined = core.has_unknown_interpreter;
    mt_this_worker.is_started = !mt_this_worker.has_declined && mt_rows_start();
    mt_child_threads_start();
    mt_threads_watch((mt_thread_watcher){mt_agent_current, mt_agent_begin_thread});
    mt_gauges_find();
    mt_link_start(socket_path);
    if (!has_exit_handler) {
        has_exit_handler = !atexit(mt_agent_say_goodbye);
    }
    errno = saved;
    return shortfall;
}

#define COPY_TEXT(field, text) memcpy(field, text, strnlen(text, sizeof(field) - 1))

static void introduce(const mt_agent_server *server)
{
    struct stat space;
    mt_wire_hello hello = {.pid = getpid(),
                           .since = mt_now(),
                           .identity = server->identity,
                           .host = stat("/proc/self/ns/pid", &space) ? 0 : space.st_ino,
                           .release = server->release,
                           .birth_bytes = mt_link_read_size().anon_bytes,
                           .max_workers = server->max_workers > 0 ? server->max_workers : MT_ABSENT,
                           .threads = server->threads,
                           .way = (uint16_t)server->way,
                           .has_ledger = mt_this_worker.has_heap,
                           .has_declined = mt_this_worker.has_declined};
    mt_this_worker.birth_bytes = hello.birth_bytes;
    mt_this_worker.may_retire = !server->is_irreplaceable;
    COPY_TEXT(hello.kind, server->kind);
    COPY_TEXT(hello.setting, server->setting);
    COPY_TEXT(hello.name, server->name);
    COPY_TEXT(hello.shortfall, shortfall ? shortfall : "");
    /* The pools of one master have the same addresses, so those alone would make no secret. */
    uint64_t secret = (uintptr_t)&mt_this_worker;
    (void)!getrandom(&secret, sizeof secret, GRND_NONBLOCK);
    hello.worker = mt_hash(secret, &hello, sizeof hello) | 1;
    mt_link_introduce(&hello);
}

void mt_agent_introduce(const mt_agent_server *server)
{
    if (mt_this_worker.has_declined) {
        introduce(server);
    }
    MT_IN_CORE(introduce(server));
}

void mt_agent_decline(const char *socket_path, const mt_agent_server *server, const char *sentence)
{
    mt_requests_reset();
    mt_this_worker.has_declined = true;
    shortfall = sentence;
    mt_link_start(socket_path);
    introduce(server);
}

void mt_agent_say_goodbye(void)
{
    if (!mt_this_worker.is_started || mt_is_forked()) {
        return;
    }
    if (mt_thread.is_inside) {
        mt_link_send_unlocked(MT_WIRE_GOODBYE);
    }
    MT_IN_CORE(mt_link_send(MT_WIRE_GOODBYE, NULL, 0));
    mt_this_worker.is_started = false;
}
