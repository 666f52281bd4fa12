/* Ruby's objects, for an inspection. No header of Ruby's is needed: only the layouts that
 * extensions rely on are used, and functions that make no object. Making one could go on with a
 * sweep. */
#ifndef MEMTRACK_RUNTIME_RUBY_OBJECTS_H
#define MEMTRACK_RUNTIME_RUBY_OBJECTS_H

#include <sys/types.h>

#include "inspect/object_model.h"
#include "inspect/scratch.h"

/* Once in each worker. `version` is 100 * major + minor. `set_hook` turns the hook on new objects
 * on or off, for an inspection. NULL if a function is missing. */
const mt_object_model *mt_ruby_objects_start(int version, void (*set_hook)(bool is_on));

/* The rest is shared with ruby_hooks.c, ruby_labels.c and ruby_pages.c. */

enum { MT_RB_SMALLEST_SLOT_BYTES = 40 };

typedef enum {
    MT_RB_NONE = 0x00,
    MT_RB_OBJECT = 0x01,
    MT_RB_CLASS = 0x02,
    MT_RB_MODULE = 0x03,
    MT_RB_STRING = 0x05,
    MT_RB_ARRAY = 0x07,
    MT_RB_HASH = 0x08,
    MT_RB_STRUCT = 0x09,
    MT_RB_DATA = 0x0c,
    MT_RB_IMEMO = 0x1a, /* compiled code, its caches, and the variables of closures */
    MT_RB_INCLUDED = 0x1c,
    MT_RB_ZOMBIE = 0x1d,
    MT_RB_MOVED = 0x1e,
    MT_RB_TYPES = 0x20
} mt_ruby_type;

typedef uintptr_t mt_ruby_id;

/* Its st_table. */
typedef struct {
    uintptr_t head[2];
    size_t count;
    uintptr_t bins;
    size_t start, end; /* of the entries in use */
    const struct {
        uintptr_t hash;
        mt_value key, value;
    } * entries;
} mt_ruby_table;

#define MT_RUBY_FINALIZERS "that finalizers hold"

extern struct mt_ruby_api {
    int version;
    mt_value nil;
    const mt_value *rb_cObject, *rb_cThread;
    void (*rb_objspace_reachable_objects_from)(mt_value, mt_visitor *, void *);
    void (*rb_objspace_reachable_objects_from_root)(void (*)(const char *, mt_value, void *),
                                                    void *);
    size_t (*rb_obj_memsize_of)(mt_value);
    size_t (*rb_gc_obj_slot_size)(mt_value); /* may be NULL */
    void (*rb_gc_adjust_memory_usage)(ssize_t);
    size_t (*rb_gc_stat)(mt_value key);
    int (*rb_during_gc)(void);
    mt_value (*rb_class_real)(mt_value);
    mt_value (*rb_class_path_cached)(mt_value);
    mt_ruby_id (*rb_intern)(const char *);
    mt_value (*rb_id2sym)(mt_ruby_id);
    mt_ruby_id (*rb_sym2id)(mt_value);
    const char *(*rb_id2name)(mt_ruby_id);
    mt_value (*rb_f_global_variables)(void);
    mt_value (*rb_gv_get)(const char *);
    mt_value *(*rb_ruby_verbose_ptr)(void);
    mt_value (*rb_obj_is_kind_of)(mt_value, mt_value);
    mt_value (*rb_ary_entry)(mt_value, long);
    size_t (*rb_hash_size_num)(mt_value);
    void (*rb_ivar_foreach)(mt_value, int (*)(mt_ruby_id, mt_value, void *), void *);
    void *(*rb_mod_const_at)(mt_value, void *);
    int (*rb_st_foreach)(void *, int (*)(mt_ruby_id, uintptr_t, void *), void *);
    mt_value (*rb_thread_local_aref)(mt_value, mt_ruby_id);
    mt_value (*rb_struct_members)(mt_value);
    mt_value (*rb_struct_aref)(mt_value, mt_value);
    mt_value (*rb_iseq_path)(mt_value);
    char *(*rb_string_value_ptr)(volatile mt_value *);
} mt_rb;

/* MT_RB_NONE for nil, small numbers and the like, which are no address. */
static inline mt_ruby_type mt_ruby_type_of(mt_value value)
{
    enum { LARGEST_CONSTANT = 0xff };
    return value > LARGEST_CONSTANT && value % sizeof value == 0
               ? mt_word_at(value, 0) % MT_RB_TYPES
               : MT_RB_NONE;
}

/* Ruby aborts if asked about such a slot. The walk can come to one during a sweep, by way of a
 * stale word on a stack and a dead object. */
static inline bool mt_ruby_is_freed(mt_value slot)
{
    mt_ruby_type type = mt_ruby_type_of(slot);
    return type == MT_RB_NONE || type == MT_RB_ZOMBIE || type == MT_RB_MOVED;
}

/* Whether it holds the variables that a block has captured. */
static inline bool mt_ruby_is_environment(mt_value object)
{
    enum { KIND_SHIFT = 12, KINDS = 16, ENVIRONMENT = 0 };
    return mt_ruby_type_of(object) == MT_RB_IMEMO &&
           (mt_word_at(object, 0) >> KIND_SHIFT) % KINDS == ENVIRONMENT;
}

/* For an object that scripts cannot see, a number up to MT_RB_TYPES. */
mt_value mt_ruby_class_of(mt_value object);

/* Where a string, array or hash points to its contents; NULL if it has them in its own slot. */
const uintptr_t *mt_ruby_storage(mt_value object);

/* In bytes. */
size_t mt_ruby_string_length(mt_value string);

/* Of the global variable that has this value, or NULL. */
const char *mt_ruby_global_name(mt_value object);

/* Adds every object that the walk has not reached as garbage. Returns the number of the heap's
 * slots, with the free ones. */
int64_t mt_ruby_add_garbage(mt_graph *graph);

bool mt_ruby_is_thread(mt_value object);

/* Whether its own class has that name. */
bool mt_ruby_is_a(mt_value object, const char *class_name);

/* Whether a class or module has a name, and is not merely inside one that has none. */
bool mt_ruby_is_named(mt_value class);
void mt_ruby_name_class(mt_value class, char name[MT_NAME_SIZE]);
void mt_ruby_label(const mt_value *path, int length, mt_object_label *label);

#endif
