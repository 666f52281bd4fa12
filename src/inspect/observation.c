#include "inspect/observation.h"

#include <errno.h>
#include <sys/mman.h>

#include "account/sampling.h"
#include "account/side_stack.h"
#include "probe/heap.h"
#include "probe/scripts.h"
#include "probe/stack.h"

enum {
    WINDOW_SAMPLES = 2048, /* each may take a stack, in up to 0.1 ms */
    SAMPLES_PER_DOUBLING = 64,
    FINEST_INTERVAL = 1 << 10,
    /* Those of samples that are still alive. The last are kept for stores. */
    SAMPLE_STACKS = 384,
    STACKS_BEFORE_WINDOW = SAMPLE_STACKS / 4,
    STACKS = SAMPLE_STACKS + 128
};

MT_LARGE mt_observed mt_observations;

static mt_owner watched_blocks;

MT_LARGE struct {
    int64_t requests, planned_requests, round_requests;
    int64_t samples, next_check; /* the latter in samples */
    int64_t storage_blocks;      /* noted by mt_observe_storage */
    int64_t interval;            /* outlasts the window, as a first guess for the next */
    int64_t object_countdown;    /* under the interpreter's lock */
    uint64_t random;
    mt_stack *stacks;       /* STACKS of them, or NULL; a note's stack is 1 + a place */
    uint16_t users[STACKS]; /* the place in the ledger of the sample that each was taken for */
} mt_window;

static bool is_open(void)
{
    return MT_LOAD(mt_the_ledger.observed_interval) != 0;
}

static void set_interval(int64_t interval)
{
    mt_window.interval = mt_max(interval, FINEST_INTERVAL);
    MT_STORE(mt_the_ledger.observed_interval, mt_window.interval);
    mt_observations.object_bytes =
        mt_window.interval * mt_window.round_requests / mt_window.planned_requests;
}

/* The window's samples are spread evenly over its requests. */
static int64_t allowed_samples(void)
{
    return WINDOW_SAMPLES * mt_min(mt_window.requests + 1, mt_window.planned_requests) /
           mt_window.planned_requests;
}

static void count_sample(void)
{
    if (++mt_window.samples >= mt_window.next_check && mt_window.samples > allowed_samples() &&
        mt_window.interval < INT32_MAX) {
        mt_window.next_check = mt_window.samples + SAMPLES_PER_DOUBLING;
        set_interval(2 * mt_window.interval);
    }
}

const mt_stack *mt_noted_stack(mt_entry_note note)
{
    return note.stack && mt_window.stacks ? &mt_window.stacks[note.stack - 1] : NULL;
}

static void take_stack(void *stack)
{
    mt_stack_take(stack);
}

/* With the ledger's lock, which stays held: a stack takes no lock and allocates nothing. */
static void add_stack(mt_ledger_entry *entry, int places)
{
    if (!mt_window.stacks) {
        void *mapping = mmap(NULL, STACKS * sizeof(mt_stack), PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mt_window.stacks = mapping == MAP_FAILED ? NULL : mapping;
    }
    for (int i = 0; mt_window.stacks && i < places; i++) {
        if (mt_the_ledger.entries[mt_window.users[i]].note.stack != i + 1) {
            if (mt_on_side_stack(take_stack, &mt_window.stacks[i])) {
                mt_window.users[i] = (uint16_t)(entry - mt_the_ledger.entries);
                entry->note.stack = (uint16_t)(i + 1);
            }
            return;
        }
    }
}

/* Adds an entry without weight to this thread's request, or to the background. */
static mt_ledger_entry *add_marker(uintptr_t address, mt_sample_role role)
{
    mt_ledger_add(&mt_the_ledger, mt_current_owner(), MT_KEPT_HEAP, address, 0);
    mt_ledger_entry *entry = mt_ledger_find(&mt_the_ledger, address, mt_current_owner());
    entry->note.role = (uint8_t)role;
    return entry;
}

/* Runs `work` with the ledger entered, and leaves errno as it was. */
#define IN_LEDGER(work)          \
    do {                         \
        if (mt_enter_ledger()) { \
            int saved = errno;   \
            work;                \
            errno = saved;       \
            mt_leave_ledger();   \
        }                        \
    } while (0)

static void note_block(uintptr_t block, int64_t size, int64_t weight)
{
    mt_ledger_entry *entry = mt_ledger_find(&mt_the_ledger, block, mt_current_owner());
    if (entry && is_open() &&
        mt_sampling_thin(&mt_window.random, size, weight, mt_window.interval)) {
        count_sample();
        add_stack(entry, SAMPLE_STACKS);
    }
}

static void block_sampled(const void *block, int64_t size, int64_t weight)
{
    IN_LEDGER(note_block((uintptr_t)block, size, weight));
}

static void note_store(uintptr_t block)
{
    for (int i = 0; i < mt_observations.watch_count; i++) {
        if (mt_observations.watches[i].block == block) {
            add_stack(add_marker((uintptr_t)&mt_observations.watches[i], MT_STORE_SAMPLE), STACKS);
            return;
        }
    }
}

static void block_replaced(const void *block)
{
    IN_LEDGER(note_store((uintptr_t)block));
}

/* With a weight of 1 byte: the block is no random sample, and must not count as one. */
static void note_storage(uintptr_t block)
{
    if (mt_wants_storage() &&
        mt_window.storage_blocks < (is_open() ? allowed_samples() : WINDOW_SAMPLES)) {
        mt_window.storage_blocks++;
        mt_ledger_add(&mt_the_ledger, mt_current_owner(), MT_KEPT_HEAP, block, 1);
        mt_ledger_entry *entry = mt_ledger_find(&mt_the_ledger, block, mt_current_owner());
        if (!entry->note.stack) {
            add_stack(entry, is_open() ? SAMPLE_STACKS : STACKS_BEFORE_WINDOW);
        }
    }
}

void mt_observe_storage(const void *block)
{
    IN_LEDGER(note_storage((uintptr_t)block));
}

static void note_object(uintptr_t object)
{
    if (is_open()) {
        count_sample();
        add_stack(add_marker(object, MT_OBJECT_SAMPLE), SAMPLE_STACKS);
    }
}

void mt_observe_object(uintptr_t object, int64_t bytes)
{
    /* The slot's previous object may have been a sample. */
    if (MT_UNLIKELY(mt_ledger_may_hold(&mt_the_ledger, object))) {
        mt_heap_forget((void *)object);
    }
    if (MT_UNLIKELY((mt_window.object_countdown -= bytes) < 0)) {
        mt_window.object_countdown = mt_sampling_gap(&mt_thread.random, mt_window.interval);
        IN_LEDGER(note_object(object));
    }
}

/* Gives the place to another route: when a row is reused, or two rows map to the same place. */
static void reassign_place(uint16_t place, uint64_t route)
{
    mt_counted_route *counted = &mt_observations.routes[place];
    for (int i = 1; counted->has_samples && i <= mt_the_ledger.used; i++) {
        mt_entry_note *note = &mt_the_ledger.entries[i].note;
        note->route = note->route == place ? 0 : note->route;
    }
    counted->has_samples = false;
    MT_STORE(counted->requests, 0);
    MT_STORE(counted->route, route);
}

MT_WARM void mt_observation_count(uint64_t route, const mt_owner *request)
{
    uint16_t place = route ? 1 + (uint32_t)route % (MT_ROUTE_PLACES - 1) : 0;
    mt_counted_route *counted = &mt_observations.routes[place];
    if (MT_LOAD(counted->route) == route && !request->first && !is_open()) {
        MT_ADD(counted->requests, 1);
        return;
    }
    pthread_mutex_lock(&mt_the_ledger.lock);
    if (MT_LOAD(counted->route) != route) {
        reassign_place(place, route);
    }
    MT_ADD(counted->requests, 1);
    for (int i = request->first; i; i = mt_the_ledger.entries[i].next) {
        mt_the_ledger.entries[i].note.route = place;
        mt_the_ledger.entries[i].note.round = mt_observations.round;
        counted->has_samples = true;
    }
    if (is_open()) {
        mt_window.requests++;
        if (mt_window.samples + SAMPLES_PER_DOUBLING < allowed_samples() * 3 / 4) {
            set_interval(mt_window.interval - mt_window.interval / 4);
        }
    }
    pthread_mutex_unlock(&mt_the_ledger.lock);
}

static const mt_heap_observer OBSERVER = {block_sampled, &watched_blocks, block_replaced};

void mt_observation_open(int64_t requests, int64_t round_requests)
{
    pthread_mutex_lock(&mt_the_ledger.lock);
    mt_the_observer = &OBSERVER;
    mt_window.requests = mt_window.samples = mt_window.next_check = mt_window.storage_blocks = 0;
    mt_window.planned_requests = requests;
    mt_window.round_requests = round_requests;
    set_interval(mt_window.interval);
    pthread_mutex_unlock(&mt_the_ledger.lock);
}

static void remove_markers(mt_sample_role role)
{
    for (int i = 1; i <= mt_the_ledger.used; i++) {
        if (mt_the_ledger.entries[i].note.role == role) {
            mt_ledger_remove(&mt_the_ledger, MT_LOAD(mt_the_ledger.entries[i].address), NULL);
        }
    }
}

static void set_role(uintptr_t address, mt_sample_role role)
{
    for (int i = 0; (i = mt_ledger_next_at(&mt_the_ledger, address, i));) {
        mt_the_ledger.entries[i].note.role = (uint8_t)role;
    }
}

void mt_observation_note_role(uintptr_t address, mt_sample_role role)
{
    IN_LEDGER(set_role(address, role));
}

void mt_observation_forget(mt_sample_role role)
{
    IN_LEDGER(remove_markers(role));
}

void mt_observation_close(void)
{
    pthread_mutex_lock(&mt_the_ledger.lock);
    MT_STORE(mt_the_ledger.observed_interval, 0);
    remove_markers(MT_OBJECT_SAMPLE);
    pthread_mutex_unlock(&mt_the_ledger.lock);
}

void mt_observation_end_round(void)
{
    mt_observation_close();
    pthread_mutex_lock(&mt_the_ledger.lock);
    remove_markers(MT_STORE_SAMPLE);
    mt_ledger_forget_blocks(&mt_the_ledger, &watched_blocks);
    mt_observations.watch_count = 0;
    MT_STORE(mt_observations.awaits_storage, false);
    mt_observations.round++;
    for (int i = 0; i < STACKS; i++) {
        mt_the_ledger.entries[mt_window.users[i]].note.stack = 0;
    }
    if (mt_window.stacks) {
        munmap(mt_window.stacks, STACKS * sizeof(mt_stack));
        mt_window.stacks = NULL;
    }
    pthread_mutex_unlock(&mt_the_ledger.lock);
}

/* The holder may have grown since the copy was made. If it has been freed, this gives some other
 * address, for a holder whose lines nobody will ask for. */
__attribute__((no_sanitize_address)) static uintptr_t current_block(const mt_watch *watch)
{
    return mt_is_readable((uintptr_t)watch->pointer) ? *watch->pointer : 0;
}

void mt_observation_watch(const mt_watch *watches, int count, bool awaits_storage)
{
    pthread_mutex_lock(&mt_the_ledger.lock);
    mt_the_observer = &OBSERVER;
    mt_window.storage_blocks = 0;
    MT_STORE(mt_observations.awaits_storage, awaits_storage);
    for (const mt_watch *watch = watches; watch < watches + count; watch++) {
        uintptr_t block = current_block(watch);
        if (block) {
            mt_watch *own = &mt_observations.watches[mt_observations.watch_count++];
            *own = *watch;
            own->block = block;
            mt_ledger_add(&mt_the_ledger, &watched_blocks, MT_KEPT_HEAP, own->block, 1);
        }
    }
    pthread_mutex_unlock(&mt_the_ledger.lock);
}

void mt_observation_restart(void)
{
    mt_wipe(&mt_observations, sizeof mt_observations);
    mt_wipe(&mt_window, sizeof mt_window);
    watched_blocks = (mt_owner){0};
}
