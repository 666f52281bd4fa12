/* The functions called here are ones that no allocator or sanitizer replaces. */
#include "probe/heap_test.h"

#include <argz.h>
#include <dlfcn.h>
#include <malloc.h>
#include <search.h>

#include "account/account.h"
#include "probe/rebind.h"

static const char TEXT[] =
    "long enough that a second copy does not fit into the block of the first";

/* Whether the meter has had that many calls, and holds just this block. */
static bool reads(const mt_meter *meter, int64_t calls, void *block)
{
    return meter->heap_calls == calls && meter->heap_held == (int64_t)malloc_usable_size(block);
}

static const char *test_malloc_and_realloc(const mt_meter *meter)
{
    char *texts = NULL;
    size_t length = 0;
    const char *problem = NULL;
    if (argz_create_sep(TEXT, '\n', &texts, &length) || !reads(meter, 1, texts)) {
        problem = "this libc's own calls to malloc cannot be seen";
    }
    else if (argz_add(&texts, &length, TEXT) || !reads(meter, 2, texts)) {
        problem = "this libc's own calls to realloc cannot be seen";
    }
    while (length) {
        argz_delete(&texts, &length, texts); /* the last one frees the block */
    }
    return problem || reads(meter, 2, NULL) ? problem
                                            : "this libc's own calls to free cannot be seen";
}

static const char *test_calloc(const mt_meter *meter)
{
    struct hsearch_data table = {0};
    int64_t calls = meter->heap_calls;
    bool is_seen = hcreate_r(1, &table) && reads(meter, calls + 1, table.table);
    hdestroy_r(&table);
    return is_seen ? NULL : "this libc's own calls to calloc cannot be seen";
}

const char *mt_heap_test(void)
{
    static mt_account account;
    account.meter = (mt_meter){.alarm_bytes = INT64_MAX};
    mt_thread.account = &account;
    const char *problem = test_malloc_and_realloc(&account.meter);
    problem = problem ? problem : test_calloc(&account.meter);
    mt_thread.account = NULL;
    if (!problem && dlsym(RTLD_DEFAULT, "free") == mt_real_function("free")) {
        problem = "the calls of a library that is loaded later cannot be seen";
    }
    return problem;
}
