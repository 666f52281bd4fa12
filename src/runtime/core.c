#include "runtime/core.h"

#include <stdio.h>

#include "account/apply_policy.h"
#include "inspect/copy.h"
#include "inspect/schedule.h"
#include "probe/allocators.h"
#include "probe/cpu.h"
#include "probe/heap.h"
#include "probe/heap_test.h"
#include "probe/mappings.h"
#include "probe/objects.h"
#include "probe/programs.h"
#include "probe/rebind.h"
#include "probe/shell.h"
#include "probe/stack.h"
#include "probe/threads.h"
#include "runtime/loading.h"
#include "runtime/runtimes.h"

static mt_core_state started;
static void (*tell_growth)(mt_account *account);

static void grew(mt_account *account)
{
    mt_loading_note_growth(account);
    mt_policy_on_alarm(account);
    tell_growth(account);
}

/* The caller's events, with the core's own interest in them. */
static const mt_account_events *events_for(const mt_core_options *options)
{
    static mt_account_events events;
    events = options->events;
    tell_growth = events.grew;
    events.grew = grew;
    return &events;
}

/* Returns NULL, or why calls cannot be watched. */
static const char *intercept_calls(mt_core_state *state, mt_word *block_bytes)
{
    static char reason[128];
    if (!MT_CAN_REBIND) {
        return "functions can be rebound only on x86-64 and aarch64";
    }
    const char *unmeasurable = mt_runtimes_obstacle();
    if (unmeasurable) {
        state->has_unknown_interpreter = true;
        return unmeasurable;
    }
    const char *function = mt_heap_bind();
    function = function ? function : mt_allocators_bind();
    function = function ? function : mt_mappings_bind(block_bytes);
    function = function ? function : mt_threads_bind();
    function = function ? function : mt_programs_bind();
    function = function ? function : mt_shell_bind();
    if (function) {
        (void)snprintf(reason, sizeof reason, "%s cannot be wrapped in this program", function);
        return reason;
    }
    mt_copies_start();
    mt_runtimes_bind();
    const char *obstacle = mt_rebind_apply();
    obstacle = obstacle ? obstacle : mt_heap_test();
    if (obstacle) {
        mt_rebind_undo();
        return obstacle;
    }
    state->has_php = mt_runtime_is_loaded(&mt_php);
    state->notice = mt_runtimes_start();
    mt_loading_start();
    return NULL;
}

mt_core_state mt_core_start(const mt_core_options *options)
{
    mt_core_state state = {.obstacle = options->obstacle};
    mt_stacks_start();
    mt_captures_start(&(mt_capture_hooks){mt_stack_take, mt_runtimes_follow,
                                          mt_runtimes_cached_bytes, mt_cpu_begin, mt_cpu_end});
    if (!mt_accounts_start(events_for(options)) && !state.obstacle) {
        state.obstacle = "the kernel lacks MADV_WIPEONFORK (Linux 4.14)";
    }
    if (!state.obstacle) {
        state.obstacle = intercept_calls(&state, options->pool_block_bytes);
    }
    return started = state;
}

mt_core_state mt_core_restart(const mt_core_options *options)
{
    if (!mt_is_forked()) {
        return mt_core_start(options);
    }
    mt_policy_restart();
    mt_cpu_restart();
    mt_inspections_restart();
    mt_accounts_restart(options ? events_for(options) : &mt_events);
    return started;
}

MT_HOT void mt_core_open(mt_account *account)
{
    mt_account_open(account);
    mt_core_bind(account);
}

static MT_APART void end_following(mt_account *account, const mt_request_end *ending)
{
    const mt_meter *meter = &account->meter;
    bool has_route = ending && ending->row.row != MT_OTHER_ROW;
    mt_outcome outcome = {.route = has_route ? mt_row_number(ending->row) : 0,
                          .peak_bytes =
                              mt_max(mt_meter_own_peak(meter), meter->programs.peak_bytes),
                          .is_dropped = !ending};
    mt_policy_finish(account, &outcome);
}

MT_HOT void mt_core_end(mt_account *account, const mt_request_end *ending)
{
    if (MT_LIKELY(ending)) {
        bool has_route = ending->routes && ending->row.row != MT_OTHER_ROW;
        mt_inspections_count(has_route ? mt_row_number(ending->row) : 0, account);
        mt_kept_status kept_status =
            ending->routes
                ? mt_kept_routes_take(ending->routes, account, ending->row, ending->connections)
                : (mt_kept_status){0};
        kept_status.is_inspectable = account->meter.is_inspectable;
        ending->publish(account, ending, &kept_status);
    }
    if (MT_UNLIKELY(mt_policy_needs_finish(account))) {
        end_following(account, ending);
    }
    if (account->owner.first || mt_owner_bytes(&account->owner)) {
        pthread_mutex_lock(&mt_the_ledger.lock);
        mt_ledger_transfer(&mt_the_ledger, &account->owner, &mt_background);
        pthread_mutex_unlock(&mt_the_ledger.lock);
    }
}
