/* The core, started in this very process, so that the sanitizers run with the wrappers on. The
 * core's own object is never rebound, so the tests call what dlsym gives, as a library would. */
#include "unit.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dice.h"
#include "probe/heap_test.h"
#include "probe/objects.h"
#include "probe/rebind.h"
#include "runtime/core.h"

#define WRAPPED(function) ((__typeof__(&(function)))dlsym(RTLD_DEFAULT, #function))

enum { THREADS = 4, PLACES = 256, REQUESTS = 300, CALLS_PER_REQUEST = 100, PAGE = 4096 };

static void ignore_growth(mt_account *account)
{
}

static const mt_core_options OPTIONS = {.events = {.grew = ignore_growth}};

static void close_account(mt_account *account)
{
    mt_core_bind(NULL);
    if (mt_enter()) {
        mt_core_end(account, NULL);
        mt_leave();
    }
}

/* Every thread takes blocks from these places, and so frees what the others have made. */
static _Atomic(void *) places[PLACES];
static mt_account accounts[THREADS];

static void serve(mt_account *account)
{
    dice with = dice_for((uint64_t)(account - accounts));
    void *(*resize)(void *, size_t) = WRAPPED(realloc);
    void *(*clear)(size_t, size_t) = WRAPPED(calloc);
    void (*release)(void *) = WRAPPED(free);
    for (int request = 0; request < REQUESTS; request++) {
        mt_core_open(account);
        void *pages =
            WRAPPED(mmap)(NULL, 2UL * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int call = 0; call < CALLS_PER_REQUEST; call++) {
            size_t size = 1 + (size_t)roll(&with, 20000);
            void *block = atomic_exchange(&places[roll(&with, PLACES)], clear(1, size));
            release(call % 2 ? resize(block, size) : block);
        }
        WRAPPED(munmap)(pages, 2UL * PAGE);
        close_account(account);
    }
}

/* These start before the core and never end: libc allocates for a thread before ThreadSanitizer
 * knows of it, and frees after. They pass the gate once running, to serve, and once done. */
static pthread_barrier_t gate;

static void *run_thread(void *account)
{
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    serve(account);
    pthread_barrier_wait(&gate);
    pause();
    return NULL;
}

static int start_core(void **state)
{
    pthread_barrier_init(&gate, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, run_thread, &accounts[i]), 0);
    }
    pthread_barrier_wait(&gate);
    return mt_core_start(&OPTIONS).obstacle != NULL;
}

static void threads_that_free_each_others_blocks_leave_nothing_kept(void **state)
{
    int64_t before = mt_owner_bytes(&mt_background);
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    for (int i = 0; i < THREADS; i++) {
        assert_true(accounts[i].meter.heap_calls >= CALLS_PER_REQUEST);
    }
    assert_in_range(mt_owner_bytes(&mt_background) - before, MT_MIB, 5 * MT_MIB);
    for (int i = 0; i < PLACES; i++) {
        WRAPPED(free)(places[i]);
    }
    assert_int_equal(mt_owner_bytes(&mt_background), before);
}

/* How many MiB a forked process's background keeps after it has allocated two. */
static int kept_in_a_fork(bool restarts)
{
    pid_t pid = fork();
    if (!pid) {
        if (restarts && mt_core_restart(&OPTIONS).obstacle) {
            _exit(UINT8_MAX);
        }
        places[0] = WRAPPED(malloc)(2 * MT_MIB);
        _exit((int)(mt_owner_bytes(&mt_background) / MT_MIB));
    }
    int status = 0;
    waitpid(pid, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void a_fork_is_inert_unless_it_restarts_with_an_empty_ledger(void **state)
{
    void *inherited = WRAPPED(malloc)(5 * MT_MIB);
    pthread_mutex_lock(&mt_the_ledger.lock);
    int inert = kept_in_a_fork(false);
    pthread_mutex_unlock(&mt_the_ledger.lock);
    assert_int_equal(inert, 5);
    assert_int_equal(kept_in_a_fork(true), 2);
    WRAPPED(free)(inherited);
}

static sigjmp_buf out_of_wrapper;

static void jump_out(int signal)
{
    siglongjmp(out_of_wrapper, 1);
}

static void a_thread_is_measured_again_after_a_jump_out_of_a_wrapper(void **state)
{
    (void)signal(SIGUSR1, jump_out);
    if (!sigsetjmp(out_of_wrapper, true) && mt_enter_ledger()) {
        (void)raise(SIGUSR1);
    }
    (void)signal(SIGUSR1, SIG_DFL);
    assert_false(mt_enter());
    mt_recover_from_jump();
    int64_t before = mt_owner_bytes(&mt_background);
    void *block = WRAPPED(malloc)(2 * MT_MIB);
    assert_in_range(mt_owner_bytes(&mt_background) - before, 2 * MT_MIB, 3 * MT_MIB);
    WRAPPED(free)(block);
}

/* One of libc's slots, which a test hides from the probe. */
typedef struct {
    const char *name;
    const mt_object *libc;
    void *value;
} gap;

static void write_slot(const mt_slot *slot, void *context)
{
    const gap *wanted = context;
    if (!strcmp(slot->name, wanted->name)) {
        assert_int_equal(mt_slot_write(wanted->libc, slot->place, wanted->value), 0);
    }
}

static void the_self_test_names_each_function_that_libc_calls_unseen(void **state)
{
    static const char *const NAMES[] = {"malloc", "realloc", "calloc", "free"};
    mt_objects objects = mt_objects_list();
    const mt_object *libc = objects.items;
    while (!mt_extent_has(libc->whole, mt_real_function("gnu_get_libc_version"))) {
        libc++;
    }
    for (size_t i = 0; i < MT_COUNT_OF(NAMES); i++) {
        mt_object_each_slot(libc, write_slot, &(gap){NAMES[i], libc, mt_real_function(NAMES[i])});
        const char *said = mt_heap_test();
        mt_object_each_slot(libc, write_slot,
                            &(gap){NAMES[i], libc, dlsym(RTLD_DEFAULT, NAMES[i])});
        assert_non_null(said);
        assert_non_null(strstr(said, NAMES[i]));
    }
    mt_objects_free(objects);
}

static void after_an_undo_nothing_leads_to_a_wrapper(void **state)
{
    void *real = mt_real_function("malloc");
    assert_ptr_not_equal(WRAPPED(malloc), real);
    mt_rebind_undo();
    assert_ptr_equal(WRAPPED(malloc), real);
    assert_string_equal(mt_heap_test(), "this libc's own calls to malloc cannot be seen");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fork_is_inert_unless_it_restarts_with_an_empty_ledger),
        cmocka_unit_test(threads_that_free_each_others_blocks_leave_nothing_kept),
        cmocka_unit_test(a_thread_is_measured_again_after_a_jump_out_of_a_wrapper),
        cmocka_unit_test(the_self_test_names_each_function_that_libc_calls_unseen),
        cmocka_unit_test(after_an_undo_nothing_leads_to_a_wrapper)};
    return cmocka_run_group_tests(tests, start_core, NULL);
}
