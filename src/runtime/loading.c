#include "runtime/loading.h"

#include <string.h>

#include "base/process.h"
#include "probe/stack.h"
#include "runtime/runtimes.h"

/* A look at the stack costs about 20 µs, which ordinary requests are spared. */
enum { FIRST_LOOK_BYTES = 4 << 20 };

static bool has_loader;
static mt_word loaded_bytes; /* by all requests of this worker */

void mt_loading_start(void)
{
    has_loader = mt_runtime_is_loaded(&mt_python) || mt_runtime_is_loaded(&mt_ruby);
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

/* Ruby's own require has no frame, but RubyGems', Zeitwerk's and Bootsnap's have, and so has the
 * body of a class. A file's top level tells nothing: the server's own is on every stack. */
static bool is_loader(const char *file, const char *function)
{
    bool is_ruby = strstr(file, ".rb") != NULL;
    return starts_with(file, "<frozen importlib._bootstrap") ||
           (is_ruby && (!strcmp(function, "require") || starts_with(function, "<class:") ||
                        starts_with(function, "<module:")));
}

static bool is_loading(void)
{
    mt_stack stack;
    mt_stack_take(&stack);
    for (const mt_stack_frame *frame = stack.frames; frame < stack.frames + stack.depth; frame++) {
        if (frame->is_script && is_loader(stack.texts + frame->file, stack.texts + frame->name)) {
            return true;
        }
    }
    return false;
}

void mt_loading_note_growth(mt_account *account)
{
    mt_meter *meter = &account->meter;
    int64_t bytes = mt_meter_peak(meter), step_bytes = bytes - meter->last_step_bytes;
    meter->last_step_bytes = bytes;
    if (!has_loader || bytes < FIRST_LOOK_BYTES || !is_loading()) {
        return;
    }
    /* What is loaded once stays. Code that loads again and again, and a server that runs inside an
     * import, soon pass the worker's own size. */
    if (MT_ADD(loaded_bytes, step_bytes) > mt_process_own_size().anon_bytes) {
        return;
    }
    meter->loaded_bytes += step_bytes;
    pthread_mutex_lock(&mt_the_ledger.lock);
    mt_ledger_transfer(&mt_the_ledger, &account->owner, &mt_background);
    pthread_mutex_unlock(&mt_the_ledger.lock);
}
