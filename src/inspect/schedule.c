#include "inspect/schedule.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/process.h"
#include "inspect/copy.h"
#include "inspect/leftovers.h"

enum {
    /* In requests. */
    FIRST_INTERVAL = 32,
    INTERVAL_AFTER_RISE = 128, /* at most, once a holder has begun to rise */
    LONGEST_WINDOW = 256,
    REQUESTS_PER_CHECK = 16,
    BACK_OFF_FACTOR = 4,

    /* A worker that has grown by less than LEAST_GROWTH_BYTES is not inspected. One is inspected
     * before its interval ends if it has grown by FAST_GROWTH_BYTES and an eighth of its size, or
     * is newly suspected. */
    LEAST_GROWTH_BYTES = 1 << 20,
    FAST_GROWTH_BYTES = 8 << 20,
    FAST_GROWTH_PART = 8,

    /* The first five inspections are enough for a verdict. Later ones are limited to a percentage
     * of the worker's CPU time, which is higher while a holder has no verdict yet. The limit does
     * not apply once the worker is a third larger than at any earlier inspection, which can happen
     * only O(log size) times. */
    FREE_INSPECTIONS = 5,
    FREE_GROWTH_PART = 3,
    USUAL_PERCENT = 1,
    URGENT_PERCENT = 4,
    /* One on demand waits until this many times the last one's CPU time have passed. */
    COOLDOWN_FACTOR = 4,
    /* A hook on new objects adds about this part to a request's CPU time. */
    HOOK_PART = 5,

    /* The delay before asking for the turn again. It doubles, since most workers never get one. */
    FIRST_RETRY_MICROS = 10000,
    LONGEST_RETRY_MICROS = 4000000
};

/* While the phase is COPYING, `self` belongs to the thread that waits for the copy. Otherwise it
 * belongs to the thread that has set BUSY, which holds an interpreter's lock. */
typedef enum { IDLE, ASKING, COPYING, ANSWERED, BUSY } phase;

static struct {
    const mt_object_model *_Atomic model; /* NULL until a request has run in an interpreter */
    _Atomic phase phase;
    phase before_pause;
    mt_word requests, next_check;
    _Atomic bool is_suspected, needs_samples;

    int64_t inspections, cpu_micros; /* of all so far */
    int64_t last_cpu_micros;         /* of the last copy */
    int64_t worker_micros;           /* the worker's CPU time at the last one */
    int64_t interval, most_anon_bytes;
    int64_t last_requests, last_anon_bytes; /* at the last one, or at the first request */
    int64_t cooldown_end;                   /* monotonic, as are the other times */
    bool is_urgent, is_gaining, has_growing_holder, wants_window, awaits_storage;
    int64_t window_end; /* in requests; 0 unless one is open */

    int64_t token, ask_at, retry_micros;
    int watch_count;
} self;

MT_LARGE struct {
    mt_heap_history history;
    mt_watch watches[MT_MOST_WATCHES];
    mt_inspection_part part;
} mt_inspected;

static int64_t now_micros(void)
{
    return mt_clock_micros(CLOCK_MONOTONIC);
}

static void send_part(mt_part_kind kind, const void *body, size_t size)
{
    mt_inspection_part *part = &mt_inspected.part;
    part->kind = kind;
    part->pid = getpid();
    if (kind == MT_ROUTES_PART) {
        memset(part->routes, 0, sizeof part->routes);
    }
    memcpy(&part->turn, body, size);
    mt_events.inspected(part);
}

static void send_answer(const mt_answer *answer)
{
    for (int i = 0; i < answer->holder_count; i++) {
        send_part(MT_HOLDER_PART, &answer->holders[i], sizeof *answer->holders);
        for (int line = 0; line < answer->line_count; line++) {
            if (answer->lines[line].holder == answer->holders[i].id) {
                send_part(MT_LINE_PART, &answer->lines[line], sizeof *answer->lines);
            }
        }
    }
    for (int i = 0; i < answer->route_count; i += MT_ROUTES_PER_PART) {
        size_t count = (size_t)mt_min(answer->route_count - i, MT_ROUTES_PER_PART);
        send_part(MT_ROUTES_PART, &answer->routes[i], count * sizeof *answer->routes);
    }
}

static void note_outcome(const mt_heap_note *heap)
{
    send_part(MT_HEAP_PART, heap, sizeof *heap);
    self.cpu_micros += heap->cpu_micros;
    self.last_cpu_micros = heap->cpu_micros;
    self.cooldown_end = now_micros() + COOLDOWN_FACTOR * heap->cpu_micros;
    if (heap->outcome != MT_INSPECTED) {
        self.interval = mt_min(self.interval * BACK_OFF_FACTOR, INT32_MAX);
        self.last_anon_bytes = MT_ABSENT;
        self.is_urgent = self.wants_window = self.awaits_storage = false;
        MT_STORE(self.needs_samples, true);
    }
}

static void remember(const mt_answer *answer)
{
    const mt_heap_history *history = &answer->history;
    mt_wipe(&mt_inspected.history, sizeof mt_inspected.history);
    memcpy(
        &mt_inspected.history, history,
        (size_t)((const char *)&history->holders[history->holder_count] - (const char *)history));
    for (int i = 0; i < MT_ROUTE_PLACES; i++) {
        if (history->routes[i].route) {
            mt_inspected.history.routes[i] = history->routes[i];
        }
    }
    self.watch_count = answer->watch_count;
    memcpy(mt_inspected.watches, answer->watches, (size_t)self.watch_count * sizeof(mt_watch));

    if (answer->has_rising_holder && !self.is_gaining) {
        self.interval = mt_min(self.interval, INTERVAL_AFTER_RISE);
    }
    self.is_gaining = answer->holder_count && answer->holders->trend >= MT_HOLDER_RISING;
    self.has_growing_holder = self.is_gaining && answer->holders->trend == MT_HOLDER_GROWING;
    self.is_urgent = answer->has_rising_holder || answer->lacks_samples;
    self.wants_window = answer->lacks_samples;
    self.awaits_storage = answer->awaits_storage;
    MT_STORE(self.needs_samples, self.is_urgent || self.has_growing_holder);
}

static void take_answer(const mt_answer *answer)
{
    if (mt_enter()) {
        if (answer->heap.outcome == MT_INSPECTED) {
            send_answer(answer);
            remember(answer);
        }
        note_outcome(&answer->heap);
        mt_leave();
    }
    atomic_store(&self.phase, ANSWERED);
}

/* The model's functions may allocate and collect, and the ledger must see that. */

static bool prepare(void)
{
    mt_leave();
    bool is_ready = !self.model->prepare || self.model->prepare();
    return mt_enter() && is_ready;
}

static void observe(bool is_on)
{
    if (self.model->observe) {
        mt_leave();
        self.model->observe(is_on);
        mt_enter();
    }
}

static void set_window(int64_t requests)
{
    if (requests) {
        mt_observation_open(requests, MT_LOAD(self.requests) + requests - self.last_requests);
    }
    else {
        mt_observation_close();
    }
    if (!requests != !self.window_end) {
        observe(requests != 0);
    }
    self.window_end = requests ? MT_LOAD(self.requests) + requests : 0;
}

static phase inspect(int64_t token)
{
    if (!prepare()) {
        return self.token ? ASKING : IDLE;
    }
    mt_question question = {.model = self.model,
                            .earlier = &mt_inspected.history,
                            .requests = MT_LOAD(self.requests),
                            .anon_bytes = mt_process_own_size().anon_bytes};
    mt_room room = mt_own_room();
    question.machine_bytes = room.limit_bytes == MT_ABSENT ? INT64_MAX : room.limit_bytes;
    send_part(MT_BEGIN_PART, &(mt_turn_note){token, question.anon_bytes}, sizeof(mt_turn_note));

    /* One that comes early, on demand or for fast growth, leaves the interval as it is. */
    bool is_on_time = question.requests - self.last_requests >= self.interval;
    self.interval = mt_min(self.interval * (is_on_time ? 2 : 1), INT32_MAX);
    self.inspections++;
    self.token = self.watch_count = 0;
    self.last_requests = question.requests;
    self.worker_micros = mt_clock_micros(CLOCK_PROCESS_CPUTIME_ID);
    self.last_anon_bytes = question.anon_bytes;
    self.most_anon_bytes = mt_max(self.most_anon_bytes, question.anon_bytes);
    MT_STORE(self.is_suspected, false);

    mt_heap_note failure = {.outcome = MT_NO_ROOM_FOR_COPY, .anon_bytes = question.anon_bytes};
    bool has_window = self.window_end != 0;
    self.window_end = 0;
    atomic_store(&self.phase, COPYING);
    bool has_copy =
        mt_copy_fits(question.anon_bytes) && mt_copy_start(&question, take_answer, &failure);
    mt_observation_end_round();
    if (has_window) {
        observe(false);
    }
    if (!has_copy) {
        note_outcome(&failure);
    }
    return has_copy ? COPYING : IDLE;
}

static bool is_affordable(int64_t anon_bytes)
{
    int64_t percent = self.is_urgent ? URGENT_PERCENT : USUAL_PERCENT;
    return self.inspections < FREE_INSPECTIONS ||
           anon_bytes - self.most_anon_bytes >= self.most_anon_bytes / FREE_GROWTH_PART ||
           100 * self.cpu_micros <= percent * mt_clock_micros(CLOCK_PROCESS_CPUTIME_ID);
}

/* Whether an inspection should follow after that many more requests. */
static bool is_due(int64_t more_requests)
{
    int64_t anon_bytes = mt_process_own_size().anon_bytes;
    int64_t since = MT_LOAD(self.requests) + more_requests - self.last_requests;
    /* Only an inspection can withdraw "growing", as when a cache has filled, so the CPU limit does
     * not delay it. The intervals double, so there are only O(log requests) of these. */
    if (self.has_growing_holder && since >= self.interval) {
        return true;
    }
    int64_t growth = mt_subtract(anon_bytes, self.last_anon_bytes);
    bool has_reason = growth >= LEAST_GROWTH_BYTES || growth == MT_ABSENT || self.is_gaining ||
                      MT_LOAD(self.is_suspected) ||
                      (self.inspections && mt_inspected.history.count < MT_CLEARING_INSPECTIONS);
    int64_t fast_bytes = MT_LOAD(self.is_suspected) && !self.is_gaining
                             ? LEAST_GROWTH_BYTES
                             : mt_max(FAST_GROWTH_BYTES, anon_bytes / FAST_GROWTH_PART);
    bool is_fast =
        growth >= fast_bytes && since >= mt_max(FIRST_INTERVAL, self.interval / FAST_GROWTH_PART);
    return ((has_reason && since >= self.interval) || is_fast) && is_affordable(anon_bytes);
}

static phase ask(void)
{
    int64_t now = now_micros();
    if (!self.token) {
        self.token = now;
        (void)!getrandom(&self.token, sizeof self.token, GRND_NONBLOCK);
        self.token = (self.token & INT64_MAX) | (MT_WHOEVER_SERVES + 1);
        self.retry_micros = FIRST_RETRY_MICROS;
        self.ask_at = now;
    }
    if (now >= self.ask_at) {
        self.ask_at = now + self.retry_micros;
        self.retry_micros = mt_min(2 * self.retry_micros, LONGEST_RETRY_MICROS);
        send_part(MT_REQUEST_PART, &(mt_turn_note){self.token, mt_process_own_size().anon_bytes},
                  sizeof(mt_turn_note));
    }
    /* Another worker has become the one that is inspected, or the turn is slow to come. */
    if (self.window_end && self.retry_micros == LONGEST_RETRY_MICROS) {
        set_window(0);
    }
    return ASKING;
}

/* In requests. Warm-up makes holders rise too, so until one is known to grow, a model's hook may
 * cost only as much as a copy. A shorter window takes as many samples, but may miss a rare route.
 */
static int64_t window_length(void)
{
    int64_t longest = mt_min(self.interval, LONGEST_WINDOW);
    if (!self.model->observe || self.has_growing_holder) {
        return longest;
    }
    int64_t requests = MT_LOAD(self.requests) - self.last_requests;
    int64_t micros = mt_clock_micros(CLOCK_PROCESS_CPUTIME_ID) - self.worker_micros;
    int64_t affordable = HOOK_PART * self.last_cpu_micros * requests / mt_max(micros, 1);
    return mt_min(longest, mt_max(affordable, FIRST_INTERVAL));
}

static phase check_schedule(void)
{
    int64_t requests = MT_LOAD(self.requests);
    MT_STORE(self.next_check, requests + REQUESTS_PER_CHECK);
    if (self.window_end) {
        return requests >= self.window_end ? ask() : IDLE;
    }
    int64_t window = self.wants_window ? window_length() : 0;
    if (!is_due(window)) {
        return IDLE;
    }
    set_window(window);
    return window ? IDLE : ask();
}

static phase advance(phase before, int64_t order)
{
    if (before == ANSWERED) {
        mt_observation_watch(mt_inspected.watches, self.watch_count, self.awaits_storage);
    }
    bool is_ordered = order == MT_WHOEVER_SERVES ? now_micros() >= self.cooldown_end
                                                 : order && order == self.token;
    return is_ordered ? inspect(order) : before == ASKING ? ask() : check_schedule();
}

MT_WARM void mt_inspect_if_due(const mt_object_model *model)
{
    mt_account *request = mt_thread.account;
    if (!request || !request->orders.greedy_bytes || !mt_events.inspected) {
        return;
    }
    const mt_object_model *first = NULL;
    if (MT_UNLIKELY(!MT_LOAD(self.model)) &&
        atomic_compare_exchange_strong(&self.model, &first, model)) {
        self.last_anon_bytes = mt_process_own_size().anon_bytes;
        self.interval = FIRST_INTERVAL;
        MT_STORE(self.next_check, FIRST_INTERVAL);
    }
    if (MT_LOAD(self.model) != model) {
        return;
    }
    request->meter.is_inspectable = true;
    int64_t order = request->orders.inspection;
    phase before = MT_LOAD(self.phase);
    if ((before == IDLE && !order && MT_LOAD(self.requests) < MT_LOAD(self.next_check)) ||
        before == COPYING || before == BUSY || !mt_enter()) {
        return;
    }
    if (atomic_compare_exchange_strong(&self.phase, &before, BUSY)) {
        int saved = errno;
        request->orders.inspection = 0;
        phase next = advance(before, order);
        if (next != COPYING) {
            atomic_store(&self.phase, next);
        }
        errno = saved;
    }
    mt_leave();
}

MT_HOT void mt_inspections_count(uint64_t route, const mt_account *request)
{
    if (MT_LOAD(self.model)) {
        mt_observation_count(route, &request->owner);
        if (MT_UNLIKELY(request->orders.profile.interval)) {
            mt_leftovers_mark(route, request);
        }
        if (request->meter.is_inspectable) {
            MT_ADD(self.requests, 1);
            if (request->orders.is_suspected) {
                MT_STORE(self.is_suspected, true);
            }
        }
    }
}

MT_WARM bool mt_inspections_need_samples(void)
{
    return MT_LOAD(self.needs_samples);
}

bool mt_inspections_pause(void)
{
    phase before = MT_LOAD(self.phase);
    if (before == COPYING || before == BUSY ||
        !atomic_compare_exchange_strong(&self.phase, &before, BUSY)) {
        return false;
    }
    self.before_pause = before;
    return true;
}

void mt_inspections_resume(void)
{
    atomic_store(&self.phase, self.before_pause);
}

void mt_inspections_restart(void)
{
    if (self.window_end && self.model->observe) {
        self.model->observe(false);
    }
    memset(&self, 0, sizeof self);
    mt_wipe(&mt_inspected, sizeof mt_inspected);
    mt_observation_restart();
    mt_leftovers_restart();
}
