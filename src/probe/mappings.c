#include "probe/mappings.h"

#include <malloc.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include "account/capture.h"
#include "probe/rebind.h"

MT_HOT_DATA static struct {
    void *(*mmap)(void *, size_t, int, int, int, off_t);
    int (*munmap)(void *, size_t);
    void *(*mremap)(void *, size_t, size_t, int, ...);
    void *(*malloc)(size_t);
    void (*free)(void *);
} real;

enum { SMALLEST_PAGE_BYTES = 4096 };

static mt_word *block_bytes;
static mt_script_mappings scripts;

static int64_t whole_pages(size_t length)
{
    size_t page = (size_t)getpagesize();
    return (int64_t)((length + page - 1) & ~(page - 1));
}

/* The rest is the file's, shared with others, or only a reservation. */
static bool is_own_memory(int protection, int flags)
{
    return protection != PROT_NONE && flags & MAP_ANONYMOUS && (flags & MAP_TYPE) == MAP_PRIVATE;
}

static void give_back(mt_account *account, int64_t bytes)
{
    account->meter.mapped_held = mt_max(account->meter.mapped_held - bytes, 0);
    mt_account_give_back(account, bytes);
}

/* `older_bytes` of it were there before the request, and add nothing to its peak. */
static void charge(void *start, size_t length, int64_t older_bytes)
{
    mt_account *account = mt_thread.account;
    int64_t bytes = whole_pages(length);
    if (mt_enter_ledger()) {
        mt_owner *owner = mt_current_owner();
        if (account) { /* what other threads have unmapped for it */
            give_back(account,
                      mt_max(account->meter.mapped_held - owner->bytes[MT_KEPT_MAPPED], 0));
        }
        mt_ledger_map(&mt_the_ledger, owner, (uintptr_t)start, (uintptr_t)start + bytes, 1);
        mt_leave_ledger();
    }
    if (account) {
        int64_t added = mt_max(bytes - older_bytes, 0);
        account->meter.mapped_held += added;
        mt_account_take(account, added);
    }
    if (mt_thread_capture()) {
        mt_capture_mapping(mt_thread_capture(), (uintptr_t)start, bytes);
    }
}

/* The bytes of a range that were charged: to anyone, and to this thread's request. */
typedef struct {
    int64_t all, own;
} charged;

static charged credit(void *start, size_t length)
{
    uintptr_t from = (uintptr_t)start, to = from + (uintptr_t)whole_pages(length);
    int64_t own = 0, all = 0;
    if (from < to && from % (uintptr_t)getpagesize() == 0 && mt_enter_ledger()) {
        all = mt_ledger_unmap(&mt_the_ledger, from, to, mt_current_owner(), &own);
        mt_samples_unmap(from, to);
        mt_leave_ledger();
    }
    if (mt_thread.account) {
        give_back(mt_thread.account, own);
    }
    return (charged){all, own};
}

static void *wrap_mmap(void *at, size_t length, int protection, int flags, int file, off_t offset)
{
    void *start = real.mmap(at, length, protection, flags, file, offset);
    if (start == MAP_FAILED) {
        return start;
    }
    if (flags & MAP_FIXED) {
        credit(start, length);
    }
    /* A MAP_NORESERVE mapping is some allocator's arena, which all routes will come to use. */
    if (is_own_memory(protection, flags) && !(flags & MAP_NORESERVE)) {
        mt_count_grow();
        charge(start, length, 0);
    }
    return start;
}

static int wrap_munmap(void *start, size_t length)
{
    if (credit(start, length).all) {
        mt_count_release();
    }
    return real.munmap(start, length);
}

static void *wrap_mremap(void *old, size_t old_length, size_t length, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *at = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
    va_end(rest);
    charged was = credit(old, old_length);
    void *start = real.mremap(old, old_length, length, flags, at);
    if (was.all && start == MAP_FAILED) {
        charge(old, old_length, was.all - was.own);
    }
    else if (was.all) {
        length > old_length ? mt_count_grow() : mt_count_release();
        charge(start, length, was.all - was.own);
    }
    return start;
}

/* jemalloc and tcmalloc call these with their own locks held, so they only count. */
static void *allocator_mmap(void *at, size_t length, int protection, int flags, int file,
                            off_t offset)
{
    if (is_own_memory(protection, flags)) {
        mt_count_grow();
    }
    return real.mmap(at, length, protection, flags, file, offset);
}

static int allocator_munmap(void *start, size_t length)
{
    mt_count_release();
    return real.munmap(start, length);
}

/* APR and interpreters map files as well as their blocks, and munmap does not say which it is
 * given. A block's length is a whole number of pages. A file with such a length gets a ledger entry
 * of weight 0 as a marker, at start + 2, where no block or pool can be. */
static bool could_be_block(size_t length)
{
    return length % SMALLEST_PAGE_BYTES == 0;
}

static uintptr_t file_mark(void *start)
{
    return (uintptr_t)start + 2;
}

static inline bool mapped_block(void *start, size_t length, int protection, int flags)
{
    if (start == MAP_FAILED || !could_be_block(length)) {
        return false;
    }
    if (is_own_memory(protection, flags)) {
        mt_count_grow();
        return true;
    }
    if (mt_enter_ledger()) {
        mt_ledger_add(&mt_the_ledger, &mt_background, MT_KEPT_MAPPED, file_mark(start), 0);
        mt_leave_ledger();
    }
    return false;
}

static inline bool unmapping_block(void *start, size_t length)
{
    if (!could_be_block(length)) {
        return false;
    }
    if (mt_ledger_holds(&mt_the_ledger, file_mark(start)) && mt_enter_ledger()) {
        bool is_file = mt_ledger_holds(&mt_the_ledger, file_mark(start));
        mt_ledger_remove(&mt_the_ledger, file_mark(start), NULL);
        mt_leave_ledger();
        if (is_file) {
            return false;
        }
    }
    mt_count_release();
    return true;
}

static void count_pool_blocks(int64_t bytes)
{
    if (mt_enter()) {
        MT_ADD(*block_bytes, bytes);
        mt_leave();
    }
}

static MT_APART void *map_pool_block(void *at, size_t length, int protection, int flags, int file,
                                     off_t offset)
{
    void *start = real.mmap(at, length, protection, flags, file, offset);
    if (mapped_block(start, length, protection, flags)) {
        count_pool_blocks((int64_t)length);
    }
    return start;
}

static MT_APART int unmap_pool_block(void *start, size_t length)
{
    if (unmapping_block(start, length)) {
        count_pool_blocks(-(int64_t)length);
    }
    return real.munmap(start, length);
}

/* A served file is mapped by a tail call, since every return after a system call is
 * mispredicted. */
MT_HOT static void *apr_mmap_block(void *at, size_t length, int protection, int flags, int file,
                                   off_t offset)
{
    return (could_be_block(length) ? map_pool_block : real.mmap)(at, length, protection, flags,
                                                                 file, offset);
}

MT_HOT static int apr_munmap_block(void *start, size_t length)
{
    return (could_be_block(length) ? unmap_pool_block : real.munmap)(start, length);
}

/* Where APR is built to take its blocks from malloc. */
static void *apr_malloc_block(size_t size)
{
    void *block = real.malloc(size);
    count_pool_blocks((int64_t)malloc_usable_size(block));
    return block;
}

static void apr_free_block(void *block)
{
    count_pool_blocks(-(int64_t)malloc_usable_size(block));
    real.free(block);
}

MT_WARM static void *script_mmap(void *at, size_t length, int protection, int flags, int file,
                                 off_t offset)
{
    void *start = real.mmap(at, length, protection, flags, file, offset);
    if (mapped_block(start, length, protection, flags)) {
        scripts.mapped((uintptr_t)start, whole_pages(length));
    }
    return start;
}

MT_WARM static int script_munmap(void *start, size_t length)
{
    if (unmapping_block(start, length)) {
        scripts.unmapping((uintptr_t)start, whole_pages(length));
    }
    return real.munmap(start, length);
}

#define MMAP(wrapper, callers)                 \
    {"mmap", wrapper, &real.mmap, callers},    \
    {                                          \
        "mmap64", wrapper, &real.mmap, callers \
    }

const char *mt_mappings_bind(mt_word *pool_block_bytes)
{
    static const mt_binding functions[] = {
        MMAP(wrap_mmap, MT_FROM_ORDINARY),
        MMAP(allocator_mmap, MT_FROM_ALLOCATOR),
        MMAP(apr_mmap_block, MT_FROM_APR),
        MMAP(script_mmap, MT_FROM_SCRIPTS),
        {"munmap", wrap_munmap, &real.munmap, MT_FROM_ORDINARY},
        {"munmap", allocator_munmap, &real.munmap, MT_FROM_ALLOCATOR},
        {"munmap", apr_munmap_block, &real.munmap, MT_FROM_APR},
        {"munmap", script_munmap, &real.munmap, MT_FROM_SCRIPTS},
        {"mremap", wrap_mremap, &real.mremap, MT_FROM_ORDINARY},
        {"malloc", apr_malloc_block, &real.malloc, MT_FROM_APR},
        {"free", apr_free_block, &real.free, MT_FROM_APR}};
    block_bytes = pool_block_bytes;
    return mt_rebind_add(functions, MT_COUNT_OF(functions));
}

void mt_mappings_divert(const void *interpreter, const mt_script_mappings *to)
{
    if (!scripts.mapped) {
        scripts = *to;
        mt_rebind_set_caller(interpreter, MT_FROM_SCRIPTS);
    }
}
