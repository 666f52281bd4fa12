/* cmocka, with the headers that it needs first, and a pool for each test. */
#ifndef MT_UNIT_H
#define MT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <apr_general.h>
#include <apr_pools.h>
#include <cmocka.h>

static inline int mt_unit_open_pool(void **state)
{
    apr_pool_t *pool = NULL;
    int failed = apr_initialize() != APR_SUCCESS || apr_pool_create(&pool, NULL) != APR_SUCCESS;
    *state = pool;
    return failed;
}

static inline int mt_unit_close_pool(void **state)
{
    apr_pool_destroy(*state);
    apr_terminate();
    return 0;
}

/* An entry in a list of tests. The test finds a fresh apr_pool_t in *state. */
#define MT_POOL_TEST(test) \
    cmocka_unit_test_setup_teardown(test, mt_unit_open_pool, mt_unit_close_pool)

#endif
