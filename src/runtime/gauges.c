#include "runtime/gauges.h"

#include <sys/types.h>

#include "runtime/runtime.h"

/* Ruby's VALUE: an object's address, a Fixnum (2n + 1), or a small constant such as nil. */
typedef uintptr_t value;
enum { LARGEST_CONSTANT = 0xff };

static struct {
    uintptr_t (*rb_intern)(const char *name);
    value (*rb_id2sym)(uintptr_t id);
    value (*rb_funcallv)(value receiver, uintptr_t id, int count, const value *arguments);
    int (*rb_const_defined_at)(value module, uintptr_t id);
    value (*rb_const_get_at)(value module, uintptr_t id);
    int (*rb_respond_to)(value object, uintptr_t id);
    value (*rb_hash_lookup)(value hash, value key);
    const value *rb_cObject;
} ruby;

static struct {
    void *(*PyErr_Occurred)(void);
    void (*PyErr_Clear)(void);
    void *(*PyImport_ImportModule)(const char *name);
    void *(*PyObject_CallMethod)(void *object, const char *name, const char *format, ...);
    void *(*PyList_GetItem)(void *list, ssize_t place);
    void *(*PyDict_GetItemString)(void *dictionary, const char *key);
    long long (*PyLong_AsLongLong)(void *number);
    void (*Py_DecRef)(void *object);
} python;

static bool has_ruby, has_python;

void mt_gauges_find(void)
{
    has_ruby = MT_FIND(ruby, rb_intern) && MT_FIND(ruby, rb_id2sym) && MT_FIND(ruby, rb_funcallv) &&
               MT_FIND(ruby, rb_const_defined_at) && MT_FIND(ruby, rb_const_get_at) &&
               MT_FIND(ruby, rb_respond_to) && MT_FIND(ruby, rb_hash_lookup) &&
               MT_FIND(ruby, rb_cObject);
    has_python = MT_FIND(python, PyErr_Occurred) && MT_FIND(python, PyErr_Clear) &&
                 MT_FIND(python, PyImport_ImportModule) && MT_FIND(python, PyObject_CallMethod) &&
                 MT_FIND(python, PyList_GetItem) && MT_FIND(python, PyDict_GetItemString) &&
                 MT_FIND(python, PyLong_AsLongLong) && MT_FIND(python, Py_DecRef);
    (void)dlerror(); /* clears the error of a failed dlsym */
}

/* Each of these takes and gives 0 for what is not there, so that Ruby raises nothing. */

static value constant(value module, const char *name)
{
    uintptr_t id = ruby.rb_intern(name);
    return module && ruby.rb_const_defined_at(module, id) ? ruby.rb_const_get_at(module, id) : 0;
}

static value statistics(value module, const char *method)
{
    uintptr_t id = ruby.rb_intern(method);
    value hash =
        module && ruby.rb_respond_to(module, id) ? ruby.rb_funcallv(module, id, 0, NULL) : 0;
    return hash > LARGEST_CONSTANT ? hash : 0;
}

static int64_t number_in(value hash, const char *key)
{
    value number = hash ? ruby.rb_hash_lookup(hash, ruby.rb_id2sym(ruby.rb_intern(key))) : 0;
    return number & 1 ? (int64_t)(number >> 1) : MT_ABSENT;
}

void mt_ruby_gauges(int64_t gauges[MT_RUNTIME_GAUGE_COUNT])
{
    if (!has_ruby) {
        return;
    }
    value heap = statistics(constant(*ruby.rb_cObject, "GC"), "stat");
    gauges[MT_RUBY_HEAP_PAGES] = number_in(heap, "heap_allocated_pages");
    gauges[MT_RUBY_LIVE_SLOTS] = number_in(heap, "heap_live_slots");
    gauges[MT_RUBY_FREE_SLOTS] = number_in(heap, "heap_free_slots");
    gauges[MT_RUBY_OLD_OBJECTS] = number_in(heap, "old_objects");
    gauges[MT_RUBY_MINOR_GC_COUNT] = number_in(heap, "minor_gc_count");
    gauges[MT_RUBY_MAJOR_GC_COUNT] = number_in(heap, "major_gc_count");

    /* It is nil while YJIT is off. */
    value jit = statistics(constant(constant(*ruby.rb_cObject, "RubyVM"), "YJIT"), "runtime_stats");
    gauges[MT_RUBY_YJIT_CODE_BYTES] =
        mt_add(number_in(jit, "inline_code_size"), number_in(jit, "outlined_code_size"));
    gauges[MT_RUBY_YJIT_COMPILED_ISEQS] = number_in(jit, "compiled_iseq_count");
}

void mt_python_gauges(int64_t gauges[MT_RUNTIME_GAUGE_COUNT])
{
    if (!has_python || python.PyErr_Occurred()) {
        return;
    }
    void *module = python.PyImport_ImportModule("gc");
    void *generations = module ? python.PyObject_CallMethod(module, "get_stats", NULL) : NULL;
    for (int i = 0; generations && i <= MT_PYTHON_GEN2_COLLECTIONS - MT_PYTHON_GEN0_COLLECTIONS;
         i++) {
        void *generation = python.PyList_GetItem(generations, i);
        void *count = generation ? python.PyDict_GetItemString(generation, "collections") : NULL;
        gauges[MT_PYTHON_GEN0_COLLECTIONS + i] =
            count ? python.PyLong_AsLongLong(count) : MT_ABSENT;
    }
    python.PyErr_Clear();
    python.Py_DecRef(generations);
    python.Py_DecRef(module);
}
