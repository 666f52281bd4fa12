#include "account/account.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "account/sampling.h"
#include "base/clock.h"

/* A running request publishes its size at every such step, or sixteenth if that is more. Each
 * costs a reading of the process's size: about a hundredth of what touching the step costs. */
static const int64_t ALARM_STEP_BYTES = MT_MIB;

enum { LARGEST_PAGE_BYTES = 64 << 10 };

__thread mt_thread_state mt_thread;
MT_LARGE mt_ledger mt_the_ledger;
mt_owner mt_background;
mt_account_events mt_events;

/* True in a child of httpd, false in its parent and in whatever it forks. It has a page of its
 * own, which the kernel wipes on fork: other libraries' fork handlers free memory before ours. */
static const bool never = false;
static const volatile bool *is_child = &never;

/* Not from mmap: that would fill the nearest gap, and lengthen the kernel's search for one each
 * time httpd maps a small file. */
MT_LARGE char mt_room_for_a_page[2 * LARGEST_PAGE_BYTES];

static void *whole_page_in(void *variable)
{
    return (void *)MT_ALIGN((uintptr_t)variable, (uintptr_t)getpagesize());
}

static void after_fork(void)
{
    *(volatile bool *)is_child = false;
}

bool mt_accounts_start(const mt_account_events *events)
{
    mt_events = *events;
    /* Where the kernel gives huge pages unasked, the first entry could cost the child 2 MB. */
    madvise(whole_page_in(&mt_the_ledger), sizeof mt_the_ledger / 2, MADV_NOHUGEPAGE);
    mt_ledger_init(&mt_the_ledger, MT_LEDGER_INTERVAL, (uint64_t)mt_now());
    bool *page = whole_page_in(mt_room_for_a_page);
    *page = true;
    is_child = page;
    pthread_atfork(NULL, NULL, after_fork);
    return madvise(page, sizeof *page, MADV_WIPEONFORK) == 0;
}

MT_HOT bool mt_enter(void)
{
    if (mt_thread.is_inside || !*is_child) {
        return false;
    }
    mt_thread.is_inside = true;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

MT_HOT void mt_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    mt_thread.is_inside = false;
}

bool mt_enter_ledger(void)
{
    return mt_enter() && pthread_mutex_lock(&mt_the_ledger.lock) == 0;
}

void mt_leave_ledger(void)
{
    pthread_mutex_unlock(&mt_the_ledger.lock);
    mt_leave();
}

void mt_restart_countdown(int64_t interval)
{
    if (!mt_thread.interval) {
        mt_thread.random = (uintptr_t)&mt_thread ^ (uint64_t)mt_now() << 20;
    }
    mt_thread.interval = interval;
    mt_thread.countdown = mt_sampling_gap(&mt_thread.random, interval);
}

void mt_account_alarm(mt_account *account)
{
    int64_t bytes = mt_meter_running_bytes(&account->meter);
    account->meter.alarm_bytes = bytes + mt_max(ALARM_STEP_BYTES, bytes / 16);
    if (mt_enter()) {
        int saved = errno;
        mt_events.grew(account);
        errno = saved;
        mt_leave();
    }
}

MT_HOT void mt_account_open(mt_account *account)
{
    account->meter = (mt_meter){.alarm_bytes = ALARM_STEP_BYTES};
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
