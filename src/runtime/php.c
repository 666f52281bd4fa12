/* A PHP script's life. PHP frees everything before its handler returns, and reuses chunks from
 * earlier scripts, so the peak is asked of the engine when the script's last line has run.
 *
 * What is done here needs no headers and holds for any version; the frames and the heap's blocks
 * are in files of their own. */
#include "runtime/php.h"

#include <string.h>
#include <unistd.h>

#include "account/apply_policy.h"
#include "probe/mappings.h"
#include "runtime/runtime.h"

#ifdef HAVE_PHP
#include <php_version.h>

#include "runtime/php_frames.h"
#include "runtime/php_heap.h"
#define WITH_HEADERS(call) call
#else
#define WITH_HEADERS(call) false
#endif

enum { CHUNK_BYTES = 2 * MT_MIB };

/* How sapi_module_struct has begun since PHP 4. */
typedef struct {
    const char *name, *pretty_name;
    void *startup, *shutdown;
    int (*activate)(void), (*deactivate)(void);
} server_interface;

typedef void error_observer(int type, void *file, uint32_t line, void *message);

static struct {
    size_t (*zend_memory_usage)(bool counts_whole_chunks);
    size_t (*zend_memory_peak_usage)(bool counts_whole_chunks);
    bool (*zend_alloc_in_memory_limit_error_reporting)(void);
    void (*zend_observer_error_register)(error_observer *);
    server_interface *sapi_module;
    const void *executor_globals; /* absent where each thread has an engine */
} php;

static server_interface real;
static bool has_frames, is_fpm;
static void (*script_watcher)(void);

MT_WARM static void note_peak(void)
{
    mt_account *account = mt_thread.account;
    if (account) {
        int64_t script_bytes = (int64_t)php.zend_memory_peak_usage(false);
        mt_account_reach(account, mt_meter_held(&account->meter) + script_bytes);
    }
}

static void begin_script(void)
{
    (void)WITH_HEADERS(mt_php_heap_begin());
}

/* Before PHP frees the script's values. */
MT_WARM static void note_last_line(void)
{
    if (script_watcher && mt_thread.account) {
        script_watcher();
    }
}

void mt_php_watch_scripts(void (*watcher)(void))
{
    script_watcher = watcher;
}

bool mt_php_is_known(void)
{
    return has_frames;
}

static void end_script(void)
{
    (void)WITH_HEADERS(mt_php_heap_end());
    if (mt_thread.account) {
        mt_thread.account->meter.interpreter_mapped = 0;
    }
    note_peak();
}

/* A mod_wsgi daemon has an agent and may have inherited mod_php, but its threads run no script. */
MT_WARM static void begin(mt_script_figures *unused)
{
    if (is_fpm) {
        begin_script();
    }
}

MT_WARM static void end(mt_script_figures *unused)
{
    if (is_fpm) {
        end_script();
    }
}

MT_WARM static int activate(void)
{
    begin_script();
    return real.activate ? real.activate() : 0;
}

/* After shutdown functions, destructors and output callbacks, and before the heap is emptied. */
MT_WARM static int deactivate(void)
{
    end_script();
    return real.deactivate ? real.deactivate() : 0;
}

MT_WARM static void observe_error(int type, void *file, uint32_t line, void *message)
{
    enum { FATAL_ERROR = 1 };
    mt_account *account = mt_thread.account;
    if (account && type & FATAL_ERROR && php.zend_alloc_in_memory_limit_error_reporting()) {
        account->meter.is_exhausted = true;
        if (has_frames) {
            (void)WITH_HEADERS(mt_php_frames_blame_refusal(account, file, line, message));
        }
    }
}

/* Samples a mapping whose block the heap's handlers do not see. If a mapping is not aligned, PHP
 * unmaps it and maps a larger one to trim; only that retry is sampled. */
static void offer_mapping(mt_capture *capture, uintptr_t start, int64_t bytes, bool is_offered)
{
    int64_t first_bytes = capture->last_script_mapping;
    bool is_retry = first_bytes && bytes == first_bytes + CHUNK_BYTES - getpagesize();
    bool will_retry = !is_retry && start % CHUNK_BYTES;
    capture->last_script_mapping = is_offered && will_retry ? bytes : 0;
    bytes = is_retry ? first_bytes : bytes;
    if ((is_retry || (is_offered && !will_retry)) && mt_capture_picks(capture, bytes)) {
        mt_capture_pick(capture, MT_SCRIPT, bytes, NULL, MT_ALIGN(start, CHUNK_BYTES), false);
    }
}

/* Mappings are sampled too: the allocation that starts the following of a request is under way
 * before the handlers are set, and without PHP's headers there are no handlers. */
static void note_mapping(uintptr_t start, int64_t bytes)
{
    mt_account *account = mt_thread.account;
    if (!account) {
        return;
    }
    bool was_followed = WITH_HEADERS(mt_php_heap_is_followed());
    mt_meter *meter = &account->meter;
    /* Chunks from earlier scripts are used without being mapped. Where each thread has an engine,
     * this mapping may be for the very heap that would be asked. */
    int64_t used_bytes = php.executor_globals ? (int64_t)php.zend_memory_usage(false) : 0;
    meter->interpreter_mapped = mt_max(meter->interpreter_mapped, used_bytes) + bytes;
    if (mt_meter_running_bytes(meter) > meter->alarm_bytes) {
        mt_account_alarm(account);
    }
    if (mt_capture_sees_scripts(&account->capture)) {
        bool is_followed = WITH_HEADERS(mt_php_heap_is_followed());
        offer_mapping(&account->capture, start, bytes,
                      !is_followed || (!was_followed && bytes > CHUNK_BYTES));
    }
}

static void note_unmapping(uintptr_t start, int64_t bytes)
{
    if (mt_thread.account) {
        mt_meter *meter = &mt_thread.account->meter;
        meter->interpreter_mapped = mt_max(meter->interpreter_mapped - bytes, 0);
    }
    mt_capture_free(start);
}

/* Between scripts the heap is its first chunk, and those that it expects to need again. */
MT_WARM static int64_t cached_bytes(void)
{
    return php.executor_globals ? (int64_t)php.zend_memory_usage(true) - CHUNK_BYTES : 0;
}

static void bind(void)
{
    if (MT_FIND(php, zend_memory_usage) && MT_FIND(php, zend_memory_peak_usage)) {
        mt_mappings_divert(php.zend_memory_usage,
                           &(mt_script_mappings){note_mapping, note_unmapping});
        (void)WITH_HEADERS(mt_php_heap_bind());
    }
}

static bool start(void)
{
    if (!php.zend_memory_peak_usage || !MT_FIND(php, sapi_module)) {
        return false;
    }
    (void)MT_FIND(php, executor_globals);
    real = *php.sapi_module;
    is_fpm = real.name && !strcmp(real.name, "fpm-fcgi");
    php.sapi_module->activate = activate;
    php.sapi_module->deactivate = deactivate;
    if (MT_FIND(php, zend_alloc_in_memory_limit_error_reporting) &&
        MT_FIND(php, zend_observer_error_register)) {
        php.zend_observer_error_register(observe_error);
    }
    has_frames = WITH_HEADERS(mt_php_frames_start());
    if (has_frames) {
        (void)WITH_HEADERS(mt_php_heap_start(&(mt_php_events){note_peak, note_last_line}));
    }
    return has_frames;
}

const mt_runtime mt_php = {
    .name = "PHP",
    .symbol = "zend_memory_peak_usage",
    .bind = bind,
    .start = start,
    .begin = begin,
    .end = end,
    .cached_bytes = cached_bytes,
#ifdef HAVE_PHP
    .version = MT_VERSION(PHP_MAJOR_VERSION, PHP_MINOR_VERSION),
    .follow = mt_php_heap_follow,
#endif
};
