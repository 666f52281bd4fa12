#include "httpd/pools/wrappers.h"

#include <string.h>

#include <apr_allocator.h>
#include <apr_strings.h>

#include "account/capture.h"
#include "httpd/pools/walk.h"
#include "probe/rebind.h"

/* Where the wrappers miss calls, a release walks the whole tree, but only this many blocks for
 * each release on average: a walk every time would be quadratic. */
enum { WALKED_BLOCKS_PER_RELEASE = 32 };

typedef enum { IN_REQUEST, IN_CONNECTION, LASTING, NOT_CHARGED } placement;

static struct {
    void *(*palloc)(apr_pool_t *, apr_size_t);
    char *(*pvsprintf)(apr_pool_t *, const char *, va_list);
    apr_status_t (*create)(apr_pool_t **, apr_pool_t *, apr_abortfunc_t, apr_allocator_t *);
    apr_status_t (*create_unmanaged)(apr_pool_t **, apr_abortfunc_t, apr_allocator_t *);
    void (*destroy)(apr_pool_t *);
    void (*clear)(apr_pool_t *);
    apr_memnode_t *(*allocator_alloc)(apr_allocator_t *, apr_size_t);
    void (*allocator_free)(apr_allocator_t *, apr_memnode_t *);
} real;

static mt_probe_state state;     /* of the wrappers */
static _Atomic bool has_sampled; /* until then, no subpool need be looked for in the ledger */

static inline mt_pooled_account *bound(void)
{
    return (mt_pooled_account *)mt_thread.account;
}

MT_HOT static placement place_of(const mt_pooled_account *self, apr_pool_t *pool)
{
    for (apr_pool_t *below = NULL; pool; below = pool, pool = mt_pool_parent(pool)) {
        if (pool == self->pool) {
            return IN_REQUEST;
        }
        if (pool == self->connection_pool) {
            /* With pipelining, the next request's pool is made while this one is bound. */
            const char *tag = below ? mt_pool_tag(below) : NULL;
            return tag && *tag == 'r' && !strcmp(tag, "request") ? NOT_CHARGED : IN_CONNECTION;
        }
        if (pool == self->master_pool) {
            return NOT_CHARGED;
        }
    }
    return LASTING;
}

/* No heap block has this address, even where pools lie in the heap. */
static uintptr_t ledger_address(const apr_pool_t *pool)
{
    return (uintptr_t)pool + 1;
}

MT_WARM static apr_status_t credit_ledger(void *pool)
{
    if (mt_enter_ledger()) {
        int64_t own = mt_ledger_remove(&mt_the_ledger, ledger_address(pool), mt_current_owner());
        mt_leave_ledger();
        if (mt_thread.account) {
            mt_account_give_back(mt_thread.account, own);
        }
    }
    return APR_SUCCESS;
}

/* A pool is credited by a cleanup, since destroying any ancestor destroys it too. Whoever may
 * allocate from a pool may also register one on it. */
static void credit_at_end(mt_pooled_account *self, apr_pool_t *pool, apr_status_t (*credit)(void *))
{
    mt_thread.account = NULL;
    apr_pool_cleanup_register(pool, pool, credit, apr_pool_cleanup_null);
    mt_thread.account = &self->account;
}

static MT_APART void sample(mt_pooled_account *self, apr_pool_t *pool, int64_t bytes,
                            placement place)
{
    const char *tag = NULL;
    for (apr_pool_t *at = pool; at && !tag; at = mt_pool_parent(at)) {
        tag = mt_pool_tag(at);
    }
    bool stays = pool == self->pool || place == IN_CONNECTION; /* until the request ends */
    MT_STORE(has_sampled, true);
    mt_capture_pick(&self->account.capture, MT_POOL, bytes, tag, stays ? 0 : ledger_address(pool),
                    place == LASTING);
}

static MT_APART void forget_samples(uintptr_t address)
{
    mt_capture_free(address);
}

/* Counts the bytes towards the next sample, if the request is captured. */
static inline void offer(mt_pooled_account *self, apr_pool_t *pool, int64_t bytes, placement place)
{
    if (MT_UNLIKELY(mt_capture_picks(&self->account.capture, bytes))) {
        sample(self, pool, bytes, place);
    }
}

MT_WARM static MT_APART void charge_ledger(mt_pooled_account *self, apr_pool_t *pool, int64_t bytes)
{
    if (!mt_enter_ledger()) {
        return;
    }
    bool has_cleanup = mt_ledger_holds(&mt_the_ledger, ledger_address(pool));
    mt_ledger_add(&mt_the_ledger, &self->account.owner, MT_KEPT_POOL, ledger_address(pool), bytes);
    mt_leave_ledger();
    if (!has_cleanup) {
        credit_at_end(self, pool, credit_ledger);
    }
    mt_account_take(&self->account, bytes);
    offer(self, pool, bytes, LASTING);
}

static inline void charge_request(mt_pooled_account *self, int64_t bytes)
{
    self->account.meter.pool_bytes += bytes;
    mt_account_take(&self->account, bytes);
}

MT_HOT static void charge(mt_pooled_account *self, apr_pool_t *pool, const void *memory,
                          int64_t bytes)
{
    placement place = place_of(self, pool);
    if (place == IN_REQUEST) {
        charge_request(self, bytes);
        offer(self, pool, bytes, place);
    }
    else if (place == IN_CONNECTION) {
        self->account.meter.connection_bytes += bytes;
        mt_account_take(&self->account, bytes);
        offer(self, pool, bytes, place);
    }
    else if (place == LASTING && !mt_pool_first_block_has(pool, memory)) {
        charge_ledger(self, pool, bytes); /* the first block was charged with the pool */
    }
}

static inline void *allocated(apr_pool_t *pool, void *memory, size_t size)
{
    mt_pooled_account *self = bound();
    if (self && memory) {
        self->account.meter.pool_calls++;
        charge(self, pool, memory, APR_ALIGN_DEFAULT(size));
    }
    return memory;
}

void *mt_pools_charge(apr_pool_t *pool, void *memory, size_t size)
{
    return allocated(pool, memory, size);
}

MT_HOT static __attribute__((noinline)) void *palloc_slowly(apr_pool_t *pool, apr_size_t size)
{
    return allocated(pool, real.palloc(pool, size), size);
}

/* The fast path: a small allocation from the request's own pool is charged first, so that the real
 * function is a tail call. That is safe since httpd's pools never fail: they end the process. */
MT_HOT static void *wrap_palloc(apr_pool_t *pool, apr_size_t size)
{
    mt_pooled_account *self = bound();
    if (!self) {
        return real.palloc(pool, size);
    }
    mt_meter *meter = &self->account.meter;
    uint64_t bytes = APR_ALIGN_DEFAULT(size), held = (uint64_t)mt_meter_held(meter) + bytes;
    if (MT_UNLIKELY(pool != meter->quick_pool || held > (uint64_t)meter->alarm_bytes)) {
        return palloc_slowly(pool, size);
    }
    meter->pool_calls++;
    meter->pool_bytes += (int64_t)bytes;
    meter->other_held += (int64_t)bytes;
    meter->peak_bytes = mt_max(meter->peak_bytes, (int64_t)held);
    return real.palloc(pool, size);
}

MT_HOT static char *wrap_pvsprintf(apr_pool_t *pool, const char *format, va_list arguments)
{
    char *text = real.pvsprintf(pool, format, arguments);
    return text ? allocated(pool, text, strlen(text) + 1) : NULL;
}

static void credit_request(mt_pooled_account *self, int64_t bytes)
{
    mt_meter *meter = &self->account.meter;
    meter->pool_peak_bytes = mt_max(meter->pool_peak_bytes, mt_meter_pool_held(meter));
    meter->pool_freed_bytes += bytes;
    mt_account_give_back(&self->account, bytes);
}

/* Registered as a subpool's first cleanup, so it runs last. Its own subpools are gone by now, and
 * so is any thread that it was lent to: only at this moment is it sure to be safe to measure. */
MT_HOT static apr_status_t credit_subpool(void *pool)
{
    mt_pooled_account *self = bound();
    if (MT_UNLIKELY(MT_LOAD(has_sampled))) {
        forget_samples(ledger_address(pool));
    }
    placement place = self && !mt_thread.is_inside ? place_of(self, pool) : NOT_CHARGED;
    if (place == IN_REQUEST) {
        int64_t bytes = mt_pool_measure(pool).bytes;
        charge_request(self, mt_max(bytes - mt_meter_pool_held(&self->account.meter), 0));
        credit_request(self, bytes);
    }
    else if (place == IN_CONNECTION) {
        int64_t bytes = mt_min(mt_pool_measure(pool).bytes, self->account.meter.connection_bytes);
        self->account.meter.connection_bytes -= bytes;
        mt_account_give_back(&self->account, bytes);
    }
    return APR_SUCCESS;
}

/* For a pool that is new or has just been cleared. A new one under the connection has no tag yet,
 * so it could be the next request's, and is not charged. */
MT_HOT static void watch_subpool(mt_pooled_account *self, apr_pool_t *pool, placement place)
{
    if (place == IN_REQUEST || place == IN_CONNECTION) {
        credit_at_end(self, pool, credit_subpool);
    }
    if (place == IN_REQUEST) {
        charge_request(self, mt_pool_measure(pool).bytes);
    }
}

MT_HOT static apr_status_t created(apr_status_t status, apr_pool_t **pool)
{
    mt_pooled_account *self = bound();
    placement place = self && !status ? place_of(self, *pool) : NOT_CHARGED;
    watch_subpool(self, *pool, place);
    if (place == LASTING) {
        charge_ledger(self, *pool, mt_pool_first_block_bytes(*pool));
    }
    return status;
}

MT_HOT static apr_status_t wrap_create(apr_pool_t **pool, apr_pool_t *parent,
                                       apr_abortfunc_t on_abort, apr_allocator_t *allocator)
{
    return created(real.create(pool, parent, on_abort, allocator), pool);
}

static apr_status_t wrap_create_unmanaged(apr_pool_t **pool, apr_abortfunc_t on_abort,
                                          apr_allocator_t *allocator)
{
    return created(real.create_unmanaged(pool, on_abort, allocator), pool);
}

MT_HOT void mt_pools_open(mt_pooled_account *self, apr_pool_t *pool, apr_pool_t *connection_pool,
                          apr_pool_t *master_pool)
{
    self->account.meter.quick_pool = self->pool = pool;
    self->connection_pool = connection_pool;
    self->master_pool = master_pool;
    self->releases_until_walk = 0;
    if (state == MT_PROBE_ON) {
        charge_request(self, mt_pool_measure(pool).bytes);
    }
}

MT_HOT void mt_pools_measure(mt_pooled_account *self)
{
    mt_pool_size size =
        state == MT_PROBE_ON ? mt_pool_measure(self->pool) : mt_pool_walk(self->pool);
    int64_t unseen = size.bytes - mt_meter_pool_held(&self->account.meter);
    charge_request(self, mt_max(unseen, 0));
    credit_request(self, size.is_whole ? mt_max(-unseen, 0) : 0);
    self->releases_until_walk = (int)(size.blocks / WALKED_BLOCKS_PER_RELEASE);
}

/* Where the wrappers miss calls, the peak is sought just before a subpool gives memory back. */
static inline void before_release(apr_pool_t *pool)
{
    mt_pooled_account *self = bound();
    if (MT_UNLIKELY(state == MT_PROBE_PARTIAL) && self && !mt_thread.is_inside &&
        !mt_thread.ended && pool != self->pool && place_of(self, pool) == IN_REQUEST &&
        self->releases_until_walk-- <= 0) {
        mt_pools_measure(self);
    }
}

static inline void after_release(void)
{
    if (mt_thread.ended) {
        mt_events.pool_gone();
    }
}

MT_HOT static void wrap_destroy(apr_pool_t *pool)
{
    before_release(pool);
    real.destroy(pool);
    after_release();
}

MT_HOT static void wrap_clear(apr_pool_t *pool)
{
    before_release(pool);
    real.clear(pool);
    mt_pooled_account *self = bound();
    if (self && pool != self->pool && pool != self->connection_pool) {
        watch_subpool(self, pool, place_of(self, pool));
    }
    after_release();
}

static int64_t block_bytes(const apr_memnode_t *block)
{
    return block->endp - (const char *)block;
}

/* Pools take their blocks inside libapr, so only buckets come this way. */
MT_HOT static apr_memnode_t *wrap_allocator_alloc(apr_allocator_t *allocator, apr_size_t size)
{
    apr_memnode_t *block = real.allocator_alloc(allocator, size);
    if (block && mt_thread.account) {
        mt_thread.account->meter.bucket_held += block_bytes(block);
        mt_account_take(mt_thread.account, block_bytes(block));
        mt_capture *capture = &mt_thread.account->capture;
        if (mt_capture_picks(capture, block_bytes(block))) {
            mt_capture_pick(capture, MT_BUCKET, block_bytes(block), NULL, (uintptr_t)block, false);
        }
    }
    return block;
}

MT_HOT static void wrap_allocator_free(apr_allocator_t *allocator, apr_memnode_t *blocks)
{
    mt_pooled_account *self = bound();
    for (const apr_memnode_t *block = blocks; self && block; block = block->next) {
        int64_t bytes = mt_min(block_bytes(block), self->account.meter.bucket_held);
        self->account.meter.bucket_held -= bytes;
        mt_account_give_back(&self->account, bytes);
        if (MT_UNLIKELY(self->account.capture.interval)) {
            forget_samples((uintptr_t)block);
        }
    }
    real.allocator_free(allocator, blocks);
}

const char *mt_pools_bind(void)
{
    enum { OUTSIDE_APR = MT_FROM_ANY & ~MT_FROM_APR };
    static const mt_binding functions[] = {
        {"apr_palloc", wrap_palloc, &real.palloc, MT_FROM_ANY},
        {"apr_pvsprintf", wrap_pvsprintf, &real.pvsprintf, MT_FROM_ANY},
        {"apr_pool_create_ex", wrap_create, &real.create, MT_FROM_ANY},
        {"apr_pool_create_unmanaged_ex", wrap_create_unmanaged, &real.create_unmanaged,
         MT_FROM_ANY},
        {"apr_pool_destroy", wrap_destroy, &real.destroy, MT_FROM_ANY},
        {"apr_pool_clear", wrap_clear, &real.clear, MT_FROM_ANY},
        {"apr_allocator_alloc", wrap_allocator_alloc, &real.allocator_alloc, OUTSIDE_APR},
        {"apr_allocator_free", wrap_allocator_free, &real.allocator_free, OUTSIDE_APR}};
    const char *obstacle = mt_rebind_add(functions, MT_COUNT_OF(functions));
    if (!obstacle) {
        mt_rebind_set_caller(real.palloc, MT_FROM_APR);
    }
    return obstacle;
}

mt_probe_state mt_pools_test(void)
{
    static mt_pooled_account test;
    if (apr_pool_create(&test.pool, NULL)) {
        return state = MT_PROBE_PARTIAL;
    }
    test.account.meter.alarm_bytes = INT64_MAX;
    mt_thread.account = &test.account;
    (void)apr_pstrdup(test.pool, "which calls apr_palloc inside libapr");
    mt_thread.account = NULL;
    apr_pool_destroy(test.pool);
    return state = test.account.meter.pool_calls ? MT_PROBE_ON : MT_PROBE_PARTIAL;
}
