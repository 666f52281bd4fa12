/* Ruby's frames and counters, through the functions that it has for profilers. Most sites bring a
 * Ruby of their own, so no layout is used and no header is needed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "account/capture.h"
#include "account/garbage.h"
#include "account/labels.h"
#include "inspect/schedule.h"
#include "probe/cpu.h"
#include "probe/mappings.h"
#include "probe/stack.h"
#include "runtime/ruby_hooks.h"
#include "runtime/ruby_objects.h"
#include "runtime/runtime.h"

/* Objects that fit in a slot never reach malloc. They lie in heap pages that all routes share, and
 * the route that maps the next page is the one with the most temporary data. So a page counts
 * towards the peak, but as no route's leak. Ruby maps twice a page's size to align it. Larger
 * mappings are stacks. */
enum { LARGEST_PAGE_BYTES = 64 * MT_KIB };

static void note_mapping(uintptr_t start, int64_t bytes)
{
    mt_account *account = mt_thread.account;
    if (account && bytes <= 2 * (int64_t)LARGEST_PAGE_BYTES) {
        mt_account_take(account, bytes);
        /* A profile samples the objects themselves. */
        if (!(mt_is_profiled(account) && account->meter.wants_objects) &&
            mt_capture_picks(&account->capture, bytes / 2)) {
            mt_capture_pick(&account->capture, MT_SCRIPT, bytes / 2, NULL, 0, false);
        }
    }
}

static void note_unmapping(uintptr_t start, int64_t bytes)
{
    if (mt_thread.account && bytes <= LARGEST_PAGE_BYTES) {
        mt_account_give_back(mt_thread.account, bytes);
    }
}

static void bind_pages(void)
{
    mt_mappings_divert(dlsym(RTLD_DEFAULT, mt_ruby.symbol),
                       &(mt_script_mappings){note_mapping, note_unmapping});
}

enum { MOST_FRAMES = 300 }; /* a view in Rails is about 150 deep */

/* 3.1 brought GC.total_time. */
enum { OLDEST_VERSION = 301, FIRST_WITH_M_TO_N = 303, NEWEST_VERSION = 400 };
#define KNOWN_VERSIONS "3.1 to 4.0"

/* Ruby's VALUE: an object's address, a Fixnum (2n + 1), or a small constant such as nil. */
typedef uintptr_t value;
enum { LARGEST_CONSTANT = 0xff };

static struct {
    const int *ruby_api_version;
    int (*ruby_thread_has_gvl_p)(void);
    int (*rb_postponed_job_register_one)(unsigned flags, void (*job)(void *), void *data);
    int (*rb_during_gc)(void);
    void (*ruby_vm_at_exit)(void (*hook)(void *vm));
    int (*rb_profile_frames)(int first, int most, value *frames, int *lines);
    value (*rb_profile_frame_path)(value frame);
    value (*rb_profile_frame_label)(value frame);
    value (*rb_profile_frame_first_lineno)(value frame);
    int (*rb_sourceline)(void);
    value (*rb_gc_latest_gc_info)(value key);
    char *(*rb_string_value_ptr)(volatile value *string);
    size_t (*rb_gc_stat)(value key);
    size_t (*rb_gc_count)(void);
    uintptr_t (*rb_intern)(const char *name);
    value (*rb_id2sym)(uintptr_t id);
    value (*rb_funcallv)(value receiver, uintptr_t id, int count, const value *arguments);
    const value *rb_mGC;
} ruby;

static const mt_object_model *model; /* or NULL */

/* Under the GVL. */
static int64_t begun_requests, running_requests;

/* For a path or a label, which is nil or a string that ends with a NUL. */
static mt_chars chars_of(value text)
{
    return (mt_chars){text > LARGEST_CONSTANT ? ruby.rb_string_value_ptr(&text) : NULL, SIZE_MAX};
}

/* The keys that tell whether a collection is in its marking phase; 0 at first. */
static value state_key, marking_state;

/* Ruby gives no line for an innermost frame that a JIT has compiled, since the frame's program
 * counter may be left over from another method. Compiled code sets it before each call that can
 * start a collection. That leaves the write barrier, which calls malloc only during marking. */
static int line_of_compiled(value frame)
{
    if (ruby.rb_profile_frame_path(frame) <= LARGEST_CONSTANT) {
        return 0;
    }
    return state_key && ruby.rb_gc_latest_gc_info(state_key) != marking_state
               ? ruby.rb_sourceline()
               : (int)(ruby.rb_profile_frame_first_lineno(frame) >> 1);
}

/* While it collects, the objects that describe frames may be on the move. */
static void read_frames(mt_script_walk *walk)
{
    value frames[MOST_FRAMES];
    int lines[MOST_FRAMES];
    if (walk->interrupted || !ruby.ruby_thread_has_gvl_p() || ruby.rb_during_gc()) {
        return;
    }
    int count = ruby.rb_profile_frames(0, MOST_FRAMES, frames, lines);
    if (count && !lines[0]) {
        lines[0] = line_of_compiled(frames[0]);
    }
    for (int i = 0; i < count; i++) {
        /* A method that is written in C has no line. */
        if (lines[i] > 0 &&
            !mt_walk_add(walk, &(mt_script_frame){
                                   .file = chars_of(ruby.rb_profile_frame_path(frames[i])),
                                   .function = chars_of(ruby.rb_profile_frame_label(frames[i])),
                                   .line = (uint32_t)lines[i]})) {
            return;
        }
    }
}

static bool is_collecting(const ucontext_t *interrupted)
{
    return ruby.ruby_thread_has_gvl_p() && ruby.rb_during_gc();
}

static void resume_sample(void *unused)
{
    mt_cpu_resume();
}

/* A signal may come while a frame is half made, and rb_profile_frames would trust it. */
static bool defer(void)
{
    return ruby.rb_postponed_job_register_one(0, resume_sample, NULL) != 0;
}

static bool find_counters(void)
{
    return MT_FIND(ruby, rb_gc_stat) && MT_FIND(ruby, rb_gc_count) && MT_FIND(ruby, rb_intern) &&
           MT_FIND(ruby, rb_id2sym) && MT_FIND(ruby, rb_funcallv) && MT_FIND(ruby, rb_mGC);
}

static value objects_key;
static uintptr_t time_method;

/* GC.stat has the time too, but in whole milliseconds. As in any call of a method, Ruby may raise
 * another thread's exception here, such as a timeout's, and jump past the caller. */
MT_WARM static int64_t read_gc_micros(void)
{
    value nanos = ruby.rb_funcallv(*ruby.rb_mGC, time_method, 0, NULL);
    return nanos & 1 ? (int64_t)(nanos >> 1) / 1000 : MT_ABSENT;
}

static void note_sample(const void *block, int64_t weight)
{
    mt_garbage_restore_meter();
}

/* Ruby makes its own symbols for the collector's state at the first question, which must not be
 * inside malloc. A symbol that is made from C is never freed or moved. */
static void make_symbols(void)
{
    objects_key = ruby.rb_id2sym(ruby.rb_intern("total_allocated_objects"));
    time_method = ruby.rb_intern("total_time");
    value key = ruby.rb_id2sym(ruby.rb_intern("state"));
    marking_state = ruby.rb_id2sym(ruby.rb_intern("marking"));
    ruby.rb_gc_latest_gc_info(key);
    state_key = key;
}

static void forget_vm(void *vm)
{
    mt_skip_stack_probes_while(NULL);
}

/* Ruby aborts on an overflow of the stack during a collection, whose sweep frees sampled blocks.
 * rb_during_gc reads the VM, which is freed before the process's last blocks are. */
static void spare_collections(void)
{
    ruby.ruby_vm_at_exit(forget_vm);
    mt_skip_stack_probes_while(ruby.rb_during_gc);
}

MT_WARM static void begin(mt_script_figures *figures)
{
    if (!ruby.rb_mGC) {
        return;
    }
    if (!state_key) {
        make_symbols();
        spare_collections();
    }
    figures->gc_runs = (int64_t)ruby.rb_gc_count();
    figures->objects = (int64_t)ruby.rb_gc_stat(objects_key);
    begun_requests++;
    figures->overlap_mark = running_requests++ ? -1 : begun_requests;
    if (model) {
        mt_ruby_hooks_begin();
    }
    figures->gc_micros = read_gc_micros();
}

/* Ruby counts for the whole process. A collection holds up every request, but objects are known to
 * be this one's only if it ran alone. */
MT_WARM static void end(mt_script_figures *figures)
{
    if (!ruby.rb_mGC) {
        return;
    }
    int64_t earlier_micros = figures->gc_micros;
    running_requests--;
    figures->gc_micros = MT_ABSENT;
    figures->gc_runs = (int64_t)ruby.rb_gc_count() - figures->gc_runs;
    figures->objects = figures->overlap_mark == begun_requests
                           ? (int64_t)ruby.rb_gc_stat(objects_key) - figures->objects
                           : MT_ABSENT;
    if (model) {
        mt_ruby_hooks_end(model);
    }
    figures->gc_micros = mt_subtract(read_gc_micros(), earlier_micros);
    if (model) {
        mt_inspect_if_due(model);
    }
}

/* Such as 301 for 3.1. */
static int api_version(void)
{
    return MT_FIND(ruby, ruby_api_version)
               ? 100 * ruby.ruby_api_version[0] + ruby.ruby_api_version[1]
               : 0;
}

/* A request is bound to its native thread, and with M:N threads Ruby moves it between them. Another
 * collector, such as MMTk, has its own heap, and GC.stat raises for the keys that it lacks. */
static const char *obstacle(void)
{
    static char reason[128];
    const char *m_to_n = getenv("RUBY_MN_THREADS");
    int version = api_version();
    if (version >= FIRST_WITH_M_TO_N && m_to_n && strtol(m_to_n, NULL, 10) > 0) {
        return "with RUBY_MN_THREADS, a request does not stay on one thread";
    }
    const char *collector = getenv("RUBY_GC_LIBRARY");
    if (collector && *collector && strcmp(collector, "default") != 0) {
        return "RUBY_GC_LIBRARY names a garbage collector that memtrack does not know";
    }
    (void)snprintf(reason, sizeof reason, "this is Ruby %d.%d, and memtrack knows " KNOWN_VERSIONS,
                   version / 100, version % 100);
    return version < OLDEST_VERSION || version > NEWEST_VERSION ? reason : NULL;
}

static bool start(void)
{
    static mt_frame_reader reader = {
        .read = read_frames, .compiles = true, .is_collecting = is_collecting, .defer = defer};
    if (!MT_FIND(ruby, rb_profile_frame_first_lineno) || !MT_FIND(ruby, rb_sourceline) ||
        !MT_FIND(ruby, rb_gc_latest_gc_info) || !MT_FIND(ruby, ruby_thread_has_gvl_p) ||
        !MT_FIND(ruby, rb_postponed_job_register_one) || !MT_FIND(ruby, rb_during_gc) ||
        !MT_FIND(ruby, rb_profile_frames) || !MT_FIND(ruby, rb_profile_frame_path) ||
        !MT_FIND(ruby, rb_profile_frame_label) || !MT_FIND(ruby, rb_string_value_ptr) ||
        !MT_FIND(ruby, ruby_vm_at_exit) || !find_counters()) {
        return false;
    }
    model =
        mt_ruby_hooks_start() ? mt_ruby_objects_start(api_version(), mt_ruby_hooks_observe) : NULL;
    reader.loop = dlsym(RTLD_DEFAULT, "rb_vm_exec");
    reader.interpreter = ruby.rb_profile_frames;
    mt_stacks_add_reader(&reader);
    return true;
}

const mt_runtime mt_ruby = {
    .name = "Ruby",
    .symbol = "ruby_init",
    .bind = bind_pages,
    .version = KNOWN_VERSIONS,
    .obstacle = obstacle,
    .start = start,
    .sampled = note_sample,
    .begin = begin,
    .end = end,
};
