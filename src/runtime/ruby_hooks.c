#include "runtime/ruby_hooks.h"

#include <sys/time.h>

#include "account/capture.h"
#include "account/labels.h"
#include "account/sites.h"
#include "base/clock.h"
#include "inspect/observation.h"
#include "inspect/retention.h"
#include "runtime/ruby_objects.h"
#include "runtime/runtime.h"

enum {
    NEW_OBJECT_EVENT = 0x100000,
    FREE_OBJECT_EVENT = 0x200000,
    END_OF_MARKING_EVENT = 0x800000,
    SAFE_HOOK_WITH_RAW_ARGUMENT = 0x5,

    MOST_UNLABELLED = 1 << 15,
    /* A string or array with more contents than this is counted by those, which are sampled far
     * more often than its slot. */
    LARGE_CONTENTS_BYTES = 1024,
    /* Frees are hooked for this long after the last profiled request. */
    FREE_HOOK_MICROS = 600 * MT_MICROS_PER_SECOND
};

typedef void hook(mt_value unused, void *event);

static struct {
    void (*rb_add_event_hook2)(hook *, uint32_t events, mt_value, int flags);
    int (*rb_remove_event_hook)(hook *);
    mt_value (*rb_tracearg_object)(void *);
    mt_value (*rb_thread_create)(mt_value (*)(void *), void *);
    void (*rb_thread_wait_for)(struct timeval);
    mt_value (*rb_protect)(mt_value (*)(mt_value), mt_value, int *state);
    void (*rb_set_errinfo)(mt_value);
    const mt_value *rb_cRactor;
    mt_value (*rb_funcallv)(mt_value, mt_ruby_id, int count, const mt_value *arguments);
    mt_value (*rb_module_new)(void);
    mt_value (*rb_singleton_class)(mt_value);
    void (*rb_define_method)(mt_value, const char *, void *function, int arguments);
    void (*rb_prepend_module)(mt_value, mt_value);
    mt_value (*rb_call_super_kw)(int count, const mt_value *arguments, int has_keywords);
    int (*rb_keyword_given_p)(void);
} ruby;

static struct {
    bool is_observed, hooks_new, hooks_frees;
    enum { RACTORS_UNKNOWN, NO_RACTORS, HAS_RACTORS } ractors;
    int requests; /* that want the hook */
    int64_t last_profiled;
    int unlabelled_count;
} self;

/* What profiled requests have made since marking last ended. No sweep can have touched those. */
MT_LARGE mt_value mt_ruby_unlabelled[MOST_UNLABELLED];

static int64_t slot_bytes(mt_value object)
{
    return mt_rb.rb_gc_obj_slot_size ? (int64_t)mt_rb.rb_gc_obj_slot_size(object)
                                     : MT_RB_SMALLEST_SLOT_BYTES;
}

/* Labels the object's slot, or a block that it owns. Only one of them stands for the object. */
static MT_APART void label_sample(mt_value object, uintptr_t address, mt_sample_kind kind,
                                  const mt_sampled_block *block)
{
    mt_ruby_type type = mt_ruby_type_of(object);
    bool has_contents = type == MT_RB_STRING || type == MT_RB_ARRAY;
    bool counts = kind == MT_HEAP ? has_contents && block->size_class_bytes > LARGE_CONTENTS_BYTES
                                  : !has_contents || (int64_t)mt_rb.rb_obj_memsize_of(object) <=
                                                         slot_bytes(object) + LARGE_CONTENTS_BYTES;
    char name[MT_NAME_SIZE];
    mt_ruby_name_class(mt_ruby_class_of(object), name);
    mt_block_label found = {name, .is_uncounted = !counts};
    if (counts && type == MT_RB_STRING) {
        found.length = mt_ruby_string_length(object);
        found.text = mt_rb.rb_string_value_ptr(&object);
    }
    mt_label_set(address, kind, &found);
}

static inline void label(mt_value object, uintptr_t address, mt_sample_kind kind)
{
    mt_sampled_block block;
    if (mt_label_is_wanted(address, kind, &block)) {
        label_sample(object, address, kind, &block);
    }
}

static void label_new_objects(void)
{
    enum { FIRST_OWN_WORD = 2, SLOT_WORDS = MT_RB_SMALLEST_SLOT_BYTES / sizeof(mt_value) };
    for (int i = 0; i < self.unlabelled_count; i++) {
        mt_value object = mt_ruby_unlabelled[i];
        mt_ruby_type type = mt_ruby_type_of(object);
        const uintptr_t *storage = mt_ruby_storage(object);
        label(object, object, MT_SCRIPT);
        if (storage) {
            label(object, *storage, MT_HEAP);
        }
        for (int word = FIRST_OWN_WORD;
             word < SLOT_WORDS && type != MT_RB_STRING && type != MT_RB_ARRAY; word++) {
            label(object, mt_word_at(object, word), MT_HEAP);
        }
    }
    self.unlabelled_count = 0;
}

static void note_new_object(mt_value unused, void *event)
{
    mt_value object = ruby.rb_tracearg_object(event);
    mt_account *account = mt_thread.account;
    int64_t bytes = slot_bytes(object);
    if (self.is_observed) {
        mt_observe_object(object, mt_ruby_type_of(object) == MT_RB_IMEMO ? 0 : bytes);
    }
    if (!account || !account->meter.wants_objects) {
        return;
    }
    account->meter.hooked_objects++;
    account->meter.hooked_bytes += bytes;
    if (mt_is_profiled(account)) {
        if (self.unlabelled_count == MOST_UNLABELLED) {
            label_new_objects();
        }
        mt_ruby_unlabelled[self.unlabelled_count++] = object;
        if (mt_capture_picks(&account->capture, bytes)) {
            mt_capture_pick(&account->capture, MT_SCRIPT, bytes, NULL, object, true);
        }
    }
}

static void note_freed_object(mt_value unused, void *event)
{
    mt_capture_free(ruby.rb_tracearg_object(event));
}

static void note_end_of_marking(mt_value unused, void *event)
{
    label_new_objects();
}

static void set_hook(hook *function, uint32_t event, bool is_on)
{
    ruby.rb_remove_event_hook(function);
    if (is_on) {
        ruby.rb_add_event_hook2(function, event, mt_rb.nil, SAFE_HOOK_WITH_RAW_ARGUMENT);
    }
}

static void update_new_object_hook(void)
{
    if (self.hooks_new != (self.ractors == NO_RACTORS && (self.is_observed || self.requests))) {
        self.hooks_new = !self.hooks_new;
        set_hook(note_new_object, NEW_OBJECT_EVENT, self.hooks_new);
    }
}

static void set_free_hooks(bool is_on)
{
    if (self.hooks_frees != is_on) {
        self.hooks_frees = is_on;
        set_hook(note_freed_object, FREE_OBJECT_EVENT, is_on);
        set_hook(note_end_of_marking, END_OF_MARKING_EVENT, is_on);
    }
}

/* The profile's samples of slots are frozen, since their frees will no longer be seen. */
static void remove_free_hooks(void)
{
    if (self.hooks_frees && mt_enter()) {
        mt_sites_settle(MT_SCRIPT);
        mt_leave();
    }
    set_free_hooks(false);
}

/* False if it has raised an exception. */
static bool try_in_ruby(mt_value (*function)(mt_value unused))
{
    int has_raised = 0;
    ruby.rb_protect(function, mt_rb.nil, &has_raised);
    if (has_raised) {
        ruby.rb_set_errinfo(mt_rb.nil);
    }
    return !has_raised;
}

/* Ruby 3.1 and 3.2 crash if a Ractor starts while any of these hooks is on. In every version, a
 * collection that another Ractor runs calls none of them. So the first Ractor turns them off for
 * good. This comes before Ractor.new, and is in C so that the caller's line stays the same. */
static mt_value new_ractor(int count, const mt_value *arguments, mt_value class)
{
    if (self.ractors != HAS_RACTORS) {
        self.ractors = HAS_RACTORS;
        label_new_objects();
        update_new_object_hook();
        remove_free_hooks();
        mt_observation_forget(MT_OBJECT_SAMPLE);
    }
    return ruby.rb_call_super_kw(count, arguments, ruby.rb_keyword_given_p());
}

static mt_value watch_for_ractors(mt_value unused)
{
    enum { FIXNUM_ONE = 1 << 1 | 1 };
    mt_value module = ruby.rb_module_new();
    ruby.rb_define_method(module, "new", new_ractor, -1);
    ruby.rb_prepend_module(ruby.rb_singleton_class(*ruby.rb_cRactor), module);
    mt_value count = ruby.rb_funcallv(*ruby.rb_cRactor, mt_rb.rb_intern("count"), 0, NULL);
    if (self.ractors == RACTORS_UNKNOWN && count == FIXNUM_ONE) {
        self.ractors = NO_RACTORS;
    }
    return mt_rb.nil;
}

void mt_ruby_hooks_observe(bool is_on)
{
    self.is_observed = is_on;
    update_new_object_hook();
}

MT_WARM void mt_ruby_hooks_begin(void)
{
    mt_account *account = mt_thread.account;
    if (self.ractors == RACTORS_UNKNOWN) {
        try_in_ruby(watch_for_ractors);
        self.ractors = self.ractors == NO_RACTORS ? NO_RACTORS : HAS_RACTORS;
    }
    if (self.ractors == HAS_RACTORS) {
        return;
    }
    if (mt_is_profiled(account)) {
        set_free_hooks(true);
    }
    else if (self.hooks_frees && !self.requests &&
             mt_now() - self.last_profiled > FREE_HOOK_MICROS) {
        remove_free_hooks();
    }
    if (account && (mt_is_profiled(account) || account->orders.profile.is_traced)) {
        account->meter.wants_objects = true;
        self.requests++;
        update_new_object_hook();
    }
}

/* The thread that checks what is retained. */

static mt_value run_thread(void *unused)
{
    mt_retention_run();
    return mt_rb.nil;
}

static mt_value create_thread(mt_value unused)
{
    return ruby.rb_thread_create(run_thread, NULL);
}

static bool start_thread(void)
{
    return try_in_ruby(create_thread);
}

static void sleep_thread(int64_t micros)
{
    ruby.rb_thread_wait_for(
        (struct timeval){micros / MT_MICROS_PER_SECOND, micros % MT_MICROS_PER_SECOND});
}

MT_WARM void mt_ruby_hooks_end(const mt_object_model *model)
{
    static const mt_script_thread THREAD = {start_thread, sleep_thread};
    mt_account *account = mt_thread.account;
    if (account && account->meter.wants_objects) {
        account->meter.wants_objects = false;
        self.requests--;
        update_new_object_hook();
    }
    if (mt_is_profiled(account)) {
        self.last_profiled = mt_now();
        label_new_objects();
        mt_retention_check_soon(model, &THREAD);
    }
}

bool mt_ruby_hooks_start(void)
{
    return MT_FIND(ruby, rb_add_event_hook2) && MT_FIND(ruby, rb_remove_event_hook) &&
           MT_FIND(ruby, rb_tracearg_object) && MT_FIND(ruby, rb_thread_create) &&
           MT_FIND(ruby, rb_thread_wait_for) && MT_FIND(ruby, rb_protect) &&
           MT_FIND(ruby, rb_set_errinfo) && MT_FIND(ruby, rb_cRactor) &&
           MT_FIND(ruby, rb_funcallv) && MT_FIND(ruby, rb_module_new) &&
           MT_FIND(ruby, rb_singleton_class) && MT_FIND(ruby, rb_define_method) &&
           MT_FIND(ruby, rb_prepend_module) && MT_FIND(ruby, rb_call_super_kw) &&
           MT_FIND(ruby, rb_keyword_given_p);
}
