/* Ruby's frames, through the functions that it has for profilers. */
#ifdef HAVE_RUBY
#define RUBY_DONT_SUBST
#include <ruby/ruby.h>

#include <ruby/debug.h>
#include <ruby/version.h>
#endif

#include "probe/stack.h"
#include "runtime/runtime.h"

#ifdef HAVE_RUBY

enum { MOST_FRAMES = 300 }; /* a view in Rails is about 150 deep */

static struct {
    const int *ruby_api_version;
    int (*ruby_thread_has_gvl_p)(void);
    MT_POINTER_TO(rb_during_gc);
    MT_POINTER_TO(rb_profile_frames);
    MT_POINTER_TO(rb_profile_frame_path);
    MT_POINTER_TO(rb_profile_frame_label);
    MT_POINTER_TO(rb_string_value_ptr);
} ruby;

static mt_chars chars_of(VALUE text)
{
    if (!RB_TYPE_P(text, RUBY_T_STRING)) {
        return (mt_chars){0};
    }
    return (mt_chars){ruby.rb_string_value_ptr(&text), (size_t)RSTRING_LEN(text)};
}

/* While it collects, the objects that describe frames may be on the move. */
static void read_frames(mt_script_walk *walk)
{
    VALUE frames[MOST_FRAMES];
    int lines[MOST_FRAMES];
    if (!ruby.ruby_thread_has_gvl_p() || ruby.rb_during_gc()) {
        return;
    }
    int count = ruby.rb_profile_frames(0, MOST_FRAMES, frames, lines);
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

static bool start(void)
{
    static mt_frame_reader reader = {.read = read_frames};
    if (!MT_FIND(ruby, ruby_api_version) || ruby.ruby_api_version[0] != RUBY_API_VERSION_MAJOR ||
        ruby.ruby_api_version[1] != RUBY_API_VERSION_MINOR ||
        !MT_FIND(ruby, ruby_thread_has_gvl_p) || !MT_FIND(ruby, rb_during_gc) ||
        !MT_FIND(ruby, rb_profile_frames) || !MT_FIND(ruby, rb_profile_frame_path) ||
        !MT_FIND(ruby, rb_profile_frame_label) || !MT_FIND(ruby, rb_string_value_ptr)) {
        return false;
    }
    reader.loop = dlsym(RTLD_DEFAULT, "rb_vm_exec");
    reader.interpreter = ruby.rb_profile_frames;
    mt_stacks_add_reader(&reader);
    return true;
}

#endif

const mt_runtime mt_ruby = {
    .name = "Ruby",
    .symbol = "ruby_init",
#ifdef HAVE_RUBY
    .version = MT_VERSION(RUBY_API_VERSION_MAJOR, RUBY_API_VERSION_MINOR),
    .start = start,
#endif
};
