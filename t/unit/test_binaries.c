/* The search that takes the place of _dl_find_object, held against what dladdr says. */
#include "unit.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include "probe/binaries.h"

/* Two of glibc's own that this program is not linked with, and a function of each. */
static const char *const LIBRARIES[][2] = {{"libresolv.so.2", "inet_net_ntop"},
                                           {"libBrokenLocale.so.1", "__ctype_get_mb_cur_max"}};

static void *load(int library, const void **function)
{
    void *handle = dlopen(LIBRARIES[library][0], RTLD_NOW);
    *function = handle ? dlsym(handle, LIBRARIES[library][1]) : NULL;
    return handle;
}

static void assert_found(const void *address)
{
    Dl_info info;
    struct link_map *map = NULL;
    mt_binary found = {0}, usual = {0};
    assert_true(dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP));
    assert_true(mt_binary_search(address, &found) && mt_binary_at(address, &usual));
    assert_ptr_equal(found.map, map);
    assert_ptr_equal(found.start, info.dli_fbase);
    assert_ptr_equal(found.rule_index, usual.rule_index);
    assert_non_null(found.rule_index);
}

static void the_program_libc_and_the_loader_are_found(void **state)
{
    assert_found(load);
    assert_found(dlsym(RTLD_DEFAULT, "getpid"));
    assert_found(&_r_debug.r_map->l_next->l_ld[0]);
    assert_found((const void *)_r_debug.r_brk);
}

static void code_that_was_compiled_at_run_time_is_in_no_binary(void **state)
{
    mt_binary found;
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_false(mt_binary_search(page, &found));
    assert_false(mt_binary_search(NULL, &found));
    munmap(page, 1);
}

static void a_library_is_found_only_while_it_is_loaded(void **state)
{
    for (int round = 0; round < 10; round++) {
        const void *function = NULL;
        mt_binary found;
        void *handle = load(round % 2, &function);
        assert_found(function);
        assert_found(function); /* by its hint */
        dlclose(handle);
        Dl_info info;
        assert_int_equal(mt_binary_search(function, &found), dladdr(function, &info) != 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_program_libc_and_the_loader_are_found),
        cmocka_unit_test(code_that_was_compiled_at_run_time_is_in_no_binary),
        cmocka_unit_test(a_library_is_found_only_while_it_is_loaded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
