#include "agent/child_threads.h"

#include "runtime/core.h"

enum { MOST_THREADS = 1024 }; /* of all open requests together; any more have no route */

typedef struct {
    mt_account **binding; /* the thread's own mt_thread.account */
    mt_account *account;
    bool has_request_ended;
} child_thread;

static struct {
    pthread_mutex_t lock;
    pthread_key_t key; /* set in a child thread, so that its exit is seen */
    bool has_key;
    _Atomic int count;
} self;

MT_LARGE child_thread mt_child_threads[MOST_THREADS];
MT_LARGE mt_account mt_orphan_account;

/* The thread's variables are about to go, so nothing may point to them. */
static void note_exit(void *unused)
{
    mt_recover_from_jump();
    if (mt_enter()) {
        mt_child_thread_unbind();
        mt_leave();
    }
}

void mt_child_threads_start(void)
{
    pthread_mutex_init(&self.lock, NULL);
    self.has_key = self.has_key || !pthread_key_create(&self.key, note_exit);
    self.count = 0;
    /* It raises no alarm, and is no reason to keep an interpreter's allocator hooked. */
    mt_orphan_account = (mt_account){.meter = {.alarm_bytes = INT64_MAX, .is_inspectable = true}};
}

MT_WARM bool mt_is_child_thread(void)
{
    return self.has_key && pthread_getspecific(self.key);
}

void mt_child_thread_bind(mt_account *account)
{
    pthread_mutex_lock(&self.lock);
    if (self.has_key && self.count < MOST_THREADS && !pthread_setspecific(self.key, &self)) {
        mt_child_threads[self.count++] = (child_thread){&mt_thread.account, account, false};
        mt_core_bind(account);
    }
    pthread_mutex_unlock(&self.lock);
}

void mt_child_thread_unbind(void)
{
    pthread_mutex_lock(&self.lock);
    for (int i = 0; i < self.count; i++) {
        if (mt_child_threads[i].binding == &mt_thread.account) {
            mt_child_threads[i] = mt_child_threads[--self.count];
        }
    }
    pthread_mutex_unlock(&self.lock);
    pthread_setspecific(self.key, NULL);
    mt_core_bind(NULL);
}

/* The thread may be inside a wrapper that has just found its binding not to be NULL, so it gets
 * another account and not NULL. Some wrappers clear the binding and restore it. The exchange then
 * fails, and is tried again when the next request ends. */
static bool try_to_orphan(const child_thread *thread)
{
    mt_account *expected = thread->account;
    return __atomic_compare_exchange_n(thread->binding, &expected, &mt_orphan_account, false,
                                       __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

MT_WARM void mt_child_threads_orphan(const mt_account *ended)
{
    if (MT_LIKELY(!self.count && !mt_owner_bytes(&mt_orphan_account.owner))) {
        return;
    }
    pthread_mutex_lock(&self.lock);
    for (int i = self.count - 1; i >= 0; i--) {
        child_thread *thread = &mt_child_threads[i];
        thread->has_request_ended |= thread->account == ended;
        if (thread->has_request_ended && try_to_orphan(thread)) {
            *thread = mt_child_threads[--self.count];
        }
    }
    mt_core_end(&mt_orphan_account, NULL);
    pthread_mutex_unlock(&self.lock);
}
