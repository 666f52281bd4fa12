#include "agent/agent.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "account/follow.h"
#include "agent/link.h"
#include "agent/rows.h"
#include "base/clock.h"
#include "base/hash.h"
#include "growth/retire.h"
#include "runtime/core.h"
#include "runtime/runtimes.h"

enum {
    /* A request is heard of before its end only once it holds this, which ordinary ones do not. */
    NOTABLE_BYTES = 8 << 20,
    /* For this long, the size after one request serves as the size before the next. */
    SIZE_STAYS_RECENT_MICROS = 10000,
    HTTP_NOT_FOUND = 404
};

typedef struct request {
    mt_account account; /* first, so that an account leads to its request */
    mt_ticket ticket;
    int64_t start;
    mt_process_size size_before;
    uint64_t arrivals; /* the worker's count of requests begun, this one included */
    bool is_overlapped, has_stopped;
    int status;
    mt_script_figures script;
    char route[MT_WIRE_ROUTE_SIZE];
    struct request *next; /* among the free */
} request;

static struct {
    bool is_started, has_heap;
    pthread_mutex_t lock; /* for the rest */
    request *free;
    int running;
    uint64_t arrivals;
    int64_t connections; /* the link's count at the last request */
    bool may_retire;
    int64_t birth_bytes;
    mt_retiree retiree;
    mt_retirements retirements; /* its own: workers with an agent share nothing */
    mt_process_size size;
    int64_t size_time;
} self;

static request *own_request(void)
{
    return self.is_started ? (request *)mt_thread.account : NULL;
}

static void send_running(const request *running)
{
    mt_wire_running message = {running->ticket.id, running->start,
                               mt_meter_running_bytes(&running->account.meter)};
    mt_link_send(MT_WIRE_RUNNING, &message, sizeof message);
}

static void grew(mt_account *account)
{
    if (mt_meter_running_bytes(&account->meter) >= NOTABLE_BYTES) {
        mt_link_read_size();
        send_running((request *)account);
    }
}

static void sampled(const mt_sample *sample)
{
    mt_link_send(MT_WIRE_SAMPLE, sample, mt_sample_size(sample));
}

static const char *shortfall_of(const mt_core_state *core)
{
    static char sentence[256];
    if (!core->obstacle) {
        return core->notice;
    }
    (void)snprintf(sentence, sizeof sentence, "Only this worker's size is measured: %s.",
                   core->obstacle);
    return sentence;
}

const char *mt_agent_start(const char *socket_path)
{
    static mt_word pool_block_bytes;
    static bool has_exit_handler;
    int saved = errno;
    mt_core_state core = mt_core_restart(&(mt_core_options){
        .events = {.grew = grew, .sampled = sampled, .queue_percent = mt_link_queue_percent},
        .pool_block_bytes = &pool_block_bytes});
    memset(&self, 0, sizeof self);
    pthread_mutex_init(&self.lock, NULL);
    self.has_heap = !core.obstacle;
    self.may_retire = true;
    self.is_started = mt_rows_start();
    mt_link_start(socket_path);
    if (!has_exit_handler) {
        has_exit_handler = !atexit(mt_agent_say_goodbye);
    }
    errno = saved;
    return shortfall_of(&core);
}

/* Runs `work` where the core may be entered, and leaves errno as it was. */
#define INSIDE(work)                         \
    do {                                     \
        if (self.is_started && mt_enter()) { \
            int saved = errno;               \
            work;                            \
            errno = saved;                   \
            mt_leave();                      \
        }                                    \
    } while (0)

static void introduce(mt_backend_kind kind, const char *name, int max_workers, int threads,
                      uint64_t release)
{
    mt_wire_hello hello = {.pid = getpid(),
                           .since = mt_now(),
                           .release = release,
                           .birth_bytes = mt_link_read_size().anon_bytes,
                           .max_workers = max_workers > 0 ? max_workers : MT_ABSENT,
                           .threads = threads,
                           .kind = (uint16_t)kind,
                           .has_ledger = self.has_heap};
    self.birth_bytes = hello.birth_bytes;
    memcpy(hello.name, name, strnlen(name, sizeof hello.name - 1));
    /* The pools of one master have the same addresses, so those alone would make no secret. */
    uint64_t secret = (uintptr_t)&self;
    (void)!getrandom(&secret, sizeof secret, GRND_NONBLOCK);
    hello.worker = mt_hash(secret, &hello, sizeof hello) | 1;
    mt_link_introduce(&hello);
}

void mt_agent_introduce(mt_backend_kind kind, const char *name, int max_workers, int threads,
                        uint64_t release)
{
    INSIDE(introduce(kind, name, max_workers, threads, release));
}

void mt_agent_never_retire(void)
{
    self.may_retire = false;
}

/* Whoever can reach the server past httpd can make a ticket up, and only the collector can tell. So
 * it may order nothing that httpd would not. */
static bool has_sound_orders(const mt_ticket *ticket)
{
    const int64_t most = (int64_t)1 << 56;
    const mt_orders *orders = &ticket->orders;
    const int64_t amounts[] = {
        orders->greedy_bytes, orders->spike_from_bytes, orders->leak_interval,   orders->leak_bytes,
        orders->leak_age,     orders->ledger_interval,  orders->profile.interval};
    bool is_sound =
        !orders->profile.interval || orders->profile.interval >= MT_FINEST_AGENT_INTERVAL;
    for (size_t i = 0; i < MT_COUNT_OF(amounts); i++) {
        is_sound &= amounts[i] >= 0 && amounts[i] < most;
    }
    return is_sound;
}

/* NULL without a ticket, a collector or memory. */
static request *admit(const char *text)
{
    int64_t now = mt_now();
    mt_ticket ticket;
    if (!mt_link_check(now) || !text || !mt_ticket_read(&ticket, text, strlen(text)) ||
        !has_sound_orders(&ticket)) {
        return NULL;
    }
    pthread_mutex_lock(&self.lock);
    request *new = self.free ? self.free : calloc(1, sizeof *new);
    if (new) {
        self.free = new->next;
        new->is_overlapped = self.running++ > 0;
        new->arrivals = ++self.arrivals;
        new->size_before = self.size;
    }
    bool is_recent = llabs(now - self.size_time) < SIZE_STAYS_RECENT_MICROS;
    pthread_mutex_unlock(&self.lock);
    if (new) {
        new->ticket = ticket;
        new->start = now;
        new->has_stopped = false;
        new->route[0] = '\0';
        new->size_before = is_recent ? new->size_before : mt_link_read_size();
    }
    return new;
}

/* A collector that is new to this worker learns at once that the request has an agent, and is told
 * again what each route keeps. */
static void greet_new_collector(const request *first)
{
    pthread_mutex_lock(&self.lock);
    int64_t connections = mt_link_connections();
    bool is_new = connections != self.connections;
    self.connections = connections;
    pthread_mutex_unlock(&self.lock);
    if (is_new) {
        mt_rows_resend();
        send_running(first);
    }
}

bool mt_agent_is_open(void)
{
    return own_request() != NULL;
}

MT_WARM bool mt_agent_open(const char *ticket)
{
    request *new = NULL;
    mt_recover_from_jump();
    mt_agent_close(); /* if its server has not told us that the last one ended */
    INSIDE(new = admit(ticket));
    if (new) {
        mt_core_open(&new->account);
        mt_runtimes_begin(&new->script);
        mt_follow(&new->account, &new->ticket.orders);
        INSIDE(greet_new_collector(new));
    }
    return new != NULL;
}

void mt_agent_name(const char *route)
{
    request *named = own_request();
    if (named) {
        size_t length = strnlen(route, sizeof named->route - 1);
        memcpy(named->route, route, length);
        named->route[length] = '\0';
    }
}

void mt_agent_linger(void)
{
    if (own_request()) {
        INSIDE(send_running(own_request()));
    }
}

MT_WARM void mt_agent_stop(int status)
{
    mt_recover_from_jump();
    request *stopping = own_request();
    if (stopping && !stopping->has_stopped) {
        stopping->has_stopped = true;
        stopping->status = status;
        mt_runtimes_end(&stopping->script);
    }
}

MT_WARM bool mt_agent_has_stopped(void)
{
    return own_request() && own_request()->has_stopped;
}

/* Requests that httpd will count in different rows must have different hashes. */
static uint64_t route_hash(const request *ended)
{
    const mt_ticket *ticket = &ended->ticket;
    if (!ended->route[0]) {
        return ticket->route_hash + (ended->status == HTTP_NOT_FOUND);
    }
    uint64_t rest = ended->route[0] == '?' ? ticket->route_hash : ticket->stem_hash;
    return mt_hash(rest, ended->route, strlen(ended->route));
}

static int64_t if_heap(int64_t figure)
{
    return self.has_heap ? figure : MT_ABSENT;
}

static void read_figures(const request *ended, mt_process_size size, mt_wire_record *record)
{
    const mt_meter *meter = &ended->account.meter;
    record->peak_bytes = if_heap(mt_meter_peak(meter));
    record->heap_bytes = if_heap(meter->heap_bytes);
    record->heap_calls = if_heap(meter->heap_calls);
    record->grows = if_heap(meter->grows);
    record->releases = if_heap(meter->releases);
    record->rss_delta_bytes = mt_subtract(size.anon_bytes, ended->size_before.anon_bytes);
    record->vsize_delta_bytes = mt_subtract(size.vsize_bytes, ended->size_before.vsize_bytes);
    record->subprocess_peak_bytes = if_heap(meter->programs.peak_bytes);
    record->gc_runs = ended->script.gc_runs;
    record->gc_micros = ended->script.gc_micros;
    record->objects = ended->script.objects;
    record->flags |= meter->is_exhausted ? MT_WIRE_EXHAUSTED : 0;
}

static void send_record(const mt_wire_record *record)
{
    size_t size = mt_wire_record_size(record->share_count) - sizeof(mt_wire_head);
    if (!mt_link_send(MT_WIRE_RECORD, record, size)) {
        mt_rows_resend();
    }
}

/* With the lock. The size is judged without the turn too, to see a worker that is born large. */
static bool must_retire(const request *ended, mt_process_size size)
{
    mt_worker_size own = {ended->ticket.retire_bytes,
                          mt_subtract(size.anon_bytes, self.birth_bytes), (int64_t)self.arrivals};
    return self.may_retire && own.limit_bytes > 0 &&
           mt_is_oversized(&self.retirements, &self.retiree, &own) && ended->ticket.has_turn;
}

/* Returns whether the worker should retire. */
MT_WARM static bool finish(request *ended)
{
    int64_t now = mt_now();
    mt_process_size size = mt_link_read_size();

    pthread_mutex_lock(&self.lock);
    bool is_retiring = must_retire(ended, size);
    self.may_retire &= !is_retiring;
    bool is_overlapped = ended->is_overlapped || ended->arrivals != self.arrivals;
    self.size = size;
    self.size_time = now;
    self.running--;
    pthread_mutex_unlock(&self.lock);

    mt_wire_record record = {.ticket = ended->ticket.id,
                             .micros = mt_max(now - ended->start, 0),
                             .flags = (is_overlapped ? MT_WIRE_OVERLAPPED : 0) |
                                      (is_retiring ? MT_WIRE_RETIRING : 0)};
    memcpy(record.route, ended->route, strlen(ended->route));
    read_figures(ended, size, &record);
    mt_rows_take(&ended->account, route_hash(ended), &record);
    send_record(&record);
    if (mt_is_followed(&ended->account)) {
        int64_t peak_bytes = mt_max(record.peak_bytes, record.subprocess_peak_bytes);
        mt_follow_end(&ended->account,
                      &(mt_outcome){.route = mt_row_number(record.row), .peak_bytes = peak_bytes});
    }
    mt_core_close(&ended->account);
    mt_core_bind(NULL);

    pthread_mutex_lock(&self.lock);
    ended->next = self.free;
    self.free = ended;
    pthread_mutex_unlock(&self.lock);
    return is_retiring;
}

MT_WARM bool mt_agent_close(void)
{
    bool is_retiring = false;
    if (own_request()) {
        mt_agent_stop(0);
        INSIDE(is_retiring = finish(own_request()));
    }
    return is_retiring;
}

void mt_agent_say_goodbye(void)
{
    if (!self.is_started || mt_is_forked()) {
        return;
    }
    if (mt_thread.is_inside) {
        mt_link_blurt(MT_WIRE_GOODBYE);
    }
    INSIDE(mt_link_send(MT_WIRE_GOODBYE, NULL, 0));
    self.is_started = false;
}
