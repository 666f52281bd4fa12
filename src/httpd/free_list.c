#include "httpd/free_list.h"

#include <stdlib.h>

/* A thread's first malloc gives it an arena, so few threads should have to make one. */
enum { MADE_AT_ONCE = 16 };

static struct {
    pthread_mutex_t lock;
    mt_request *used;
    mt_request *fresh; /* an array, not touched yet */
    int fresh_count;
} free_list = {.lock = PTHREAD_MUTEX_INITIALIZER};

static mt_request *take_fresh(void)
{
    if (!free_list.fresh_count) {
        free_list.fresh =
            aligned_alloc(_Alignof(mt_request), MADE_AT_ONCE * sizeof *free_list.fresh);
        if (!free_list.fresh) {
            return NULL;
        }
        free_list.fresh_count = MADE_AT_ONCE;
    }
    free_list.fresh_count--;
    return memset(free_list.fresh++, 0, sizeof *free_list.fresh);
}

mt_request *mt_free_list_take_shared(void)
{
    pthread_mutex_lock(&free_list.lock);
    mt_request *request = free_list.used ? free_list.used : take_fresh();
    free_list.used = request ? request->next : NULL;
    pthread_mutex_unlock(&free_list.lock);
    return request;
}

void mt_free_list_give_shared(mt_request *request)
{
    pthread_mutex_lock(&free_list.lock);
    request->next = free_list.used;
    free_list.used = request;
    pthread_mutex_unlock(&free_list.lock);
}
