#include "httpd/request.h"

#include "httpd/child.h"

static _Atomic bool is_slot_taken[MT_MOST_RUNNING_SLOTS];

static mt_running_slot *take_slot(void)
{
    for (int i = 0; i < mt_shared->children.running_count; i++) {
        if (!MT_LOAD(is_slot_taken[i]) && !atomic_exchange(&is_slot_taken[i], true)) {
            return &mt_self.slot->running[i];
        }
    }
    return NULL;
}

MT_HOT void mt_request_list(mt_request *request)
{
    mt_running_slot *running = request->running = take_slot();
    if (running) {
        atomic_thread_fence(memory_order_release); /* who sees these sees `start` cleared */
        MT_STORE(running->bytes, mt_self.probes.states.heap ? 0 : MT_ABSENT);
        MT_STORE(running->pool_bytes, 0);
        memcpy(running->method, request->record.key.method, sizeof running->method);
        mt_copy_words(running->url, request->record.url);
        atomic_store_explicit(&running->start, request->progress.start, memory_order_release);
    }
}

MT_HOT void mt_request_unlist(mt_request *request)
{
    mt_running_slot *running = request->running;
    if (running) {
        request->running = NULL;
        atomic_store_explicit(&running->start, 0, memory_order_release);
        atomic_store_explicit(&is_slot_taken[running - mt_self.slot->running], false,
                              memory_order_release);
    }
}

void mt_request_ignore(mt_request *request)
{
    request->progress.is_ignored = true;
    mt_request_unlist(request);
    if (mt_bound_request() == request) {
        mt_request_bind(NULL);
    }
}

void mt_request_catch_up(mt_request *request)
{
    enum { RELEASES_PER_READING = 128 };
    mt_pooled_account *account = &request->pooled;
    if (mt_self.probes.states.pools == MT_PROBE_PARTIAL &&
        (account->releases_until_walk -= RELEASES_PER_READING) <= 0) {
        mt_pools_measure(account);
    }
}
