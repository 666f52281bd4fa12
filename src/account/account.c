#include "account/account.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "account/sampling.h"
#include "account/side_stack.h"
#include "base/clock.h"
#include "base/words.h"

enum {
    LARGEST_PAGE_BYTES = 64 << 10,
    OWN_FRAMES_BYTES = 1 << 10,   /* from a wrapper to its deepest call of mt_enter */
    WRAPPER_STACK_BYTES = 1 << 10 /* whatever needs more runs on a side stack */
};

__thread mt_thread_state mt_thread __attribute__((tls_model("initial-exec")));
MT_LARGE mt_ledger mt_the_ledger;
mt_owner mt_background;
MT_HOT_DATA mt_account_events mt_events;
MT_HOT_DATA static int (*_Atomic is_overflow_fatal)(void);

/* True in a worker, false in its parent and in whatever it forks. It has a page of its
 * own, which the kernel wipes on fork: other libraries' fork handlers free memory before ours. */
static const bool never = false;
MT_HOT_DATA const volatile bool *mt_is_worker = &never;

/* Not from mmap: that would fill the nearest gap, and lengthen the kernel's search for one each
 * time httpd maps a small file. */
MT_LARGE char mt_room_for_a_page[2 * LARGEST_PAGE_BYTES];

static void *whole_page_in(void *variable)
{
    return (void *)MT_ALIGN((uintptr_t)variable, (uintptr_t)getpagesize());
}

void mt_accounts_stop(void)
{
    *(volatile bool *)mt_is_worker = false;
}

static void become_worker(const mt_account_events *events)
{
    mt_events = *events;
    mt_side_stacks_start();
    mt_ledger_init(&mt_the_ledger, MT_LEDGER_INTERVAL, (uint64_t)mt_now());
    bool *page = whole_page_in(mt_room_for_a_page);
    *page = true;
    mt_is_worker = page;
}

bool mt_accounts_start(const mt_account_events *events)
{
    /* Where the kernel gives huge pages unasked, the first entry could cost the child 2 MB. */
    madvise(whole_page_in(&mt_the_ledger), sizeof mt_the_ledger / 2, MADV_NOHUGEPAGE);
    become_worker(events);
    if (madvise((void *)mt_is_worker, sizeof *mt_is_worker, MADV_WIPEONFORK) == 0) {
        return true;
    }
    pthread_atfork(NULL, NULL, mt_accounts_stop);
    return false;
}

void mt_wipe(void *variable, size_t size)
{
    char *start = variable, *first = whole_page_in(start), *end = start + size;
    char *last = end - (uintptr_t)end % (uintptr_t)getpagesize();
    if (first < last && madvise(first, (size_t)(last - first), MADV_DONTNEED) == 0) {
        memset(start, 0, (size_t)(first - start));
        start = last;
    }
    memset(start, 0, (size_t)(end - start));
}

void mt_accounts_restart(const mt_account_events *events)
{
    mt_thread = (mt_thread_state){0};
    mt_background = (mt_owner){0};
    mt_wipe(&mt_the_ledger, sizeof mt_the_ledger);
    become_worker(events);
}

MT_HOT bool mt_is_forked(void)
{
    return !*mt_is_worker && mt_is_worker != &never;
}

void mt_skip_stack_probes_while(int (*is_fatal)(void))
{
    MT_STORE(is_overflow_fatal, is_fatal);
}

MT_HOT MT_APART static void touch_stack(void)
{
    volatile char room[WRAPPER_STACK_BYTES];
    room[0] = 0;
    (void)room[0];
}

MT_WARM MT_APART static void touch_stack_deeply(void)
{
    volatile char frames[OWN_FRAMES_BYTES];
    frames[0] = 0;
    touch_stack();
    (void)frames[0];
}

static inline bool may_probe(void)
{
    int (*is_fatal)(void) = MT_LOAD(is_overflow_fatal);
    return !is_fatal || !is_fatal();
}

MT_HOT MT_APART void mt_probe_stack(void)
{
    if (may_probe()) {
        touch_stack();
    }
}

MT_WARM void mt_probe_stack_deeply(void)
{
    if (may_probe()) {
        touch_stack_deeply();
    }
}

MT_HOT void mt_recover_from_jump(void)
{
    if (MT_UNLIKELY(mt_thread.is_inside && *mt_is_worker)) {
        /* glibc notes the holder of any kind of mutex. */
        if (mt_the_ledger.lock.__data.__owner == syscall(SYS_gettid)) {
            pthread_mutex_unlock(&mt_the_ledger.lock);
        }
        mt_leave();
    }
}

MT_WARM bool mt_enter_ledger(void)
{
    return mt_enter() && pthread_mutex_lock(&mt_the_ledger.lock) == 0;
}

MT_WARM void mt_leave_ledger(void)
{
    pthread_mutex_unlock(&mt_the_ledger.lock);
    mt_leave();
}

MT_WARM void mt_restart_countdown(int64_t interval)
{
    if (!mt_thread.interval) {
        mt_thread.random = (uintptr_t)&mt_thread ^ (uint64_t)mt_now() << 20;
    }
    mt_thread.interval = interval;
    mt_thread.countdown = mt_sampling_gap(&mt_thread.random, interval);
}

static void call_grew(void *account)
{
    mt_events.grew(account);
}

void mt_account_alarm(mt_account *account)
{
    int64_t bytes = mt_meter_running_bytes(&account->meter);
    account->meter.alarm_bytes = bytes + mt_max(MT_ALARM_STEP_BYTES, bytes / 16);
    if (mt_enter()) {
        int saved = errno;
        mt_on_side_stack(call_grew, account);
        errno = saved;
        mt_leave();
    }
}

MT_HOT void mt_account_open(mt_account *account)
{
    static mt_word threads;
    if (MT_UNLIKELY(!mt_thread.number)) {
        mt_thread.number = (uint16_t)(MT_ADD(threads, 1) + 1);
    }
    account->thread = mt_thread.number;
    mt_zero(&account->meter, sizeof account->meter);
    account->meter.alarm_bytes = MT_ALARM_STEP_BYTES;
}

void mt_count_grow(void)
{
    if (mt_thread.account) {
        mt_thread.account->meter.grows++;
    }
}

void mt_count_release(void)
{
    if (mt_thread.account) {
        mt_thread.account->meter.releases++;
    }
}
