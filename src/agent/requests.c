#include "agent/requests.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "account/apply_policy.h"
#include "agent/agent.h"
#include "agent/child_threads.h"
#include "agent/extras.h"
#include "agent/link.h"
#include "agent/rows.h"
#include "base/clock.h"
#include "growth/retire.h"
#include "runtime/core.h"
#include "runtime/runtimes.h"

enum {
    /* The collector is told of a running request only once it holds this much, which is rare. */
    NOTABLE_BYTES = 8 << 20,
    /* For this long, the size after one request serves as the size before the next. */
    SIZE_STAYS_RECENT_MICROS = 10000,
    /* A request may start a task that never ends, such as a connection's keep-alive loop. */
    LONGEST_HOLD_MICROS = 5 * MT_MICROS_PER_SECOND,
    MOST_OPEN = 2048 /* httpd has no more tickets out */
};

typedef struct request {
    mt_account account; /* first, so that an account leads to its request */
    mt_ticket ticket;
    int64_t start, close_time;
    mt_process_size size_before, size_after;
    int place;           /* in `self.all` */
    int carriers;        /* threads */
    int holds;           /* see mt_agent_hold */
    int running_at_once; /* in the worker when it closed, this one included */
    uint64_t arrivals;   /* the worker's count of requests begun, this one included */
    bool is_overlapped, has_stopped, is_closed, is_retiring;
    int status;
    mt_script_figures script;
    char route[MT_WIRE_ROUTE_SIZE];
    struct request *next; /* among the free */
} request;

static struct {
    pthread_mutex_t lock;
    request *all[MOST_OPEN], *free;
    int made, running;
    mt_word held; /* closed requests that have holds */
    uint64_t arrivals;
    int64_t connections; /* the link's count at the last request */
    mt_retiree retiree;
    mt_retirements retirements; /* its own: workers with an agent share nothing */
    mt_process_size size;
    int64_t size_time;
} self;

mt_agent_state mt_this_worker;

void mt_requests_reset(void)
{
    memset(&self, 0, sizeof self);
    pthread_mutex_init(&self.lock, NULL);
    mt_this_worker = (mt_agent_state){0};
}

static request *own_request(void)
{
    mt_account *account = mt_thread.account;
    return mt_this_worker.is_started && account != &mt_orphan_account ? (request *)account : NULL;
}

static void send_running(const request *running)
{
    mt_wire_running message = {running->ticket.id, running->start,
                               mt_meter_running_bytes(&running->account.meter), running->is_closed};
    mt_link_read_size();
    mt_link_send(MT_WIRE_RUNNING, &message, sizeof message);
}

void mt_requests_grew(mt_account *account)
{
    if (mt_meter_running_bytes(&account->meter) >= NOTABLE_BYTES) {
        send_running((request *)account);
    }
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

/* With the lock. NULL if there is no room. */
static request *take_free(void)
{
    request *taken = self.free;
    if (taken) {
        self.free = taken->next;
    }
    else if (self.made < MOST_OPEN && (taken = calloc(1, sizeof *taken))) {
        taken->place = self.made++;
        self.all[taken->place] = taken;
    }
    return taken;
}

/* NULL without a ticket, a collector or memory. */
static request *admit(const char *text)
{
    int64_t now = mt_now();
    mt_ticket ticket;
    if (!mt_link_check(now) || !text || !mt_ticket_read(&ticket, text) ||
        !has_sound_orders(&ticket)) {
        return NULL;
    }
    pthread_mutex_lock(&self.lock);
    request *new = take_free();
    if (new) {
        new->carriers = 1;
        new->is_closed = false;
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

/* A worker counts its requests, so a handle is never used twice. */
static mt_handle handle_of(const request *named)
{
    return named ? named->arrivals * MOST_OPEN + (mt_handle)named->place : 0;
}

mt_handle mt_agent_current(void)
{
    return handle_of(own_request());
}

/* With the lock. NULL unless a thread can still switch to it. */
static request *find(mt_handle handle)
{
    request *found = self.all[handle % MOST_OPEN];
    return found && handle_of(found) == handle && (!found->is_closed || found->holds) ? found
                                                                                      : NULL;
}

/* Returns whether the request is there. Only one that this thread carries may lose holds, so that
 * leaving it can end it. */
static bool add_holds(mt_handle handle, int count)
{
    pthread_mutex_lock(&self.lock);
    request *held = find(handle);
    if (held) {
        held->holds = (int)mt_max(held->holds + count, 0);
        MT_ADD(self.held, -(held->is_closed && !held->holds));
    }
    pthread_mutex_unlock(&self.lock);
    return held != NULL;
}

bool mt_agent_hold(mt_handle handle)
{
    bool is_held = false;
    MT_IN_CORE(is_held = add_holds(handle, 1));
    return is_held;
}

static void release(mt_handle handle, int count)
{
    mt_handle before = mt_agent_switch(handle);
    MT_IN_CORE(add_holds(mt_agent_current(), -count));
    mt_agent_switch(before);
}

void mt_agent_release(mt_handle handle)
{
    release(handle, 1);
}

/* 0 if there is none. */
static mt_handle find_overdue(void)
{
    int64_t now = mt_now();
    mt_handle overdue = 0;
    pthread_mutex_lock(&self.lock);
    for (int i = 0; i < self.made && !overdue; i++) {
        const request *each = self.all[i];
        if (each->is_closed && each->holds && llabs(now - each->close_time) > LONGEST_HOLD_MICROS) {
            overdue = handle_of(each);
        }
    }
    pthread_mutex_unlock(&self.lock);
    return overdue;
}

static void release_overdue(void)
{
    mt_handle overdue = 0;
    do {
        MT_IN_CORE(overdue = find_overdue());
        release(overdue, INT_MAX);
    } while (overdue && mt_this_worker.is_started);
}

MT_WARM mt_handle mt_agent_open(const char *ticket)
{
    request *new = NULL;
    if (mt_this_worker.has_declined) {
        mt_link_check(mt_now());
    }
    mt_recover_from_jump();
    mt_agent_switch(0);
    if (MT_LOAD(self.held)) {
        release_overdue();
    }
    MT_IN_CORE(new = admit(ticket));
    if (new) {
        mt_core_open(&new->account);
        new->account.orders = new->ticket.orders; /* for the runtimes to see */
        mt_runtimes_begin(&new->script);
        mt_policy_apply(&new->account, &new->ticket.orders);
        MT_IN_CORE(greet_new_collector(new));
    }
    return handle_of(new);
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
        MT_IN_CORE(send_running(own_request()));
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

/* Python has no count of its own. Only a profile is sure to have its hook on from start to end. */
static int64_t objects_of(const request *ended)
{
    int64_t hooked = ended->account.meter.hooked_objects;
    bool is_whole = hooked && ended->ticket.orders.profile.interval;
    return is_whole && ended->script.objects == MT_ABSENT ? hooked : ended->script.objects;
}

static void read_figures(const request *ended, mt_wire_record *record)
{
    mt_process_size size = ended->size_after;
    int64_t *values = record->values;
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        values[measure] = MT_ABSENT;
    }
    mt_core_read(&ended->account.meter, mt_this_worker.has_heap, values);
    values[MT_RSS_DELTA_BYTES] = mt_subtract(size.anon_bytes, ended->size_before.anon_bytes);
    values[MT_VSIZE_DELTA_BYTES] = mt_subtract(size.vsize_bytes, ended->size_before.vsize_bytes);
    values[MT_APP_GC_RUNS] = ended->script.gc_runs;
    values[MT_APP_GC_MICROS] = ended->script.gc_micros;
    values[MT_APP_OBJECTS] = objects_of(ended);
    record->status = ended->status;
    record->flags |= ended->account.meter.is_exhausted ? MT_WIRE_EXHAUSTED : 0;
}

/* With the lock. The size is checked even without the turn to retire, to detect a worker that is
 * over the limit from its start. */
static bool must_retire(const request *ended, mt_process_size size)
{
    mt_worker_size own = {ended->ticket.retire_bytes,
                          mt_subtract(size.anon_bytes, mt_this_worker.birth_bytes),
                          (int64_t)self.arrivals};
    return mt_this_worker.may_retire && own.limit_bytes > 0 &&
           mt_is_oversized(&self.retirements, &self.retiree, &own) && ended->ticket.has_permit;
}

/* Returns whether the worker should retire. */
MT_WARM static bool close_own(request *closing)
{
    int64_t now = mt_now();
    mt_process_size size = mt_link_read_size();
    pthread_mutex_lock(&self.lock);
    bool is_retiring = false;
    if (!closing->is_closed) {
        closing->is_closed = true;
        closing->close_time = now;
        MT_ADD(self.held, closing->holds > 0);
        closing->is_retiring = is_retiring = must_retire(closing, size);
        closing->is_overlapped |= closing->arrivals != self.arrivals;
        closing->size_after = self.size = size;
        mt_this_worker.may_retire &= !is_retiring;
        self.size_time = now;
        closing->running_at_once = self.running--;
    }
    bool goes_on = closing->carriers > 1 || closing->holds;
    pthread_mutex_unlock(&self.lock);
    if (goes_on) {
        send_running(closing);
    }
    return is_retiring;
}

MT_WARM static void finish(request *ended)
{
    mt_child_threads_orphan(&ended->account);
    mt_wire_record record = {.ticket = ended->ticket.id,
                             .micros = mt_max(mt_now() - ended->start, 0),
                             .flags = (ended->is_overlapped ? MT_WIRE_OVERLAPPED : 0) |
                                      (ended->is_retiring ? MT_WIRE_RETIRING : 0)};
    memcpy(record.route, ended->route, strlen(ended->route));
    read_figures(ended, &record);
    mt_extras_take(&record);
    mt_link_raise_marks(record.values[MT_PEAK_BYTES], ended->running_at_once);
    mt_rows_end(&ended->account, &ended->ticket.route, &record);

    pthread_mutex_lock(&self.lock);
    ended->next = self.free;
    self.free = ended;
    pthread_mutex_unlock(&self.lock);
}

/* The last thread to leave a closed request ends it, so no account is reused under a thread. */
MT_WARM static void carry(mt_handle handle)
{
    request *left = own_request();
    pthread_mutex_lock(&self.lock);
    request *next = find(handle);
    if (next) {
        next->carriers++;
    }
    bool is_over = left && !--left->carriers && left->is_closed && !left->holds;
    pthread_mutex_unlock(&self.lock);
    if (is_over) {
        finish(left);
    }
    mt_core_bind(next ? &next->account : NULL);
}

MT_WARM mt_handle mt_agent_switch(mt_handle handle)
{
    if (MT_UNLIKELY(mt_is_child_thread())) {
        MT_IN_CORE(mt_child_thread_unbind());
    }
    mt_handle before = mt_agent_current();
    if (handle != before) {
        MT_IN_CORE(carry(handle));
    }
    return before;
}

static void bind_child_thread(mt_handle handle)
{
    pthread_mutex_lock(&self.lock);
    request *parent = find(handle);
    if (parent) {
        mt_child_thread_bind(&parent->account);
    }
    pthread_mutex_unlock(&self.lock);
}

void mt_agent_begin_thread(mt_handle creator)
{
    mt_agent_switch(0);
    MT_IN_CORE(bind_child_thread(creator));
}

MT_WARM bool mt_agent_close(mt_handle handle, int status)
{
    bool is_retiring = false;
    mt_recover_from_jump();
    mt_handle before = mt_agent_switch(handle);
    if (own_request()) {
        mt_agent_stop(status);
        MT_IN_CORE(is_retiring = close_own(own_request()));
    }
    mt_agent_switch(before == handle ? 0 : before);
    return is_retiring;
}
