#include "runtime/ruby_objects.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "inspect/graph.h"
#include "inspect/observation.h"
#include "runtime/runtime.h"

enum {
    SLOT_WORDS = MT_RB_SMALLEST_SLOT_BYTES / sizeof(mt_value),
    /* Of an extension's struct, that are searched for pointers to further blocks. */
    FEWEST_DATA_WORDS = 8,
    MOST_DATA_WORDS = 512,
    /* Flags. The first is set in an array that is in its slot, and in a string that is not. */
    EMBEDDING_FLAG = 1 << 13,
    HASH_TABLE_FLAG = 1 << 15,
    /* Places of words in objects. */
    STRING_CONTENTS_WORD = 3,
    ARRAY_CONTENTS_WORD = 4,

    MOST_GLOBALS = 4096
};

struct mt_ruby_api mt_rb;

static void (*set_object_hook)(bool is_on);

/* Gathered before the copy is made, since asking for it allocates Ruby objects. */
MT_LARGE struct {
    int global_count;
    int64_t slots, compactions;
    struct {
        const char *name;
        mt_value value; /* read in the copy */
    } globals[MOST_GLOBALS];
} mt_ruby_roots;

mt_value mt_ruby_class_of(mt_value object)
{
    mt_ruby_type type = mt_ruby_type_of(object);
    mt_value class = type == MT_RB_IMEMO || type == MT_RB_INCLUDED ? 0 : mt_word_at(object, 1);
    class = mt_ruby_type_of(class) == MT_RB_CLASS ? mt_rb.rb_class_real(class) : 0;
    return class ? class : type;
}

static mt_object_facts facts(mt_value object)
{
    if (mt_ruby_is_freed(object)) {
        return (mt_object_facts){.class = MT_RB_ZOMBIE, .is_leaf = true};
    }
    mt_ruby_type type = mt_ruby_type_of(object);
    int64_t bytes = (int64_t)mt_rb.rb_obj_memsize_of(object);
    /* Before 3.3 their contents start in the transient heap, and whichever request comes
     * after a collection moves them to malloc. */
    bool is_moved = mt_rb.version < 303 && (type == MT_RB_OBJECT || type == MT_RB_ARRAY ||
                                            type == MT_RB_HASH || type == MT_RB_STRUCT);
    /* Code has no name to give, and would use up the graph's nodes. */
    bool is_code = type == MT_RB_IMEMO && !mt_ruby_is_environment(object);
    return (mt_object_facts){.class = mt_ruby_class_of(object),
                             .bytes = bytes,
                             .is_leaf = type == MT_RB_STRING || is_code,
                             .is_recycled = is_moved,
                             .is_slot_new = true,
                             .has_unknown_blocks =
                                 type == MT_RB_DATA && bytes <= MT_RB_SMALLEST_SLOT_BYTES};
}

/* Since 3.3 a hash has its table in its own slot. */
static const mt_ruby_table *table_of(mt_value hash)
{
    if (!(mt_word_at(hash, 0) & HASH_TABLE_FLAG)) {
        return NULL;
    }
    return (const mt_ruby_table *)(mt_rb.version < 303 ? mt_word_at(hash, 2)
                                                       : hash + 3 * sizeof hash);
}

const uintptr_t *mt_ruby_storage(mt_value object)
{
    const uintptr_t *words = (const uintptr_t *)object;
    switch (mt_ruby_type_of(object)) {
    case MT_RB_STRING:
        return *words & EMBEDDING_FLAG ? words + STRING_CONTENTS_WORD : NULL;
    case MT_RB_ARRAY:
        return *words & EMBEDDING_FLAG ? NULL : words + ARRAY_CONTENTS_WORD;
    case MT_RB_HASH:
        return table_of(object) ? (const uintptr_t *)&table_of(object)->entries : NULL;
    default:
        return NULL;
    }
}

size_t mt_ruby_string_length(mt_value string)
{
    enum { LENGTH_WORD = 2, EMBEDDED_LENGTH_SHIFT = 14, EMBEDDED_LENGTHS = 32 };
    return mt_rb.version < 302 && !mt_ruby_storage(string)
               ? (mt_word_at(string, 0) >> EMBEDDED_LENGTH_SHIFT) % EMBEDDED_LENGTHS
               : mt_word_at(string, LENGTH_WORD);
}

/* Ruby does not know a struct's size, but glibc keeps it in the word before, with three flags.
 * Under another malloc that word is a neighbour's, and is seldom so small a multiple of 16. */
static size_t data_words(uintptr_t data)
{
    size_t words = mt_has_words(data - sizeof data, 1) ? mt_word_at(data, -1) / sizeof data : 0;
    bool is_size = words % 2 == 0 && words > FEWEST_DATA_WORDS && words <= MOST_DATA_WORDS;
    return is_size ? words - 1 : FEWEST_DATA_WORDS;
}

static void blocks(mt_value object, mt_visitor *visit, void *context)
{
    mt_ruby_type type = mt_ruby_type_of(object);
    visit(object, context);
    for (int i = 2; i < (int)SLOT_WORDS; i++) {
        visit(mt_word_at(object, i), context);
    }
    uintptr_t data = type == MT_RB_DATA ? mt_word_at(object, SLOT_WORDS - 1) : 0;
    size_t words = data ? data_words(data) : 0;
    for (size_t i = 0; i < words && mt_has_words(data, i + 1); i++) {
        visit(mt_word_at(data, (int)i), context);
    }
    const mt_ruby_table *table = type == MT_RB_HASH ? table_of(object) : NULL;
    if (table) {
        visit(table->bins, context);
        visit((uintptr_t)table->entries, context);
    }
}

static void references(mt_value object, mt_visitor *visit, void *context)
{
    if (!mt_ruby_is_freed(object)) {
        mt_rb.rb_objspace_reachable_objects_from(object, visit, context);
    }
}

/* Roots. */

typedef struct {
    mt_graph *graph;
    bool is_in_imemo;
} class_search;

static void add_if_class(mt_value object, void *context)
{
    const class_search *search = context;
    mt_ruby_type type = mt_ruby_type_of(object);
    if ((type == MT_RB_CLASS || type == MT_RB_MODULE) && mt_ruby_is_named(object)) {
        mt_graph_add_root(search->graph, object, MT_TOP_NODE, MT_NAMESPACE);
    }
    else if (type == MT_RB_IMEMO && !search->is_in_imemo) {
        references(object, add_if_class, &(class_search){search->graph, true});
    }
}

/* Each is a root, so that a constant goes by its own class however else it can be reached. */
static void add_classes(mt_graph *graph)
{
    class_search search = {.graph = graph};
    for (uint32_t node = mt_graph_add_root(graph, *mt_rb.rb_cObject, MT_TOP_NODE, MT_NAMESPACE);
         node < graph->nodes.count; node++) {
        references(mt_graph_node(graph, node)->object, add_if_class, &search);
    }
}

static void add_globals(mt_graph *graph)
{
    *mt_rb.rb_ruby_verbose_ptr() = mt_rb.nil; /* or one without a value would warn */
    for (int i = 0; i < mt_ruby_roots.global_count; i++) {
        mt_value value = mt_rb.rb_gv_get(mt_ruby_roots.globals[i].name);
        if (mt_ruby_type_of(value) != MT_RB_NONE &&
            mt_graph_add_root(graph, value, MT_TOP_NODE, MT_ORDINARY_NODE) != MT_TOP_NODE) {
            mt_ruby_roots.globals[i].value = value;
        }
    }
}

const char *mt_ruby_global_name(mt_value object)
{
    for (int i = 0; i < mt_ruby_roots.global_count; i++) {
        if (mt_ruby_roots.globals[i].value == object) {
            return mt_ruby_roots.globals[i].name;
        }
    }
    return NULL;
}

typedef struct {
    mt_graph *graph;
    uint32_t node;
} found_thread;

/* A thread's stack and locals lie in its fiber, which any lock that it holds refers to. */
static void add_if_fiber(mt_value object, void *context)
{
    const found_thread *thread = context;
    if (mt_ruby_type_of(object) == MT_RB_DATA && mt_ruby_is_a(object, "Fiber")) {
        mt_graph_add_root(thread->graph, object, thread->node, MT_LATE_ROOT);
    }
}

static void add_if_thread(mt_value object, void *graph)
{
    if (mt_ruby_is_thread(object)) {
        uint32_t node = mt_graph_add_root(graph, object, MT_TOP_NODE, MT_LATE_ROOT);
        references(object, add_if_fiber, &(found_thread){graph, node});
    }
}

/* Those that are alive. */
static void add_threads(const char *category, mt_value object, void *graph)
{
    if (mt_ruby_type_of(object) == MT_RB_DATA && mt_ruby_is_a(object, "Ractor")) {
        references(object, add_if_thread, graph);
    }
}

static void walk_root(const char *category, mt_value object, void *graph)
{
    bool is_finalizer = !strcmp(category, "finalizers"), is_exit = !strcmp(category, "end_proc");
    mt_graph_walk_unnamed(graph, object,
                          is_finalizer ? MT_RUBY_FINALIZERS
                          : is_exit    ? "that at_exit holds"
                                       : MT_HELD_UNSEEN);
}

static bool explore(mt_graph *graph)
{
    mt_rb.rb_gc_adjust_memory_usage(-SSIZE_MAX); /* so that no malloc starts a collection */
    mt_rb.rb_objspace_reachable_objects_from_root(add_threads, graph);
    add_classes(graph);
    add_globals(graph);
    mt_graph_walk(graph);
    mt_rb.rb_objspace_reachable_objects_from_root(walk_root, graph);
    return mt_ruby_add_garbage(graph) == mt_ruby_roots.slots;
}

/* In the worker. */

static int64_t gc_stat(const char *key)
{
    return (int64_t)mt_rb.rb_gc_stat(mt_rb.rb_id2sym(mt_rb.rb_intern(key)));
}

/* Those of one letter or sign are Ruby's own, and reading $FILENAME opens a file. */
static bool is_plain_global(const char *name)
{
    return name && (isalpha((unsigned char)name[1]) || (name[1] == '_' && name[2])) &&
           strcmp(name, "$FILENAME") != 0;
}

static void list_globals(void)
{
    mt_value globals = mt_rb.rb_f_global_variables(), item;
    mt_ruby_roots.global_count = 0;
    for (long i = 0; (item = mt_rb.rb_ary_entry(globals, i)) != mt_rb.nil; i++) {
        const char *name = mt_rb.rb_id2name(mt_rb.rb_sym2id(item));
        if (is_plain_global(name) && mt_ruby_roots.global_count < MOST_GLOBALS) {
            mt_ruby_roots.globals[mt_ruby_roots.global_count++].name = name;
        }
    }
}

static bool prepare(void)
{
    if (mt_rb.rb_during_gc()) {
        return false;
    }
    list_globals();
    mt_ruby_roots.slots = gc_stat("heap_available_slots");
    if (gc_stat("compact_count") != mt_ruby_roots.compactions) {
        mt_observation_close(); /* the sampled objects may have moved */
    }
    return true;
}

static void observe(bool is_on)
{
    if (is_on) {
        mt_ruby_roots.compactions = gc_stat("compact_count");
    }
    set_object_hook(is_on);
}

const mt_object_model *mt_ruby_objects_start(int version, void (*set_hook)(bool is_on))
{
    static const mt_object_model MODEL = {.explore = explore,
                                          .facts = facts,
                                          .references = references,
                                          .blocks = blocks,
                                          .name_class = mt_ruby_name_class,
                                          .label = mt_ruby_label,
                                          .prepare = prepare,
                                          .observe = observe};
    set_object_hook = set_hook;
    mt_rb.version = version;
    mt_rb.nil = version < 302 ? 8 : 4;
    (void)MT_FIND(mt_rb, rb_gc_obj_slot_size);
    bool has_all =
        MT_FIND(mt_rb, rb_cObject) && MT_FIND(mt_rb, rb_cThread) &&
        MT_FIND(mt_rb, rb_obj_is_kind_of) && MT_FIND(mt_rb, rb_objspace_reachable_objects_from) &&
        MT_FIND(mt_rb, rb_objspace_reachable_objects_from_root) &&
        MT_FIND(mt_rb, rb_obj_memsize_of) && MT_FIND(mt_rb, rb_gc_adjust_memory_usage) &&
        MT_FIND(mt_rb, rb_gc_stat) && MT_FIND(mt_rb, rb_during_gc) &&
        MT_FIND(mt_rb, rb_class_real) && MT_FIND(mt_rb, rb_class_path_cached) &&
        MT_FIND(mt_rb, rb_intern) && MT_FIND(mt_rb, rb_id2sym) && MT_FIND(mt_rb, rb_sym2id) &&
        MT_FIND(mt_rb, rb_id2name) && MT_FIND(mt_rb, rb_f_global_variables) &&
        MT_FIND(mt_rb, rb_gv_get) && MT_FIND(mt_rb, rb_ruby_verbose_ptr) &&
        MT_FIND(mt_rb, rb_ary_entry) && MT_FIND(mt_rb, rb_hash_size_num) &&
        MT_FIND(mt_rb, rb_ivar_foreach) && MT_FIND(mt_rb, rb_mod_const_at) &&
        MT_FIND(mt_rb, rb_st_foreach) && MT_FIND(mt_rb, rb_thread_local_aref) &&
        MT_FIND(mt_rb, rb_struct_members) && MT_FIND(mt_rb, rb_struct_aref) &&
        MT_FIND(mt_rb, rb_iseq_path) && MT_FIND(mt_rb, rb_string_value_ptr);
    return has_all ? &MODEL : NULL;
}
