/* A correct module that lends a subpool of each request to a thread of its own. The thread runs
 * until a cleanup stops it, so it is busy while the request is logged and its pools are released.
 *
 *     /own      the subpool has an allocator of its own
 *     /locked   it shares the request's allocator, which is given a mutex
 *     /nested   as /own, below another subpool that the handler destroys
 *     /early    as /own, and the handler destroys the subpool itself */
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <httpd.h>
#include <http_config.h>
#include <http_protocol.h>

typedef struct {
    apr_pool_t *lent;
    apr_allocator_t *locked;
    pthread_t thread;
    sem_t has_begun, must_stop;
} loan;

/* The thread's own pool is unreadable all along, as any is for a moment while it is destroyed. */
static void *work(void *argument)
{
    loan *self = argument;
    apr_pool_t *scratch;
    apr_pool_create(&scratch, self->lent);
    size_t page_bytes = (size_t)getpagesize();
    char *page = (char *)scratch - (uintptr_t)scratch % page_bytes;
    mprotect(page, page_bytes, PROT_NONE);
    sem_post(&self->has_begun);
    sem_wait(&self->must_stop);
    mprotect(page, page_bytes, PROT_READ | PROT_WRITE);
    apr_pool_destroy(scratch);
    return NULL;
}

static apr_status_t recall(void *argument)
{
    loan *self = argument;
    sem_post(&self->must_stop);
    pthread_join(self->thread, NULL);
    if (self->locked) {
        apr_allocator_mutex_set(self->locked, NULL);
    }
    return APR_SUCCESS;
}

static void make_lent_pool(loan *self, apr_pool_t *parent, bool is_locked)
{
    apr_allocator_t *allocator = apr_pool_allocator_get(parent);
    if (is_locked) {
        apr_thread_mutex_t *mutex;
        apr_thread_mutex_create(&mutex, APR_THREAD_MUTEX_DEFAULT, parent);
        apr_allocator_mutex_set(self->locked = allocator, mutex);
    }
    else {
        apr_allocator_create(&allocator);
    }
    apr_pool_create_ex(&self->lent, parent, NULL, allocator);
    if (!is_locked) {
        apr_allocator_owner_set(allocator, self->lent);
    }
}

static int lend(request_rec *r)
{
    if (strcmp(r->handler, "lender") != 0) {
        return DECLINED;
    }
    loan *self = apr_pcalloc(r->pool, sizeof *self);
    apr_pool_t *parent = r->pool;
    if (strstr(r->uri, "/nested")) {
        apr_pool_create(&parent, r->pool);
    }
    make_lent_pool(self, parent, strstr(r->uri, "/locked"));
    apr_pool_t *ending = strstr(r->uri, "/early") ? self->lent : parent;
    apr_pool_pre_cleanup_register(ending, self, recall);
    sem_init(&self->has_begun, 0, 0);
    sem_init(&self->must_stop, 0, 0);
    pthread_create(&self->thread, NULL, work, self);
    sem_wait(&self->has_begun);
    if (ending != r->pool) {
        apr_pool_destroy(ending);
    }
    ap_rputs("lent\n", r);
    return OK;
}

static void register_hooks(apr_pool_t *pool)
{
    ap_hook_handler(lend, NULL, NULL, APR_HOOK_MIDDLE);
}

__attribute__((visibility("default")))
module lender_module = {STANDARD20_MODULE_STUFF, .register_hooks = register_hooks};
