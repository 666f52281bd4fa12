/* PHP lets custom handlers stand in for its heap. These pass each call on to that very heap, so the
 * limit and the figures stay as they were. But PHP acts differently while it has any handlers: it
 * will not compact the heap, it denies that a block is its own, and it ends a script by freeing
 * each value in turn. So they are taken off around all of that. */
#include "runtime/php_heap.h"

#include <php.h>

#include "account/capture.h"
#include "probe/rebind.h"
#include "runtime/runtime.h"

static struct {
    MT_POINTER_TO(zend_mm_get_heap);
    MT_POINTER_TO(zend_mm_set_custom_handlers);
    MT_POINTER_TO(is_zend_mm);
    MT_POINTER_TO(_zend_mm_alloc);
    MT_POINTER_TO(_zend_mm_realloc);
    MT_POINTER_TO(_zend_mm_free);
    MT_POINTER_TO(_zend_mm_block_size);
    MT_POINTER_TO(zend_hash_str_find);
    MT_POINTER_TO(compiler_globals);
    MT_POINTER_TO(module_registry);
} php;

static struct {
    bool (*is_zend_ptr)(const void *);
    zif_handler gc_mem_caches, memory_reset_peak_usage;
    zend_result (*request_shutdown)(SHUTDOWN_FUNC_ARGS);
} real;

static mt_php_events events;
static const mt_thread_state *script_thread; /* NULL between scripts */
static zend_mm_heap *heap;                   /* NULL unless followed */

static void *follow_alloc(size_t size);
static void *follow_realloc(void *old, size_t size);
static void follow_free(void *block);

static void take_handlers_off(void)
{
    if (heap) {
        php.zend_mm_set_custom_handlers(heap, NULL, NULL, NULL);
    }
}

static void put_handlers_on(void)
{
    if (heap) {
        php.zend_mm_set_custom_handlers(heap, follow_alloc, follow_free, follow_realloc);
    }
}

/* With the handlers off: later versions give 0 while there are any. */
static int64_t size_of(void *block)
{
    return block ? (int64_t)php._zend_mm_block_size(heap, block) : 0;
}

static void offer(void *block, int64_t size)
{
    mt_capture *capture = mt_thread_capture();
    if (mt_capture_sees_scripts(capture) && MT_UNLIKELY(mt_capture_picks(capture, size))) {
        mt_capture_pick(capture, MT_SCRIPT, size, NULL, (uintptr_t)block, false);
    }
}

/* At the memory limit the inner call may never return. The handlers then stay off. */
static void *follow_alloc(size_t size)
{
    take_handlers_off();
    void *block = php._zend_mm_alloc(heap, size);
    int64_t new_size = size_of(block);
    put_handlers_on();
    offer(block, new_size);
    return block;
}

/* A string that is appended to grows where it is. Only the growth is new, or each append to a large
 * one would be sampled. */
static void *follow_realloc(void *old, size_t size)
{
    take_handlers_off();
    int64_t old_size = size_of(old);
    void *block = php._zend_mm_realloc(heap, old, size);
    int64_t new_size = size_of(block);
    put_handlers_on();
    if (old && block && (block != old || new_size < old_size)) {
        mt_capture_free((uintptr_t)old);
        old_size = 0;
    }
    offer(block, mt_max(new_size - old_size, 0));
    return block;
}

/* A worker that is told to exit in mid-script hands over the heap itself. */
static void follow_free(void *block)
{
    if (block != heap) {
        mt_capture_free((uintptr_t)block);
        php._zend_mm_free(heap, block);
    }
}

/* FFI asks this to choose between efree and free. */
static bool wrap_is_zend_ptr(const void *block)
{
    take_handlers_off();
    bool is_ours = real.is_zend_ptr(block);
    put_handlers_on();
    return is_ours;
}

static ZEND_NAMED_FUNCTION(wrap_gc_mem_caches)
{
    take_handlers_off();
    real.gc_mem_caches(INTERNAL_FUNCTION_PARAM_PASSTHRU);
    put_handlers_on();
}

static ZEND_NAMED_FUNCTION(wrap_memory_reset_peak_usage)
{
    events.resets_peak();
    real.memory_reset_peak_usage(INTERNAL_FUNCTION_PARAM_PASSTHRU);
}

MT_WARM void mt_php_heap_end(void)
{
    take_handlers_off();
    heap = NULL;
    script_thread = NULL;
}

/* The standard extension is told after the script's last line, and before its values go. */
MT_WARM static zend_result wrap_request_shutdown(SHUTDOWN_FUNC_ARGS)
{
    mt_php_heap_end();
    events.has_run();
    return real.request_shutdown(SHUTDOWN_FUNC_ARGS_PASSTHRU);
}

void mt_php_heap_bind(void)
{
    static const mt_binding owns = {"is_zend_ptr", wrap_is_zend_ptr, &real.is_zend_ptr,
                                    MT_FROM_ANY};
    mt_rebind_add(&owns, 1);
}

/* A function that is disabled, or newer than this PHP, is not in the table. */
static zif_handler replace_function(const char *name, zif_handler wrapper)
{
    const zval *entry =
        php.zend_hash_str_find(php.compiler_globals->function_table, name, strlen(name));
    if (!entry || Z_FUNC_P(entry)->type != ZEND_INTERNAL_FUNCTION) {
        return NULL;
    }
    zif_handler handler = Z_FUNC_P(entry)->internal_function.handler;
    Z_FUNC_P(entry)->internal_function.handler = wrapper;
    return handler;
}

void mt_php_heap_start(const mt_php_events *given)
{
    if (!MT_FIND(php, zend_mm_get_heap) || !MT_FIND(php, zend_mm_set_custom_handlers) ||
        !MT_FIND(php, is_zend_mm) || !MT_FIND(php, _zend_mm_alloc) ||
        !MT_FIND(php, _zend_mm_realloc) || !MT_FIND(php, _zend_mm_free) ||
        !MT_FIND(php, _zend_mm_block_size) || !MT_FIND(php, zend_hash_str_find) ||
        !MT_FIND(php, compiler_globals) || !MT_FIND(php, module_registry)) {
        return;
    }
    events = *given;
    real.gc_mem_caches = replace_function("gc_mem_caches", wrap_gc_mem_caches);
    real.memory_reset_peak_usage =
        replace_function("memory_reset_peak_usage", wrap_memory_reset_peak_usage);
    zend_module_entry *standard =
        Z_PTR_P(php.zend_hash_str_find(php.module_registry, ZEND_STRL("standard")));
    real.request_shutdown = standard->request_shutdown_func;
    standard->request_shutdown_func = wrap_request_shutdown;
}

MT_WARM void mt_php_heap_begin(void)
{
    if (real.request_shutdown) {
        script_thread = &mt_thread;
        mt_php_heap_follow();
    }
}

/* Handlers that are there already are another profiler's, or those of USE_ZEND_ALLOC=0. */
MT_WARM void mt_php_heap_follow(void)
{
    if (script_thread == &mt_thread && !heap && mt_capture_sees_scripts(mt_thread_capture()) &&
        php.is_zend_mm()) {
        heap = php.zend_mm_get_heap();
        put_handlers_on();
    }
}

bool mt_php_heap_is_followed(void)
{
    return heap != NULL;
}
