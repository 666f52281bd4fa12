#include "httpd/stock.h"

#include <stdlib.h>

/* A thread's first malloc gives it an arena, so few threads should have to make one. */
enum { MADE_AT_ONCE = 16 };

static struct {
    pthread_mutex_t lock;
    mt_request *used;
    mt_request *fresh; /* an array, not touched yet */
    int fresh_count;
} stock = {.lock = PTHREAD_MUTEX_INITIALIZER};

static mt_request *take_fresh(void)
{
    if (!stock.fresh_count) {
        stock.fresh = aligned_alloc(_Alignof(mt_request), MADE_AT_ONCE * sizeof *stock.fresh);
        if (!stock.fresh) {
            return NULL;
        }
        stock.fresh_count = MADE_AT_ONCE;
    }
    stock.fresh_count--;
    return memset(stock.fresh++, 0, sizeof *stock.fresh);
}

mt_request *mt_stock_take_shared(void)
{
    pthread_mutex_lock(&stock.lock);
    mt_request *request = stock.used ? stock.used : take_fresh();
    stock.used = request ? request->next : NULL;
    pthread_mutex_unlock(&stock.lock);
    return request;
}

void mt_stock_give_shared(mt_request *request)
{
    pthread_mutex_lock(&stock.lock);
    request->next = stock.used;
    stock.used = request;
    pthread_mutex_unlock(&stock.lock);
}
