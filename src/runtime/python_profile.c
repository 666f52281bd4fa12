#include "runtime/python_profile.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

#include "account/labels.h"
#include "base/clock.h"
#include "inspect/retention.h"
#include "runtime/python_objects.h"
#include "runtime/runtime.h"

static struct {
    int (*Py_IsInitialized)(void);
    int (*PyGILState_Ensure)(void);
    void (*PyGILState_Release)(int);
    void *(*PyEval_SaveThread)(void);
    void (*PyEval_RestoreThread)(void *);
} python;

static const mt_object_model *model; /* or NULL */

static bool can_read(uintptr_t address, size_t words)
{
    return address && address % sizeof address == 0 && mt_is_readable(address) &&
           mt_is_readable(address + (words - 1) * sizeof address);
}

/* A list's items can be classes too, but then a pointer comes before them. */
static bool is_reference_count(uintptr_t word, bool may_be_dead)
{
    enum { MOST_REFERENCES = 1 << 22 };
    return word ? word < MOST_REFERENCES || word == UINT32_MAX : may_be_dead;
}

/* Only a string of the class str itself has its characters in its own block. */
static void read_text(mt_value string, int64_t most_bytes, mt_block_label *label)
{
    enum { LENGTH_WORD = 2, STATE_WORD = 4, WIDTH_SHIFT = 2, WIDTHS = 8 };
    enum { COMPACT = 1 << 5, ASCII = 1 << 6 };
    uintptr_t state = mt_word_at(string, STATE_WORD), length = mt_word_at(string, LENGTH_WORD);
    size_t head_words = mt_py.minor_version < 12 ? (state & ASCII ? 6 : 9) : state & ASCII ? 5 : 7;
    uintptr_t start = string + head_words * sizeof string;
    size_t bytes = length * (state >> WIDTH_SHIFT & (WIDTHS - 1));
    if (state & COMPACT && length < (size_t)most_bytes && bytes < (size_t)most_bytes &&
        mt_is_readable((start + bytes) & -sizeof start)) {
        label->text = (const char *)start;
        label->length = bytes;
    }
}

/* An object lies at the start of its block, or after what the collector keeps there. */
static void label_block(uintptr_t address, bool is_released)
{
    mt_sampled_block block;
    if (!mt_label_is_wanted(address, MT_HEAP, &block)) {
        return;
    }
    for (int word = 0; word < MT_FIRST_WORDS; word += 2) {
        const mt_python_type *type = (const mt_python_type *)block.words[word + 1];
        int64_t head_bytes = word * (int64_t)sizeof address;
        if (is_reference_count(block.words[word], is_released) &&
            mt_python_is_class((uintptr_t)type, can_read) &&
            mt_python_head_bytes(type) == head_bytes &&
            head_bytes + type->basic_size <= 2 * block.size_class_bytes) {
            char name[MT_NAME_SIZE];
            mt_block_label label = {.class_name = name};
            mt_python_name_class((mt_value)type, name);
            /* One that is being resized is not yet filled. */
            if (type->flags & MT_PY_STR && !word && !(is_released && block.words[word])) {
                read_text(address, block.size_class_bytes, &label);
            }
            mt_label_set(address, MT_HEAP, &label);
            return;
        }
    }
}

void mt_python_profile_release(const void *block)
{
    if (model && mt_is_profiled(mt_thread.account)) {
        int saved = errno;
        label_block((uintptr_t)block, true);
        errno = saved;
    }
}

/* The thread that checks what is retained. Python ends it at exit, as it does a daemon thread. */

static void *run_thread(void *unused)
{
    if (python.Py_IsInitialized()) {
        int state = python.PyGILState_Ensure();
        mt_retention_run();
        python.PyGILState_Release(state);
    }
    return NULL;
}

static bool start_thread(void)
{
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool is_started = !pthread_create(&thread, NULL, run_thread, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (is_started) {
        pthread_detach(thread);
    }
    return is_started;
}

static void sleep_thread(int64_t micros)
{
    void *state = python.PyEval_SaveThread();
    nanosleep(
        &(struct timespec){micros / MT_MICROS_PER_SECOND, micros % MT_MICROS_PER_SECOND * 1000},
        NULL);
    if (!python.Py_IsInitialized()) {
        pthread_exit(NULL);
    }
    python.PyEval_RestoreThread(state);
}

MT_WARM void mt_python_profile_pause(void)
{
    static const mt_script_thread THREAD = {start_thread, sleep_thread};
    if (MT_LIKELY(!mt_is_profiled(mt_thread.account)) || !model) {
        return;
    }
    int saved = errno;
    for (int place = 0; (place = mt_label_next_wanted(place));) {
        label_block(MT_LOAD(mt_the_ledger.entries[place].address), false);
    }
    mt_retention_check_soon(model, &THREAD);
    errno = saved;
}

void mt_python_profile_start(const mt_object_model *known)
{
    if (MT_FIND(python, Py_IsInitialized) && MT_FIND(python, PyGILState_Ensure) &&
        MT_FIND(python, PyGILState_Release) && MT_FIND(python, PyEval_SaveThread) &&
        MT_FIND(python, PyEval_RestoreThread)) {
        model = known;
    }
}
