#include "runtime/python_gil.h"

#include "account/account.h"
#include "inspect/schedule.h"
#include "probe/rebind.h"
#include "runtime/python_heap.h"
#include "runtime/python_objects.h"
#include "runtime/python_profile.h"

static struct {
    void *(*save_thread)(void);
    void (*restore_thread)(void *);
    void (*acquire_thread)(void *);
    void (*release_thread)(void *);
    void (*release_state)(int);
} real;

static pthread_key_t saved_state;
static bool is_bound;
static const mt_object_model *model; /* NULL for a Python that is not known */

void mt_python_gil_start(void)
{
    model = mt_python_objects_start();
    mt_python_profile_start(model);
}

MT_WARM void mt_python_pause(void)
{
    if (model && mt_thread.account) {
        mt_python_profile_pause();
        mt_inspect_if_due(model);
        mt_python_heap_review(mt_thread.account);
    }
}

static void *wrap_save_thread(void)
{
    void *state = real.save_thread();
    pthread_setspecific(saved_state, mt_thread.account ? state : NULL);
    return state;
}

static void wrap_restore_thread(void *state)
{
    pthread_setspecific(saved_state, NULL);
    real.restore_thread(state);
}

static void wrap_acquire_thread(void *state)
{
    pthread_setspecific(saved_state, NULL);
    real.acquire_thread(state);
}

static void wrap_release_thread(void *state)
{
    mt_python_pause();
    real.release_thread(state);
}

static void wrap_release_state(int state)
{
    mt_python_pause();
    real.release_state(state);
}

void mt_python_gil_bind(void)
{
    static const mt_binding functions[] = {
        {"PyEval_SaveThread", wrap_save_thread, &real.save_thread, MT_FROM_ORDINARY},
        {"PyEval_RestoreThread", wrap_restore_thread, &real.restore_thread, MT_FROM_ORDINARY},
        {"PyEval_AcquireThread", wrap_acquire_thread, &real.acquire_thread, MT_FROM_ORDINARY},
        {"PyEval_ReleaseThread", wrap_release_thread, &real.release_thread, MT_FROM_ORDINARY},
        {"PyGILState_Release", wrap_release_state, &real.release_state, MT_FROM_ORDINARY}};
    is_bound = !pthread_key_create(&saved_state, NULL) &&
               !mt_rebind_add(functions, MT_COUNT_OF(functions));
}

void *mt_python_saved_state(void)
{
    return is_bound ? pthread_getspecific(saved_state) : NULL;
}
