#include "runtime/python_objects.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/graph.h"
#include "runtime/runtime.h"

enum {
    OLDEST_MINOR = 9,
    NEWEST_MINOR = 15,
    GC_HEAD_BYTES = 16,      /* before an object that the collector can track */
    MANAGED_HEAD_BYTES = 32, /* with the pointers to its attributes and weak references */
    LINK_FLAGS = 3,
    METHOD_WITHOUT_ARGUMENTS = 4,
    MODULE_NAME_WORD = 5, /* of a PyModuleDef */
    DEQUE_NEXT_WORD = 65, /* of one of its blocks */
    BLOCK_WORDS = 14,     /* of an object, that may point to its blocks */
    /* An interpreter's state has the heads of the collector's lists within this. */
    INTERPRETER_WORDS = 2048,
    KNOWN_TYPES = 1 << 12
};

struct mt_python_api mt_py;

/* All of this is for the copy. */
static struct {
    mt_vector lists;   /* the addresses of their heads */
    mt_vector modules; /* each interpreter's sys.modules */
    mt_sparse_bytes names_in_code, references;
    ptrdiff_t names_word, constants_word; /* of a code object */
    struct known_type {
        const mt_python_type *type;
        mt_value (*size_of)(mt_value, mt_value); /* or NULL */
        bool is_foreign, is_deque;
    } * types;
} heap;

bool mt_python_is_a(mt_value object, const char *type_name)
{
    const mt_python_type *type = mt_python_type_of(object);
    while (type && strcmp(type->name, type_name) != 0) {
        type = type->base;
    }
    return type != NULL;
}

/* Any object's chain of types ends in `type`, so the flag must tell a class from an instance. One
 * that has been freed has no references. The address is a guess, so it may lie in any block. */
__attribute__((no_sanitize_address)) bool
mt_python_is_class(uintptr_t address, bool (*can_read)(uintptr_t address, size_t words))
{
    enum { MOST_METACLASSES = 4, TYPE_WORDS = sizeof(mt_python_type) / sizeof address };
    const mt_python_type *at = (const mt_python_type *)address, *metaclass = NULL;
    for (int i = 0;
         i < MOST_METACLASSES && can_read((uintptr_t)at, TYPE_WORDS) && (uint32_t)at->head[0];
         i++) {
        at = (const mt_python_type *)at->head[1];
        metaclass = metaclass ? metaclass : at;
        if (at == mt_py.PyType_Type) {
            return metaclass->flags & MT_PY_TYPE;
        }
    }
    return false;
}

const char *mt_python_text(mt_value object)
{
    const char *text = mt_python_has_flag(object, MT_PY_STR) ? mt_py.PyUnicode_AsUTF8(object) : "";
    if (!text) {
        mt_py.PyErr_Clear();
    }
    return text ? text : "";
}

mt_value mt_python_item(mt_value dict, const char *key)
{
    mt_value found, value;
    for (ssize_t at = 0; dict && mt_py.PyDict_Next(dict, &at, &found, &value);) {
        if (!strcmp(mt_python_text(found), key)) {
            return value;
        }
    }
    return 0;
}

/* Sizes. */

static bool is_built_in(const mt_python_type *type)
{
    static const char *const MODULES[] = {"collections.", "array.", "_io."};
    bool is_known = !strchr(type->name, '.');
    for (size_t i = 0; i < MT_COUNT_OF(MODULES); i++) {
        is_known |= !strncmp(type->name, MODULES[i], strlen(MODULES[i]));
    }
    return is_known;
}

/* Only the interpreter's own __sizeof__ is called, since an extension's may do anything. */
static MT_APART struct known_type describe_type(const mt_python_type *type)
{
    struct known_type known = {.type = type};
    for (; type && type != mt_py.PyBaseObject_Type; type = type->base) {
        known.is_foreign |= strchr(type->name, '.') != NULL;
        known.is_deque |= !strcmp(type->name, "collections.deque");
        for (const mt_python_method *method = type->methods;
             method && method->name && is_built_in(type) && !known.size_of; method++) {
            if (!strcmp(method->name, "__sizeof__") && method->flags == METHOD_WITHOUT_ARGUMENTS) {
                known.size_of = method->function;
            }
        }
    }
    return known;
}

static const struct known_type *known(const mt_python_type *type)
{
    struct known_type *place = &heap.types[(uintptr_t)type / sizeof(void *) % (KNOWN_TYPES - 1)];
    if (MT_UNLIKELY(place->type != type)) {
        *place = describe_type(type);
    }
    return place;
}

int64_t mt_python_head_bytes(const mt_python_type *type)
{
    if (mt_py.minor_version >= 11 && type->flags & (MT_PY_MANAGED_DICT | MT_PY_MANAGED_WEAKREFS)) {
        return MANAGED_HEAD_BYTES;
    }
    return type->flags & MT_PY_HAS_GC ? GC_HEAD_BYTES : 0;
}

static mt_object_facts facts(mt_value object)
{
    const mt_python_type *type = mt_python_type_of(object);
    const struct known_type *of = known(type);
    int64_t bytes = type->basic_size;
    mt_value size = of->size_of ? of->size_of(object, 0) : 0;
    if (size) {
        bytes = mt_py.PyLong_AsSsize_t(size);
        mt_py.Py_DecRef(size);
    }
    else if (type->item_size && mt_word_at(object, MT_PY_SIZE_WORD) <= UINT32_MAX) {
        bytes += type->item_size * (int64_t)mt_word_at(object, MT_PY_SIZE_WORD);
    }
    return (mt_object_facts){
        .class = (mt_value)type,
        .bytes = mt_max(bytes, 0) + mt_python_head_bytes(type),
        .is_leaf = !(type->flags & MT_PY_HAS_GC),
        .is_recycled = type == mt_py.PyFloat_Type ||
                       (!(type->flags & MT_PY_HEAP_TYPE) &&
                        type->flags & (MT_PY_LIST | MT_PY_TUPLE | MT_PY_DICT | MT_PY_INT)),
        .has_unknown_blocks = of->is_foreign && !of->size_of};
}

/* 3.11 and 3.12 keep an instance's attributes in a block whose prefix ends with its own size. */
static uintptr_t values_block(mt_value object)
{
    uintptr_t values = mt_py.minor_version == 11 ? mt_word_at(object, -4) : mt_word_at(object, -3);
    if (mt_py.minor_version == 12) {
        values = values & 1 ? values + 1 : 0;
    }
    return values ? values - ((const uint8_t *)values)[-1] : 0;
}

static void blocks(mt_value object, mt_visitor *visit, void *context)
{
    const mt_python_type *type = mt_python_type_of(object);
    visit(object - (uintptr_t)mt_python_head_bytes(type), context);
    if (type->flags & MT_PY_MANAGED_DICT && (unsigned)mt_py.minor_version - 11 <= 1) {
        visit(values_block(object), context);
    }
    if (type->flags & MT_PY_STR) {
        return;
    }
    int64_t words = mt_min(type->basic_size / (ssize_t)sizeof object, BLOCK_WORDS);
    /* An extension's object may be shorter than its type says, as a time without a zone is. */
    while (known(type)->is_foreign && words > 0 && !mt_has_words(object, (size_t)words)) {
        words--;
    }
    for (int i = MT_PY_SIZE_WORD; i < words; i++) {
        visit(mt_word_at(object, i), context);
    }
    if (known(type)->is_deque) {
        uintptr_t last = mt_word_at(object, MT_PY_DEQUE_FIRST_WORD + 1);
        for (uintptr_t block = mt_word_at(object, MT_PY_DEQUE_FIRST_WORD);
             block != last && mt_has_words(block, DEQUE_NEXT_WORD + 1);
             block = mt_word_at(block, DEQUE_NEXT_WORD)) {
            visit(block, context);
        }
    }
}

/* References. */

typedef struct {
    mt_visitor *visit;
    void *context;
} visitor;

static int pass_on(mt_value object, void *to)
{
    if (object) {
        ((visitor *)to)->visit(object, ((visitor *)to)->context);
    }
    return 0;
}

static uint8_t *mention_of(mt_value string)
{
    enum { SMALLEST_STRING_BYTES = 32 };
    return mt_sparse_byte(&heap.names_in_code, string / SMALLEST_STRING_BYTES);
}

bool mt_python_is_in_code(mt_value string)
{
    return *mention_of(string);
}

static int note_mention(mt_value object, void *unused)
{
    if (mt_python_has_flag(object, MT_PY_STR)) {
        *mention_of(object) = true;
    }
    return 0;
}

static void visit_code(mt_value code, ptrdiff_t word, visitor *to)
{
    mt_value tuple = word ? mt_word_at(code, word) : 0;
    if (mt_python_has_flag(tuple, MT_PY_TUPLE)) {
        mt_python_type_of(tuple)->traverse(tuple, note_mention, NULL);
        pass_on(tuple, to);
    }
}

/* tp_traverse skips code objects and a dict's string keys, so those are visited here. */
static void references(mt_value object, mt_visitor *visit, void *context)
{
    const mt_python_type *type = mt_python_type_of(object);
    visitor to = {visit, context};
    mt_value key, value;
    for (ssize_t at = 0;
         type->flags & MT_PY_DICT && mt_py.PyDict_Next(object, &at, &key, &value);) {
        visit(key, context);
        visit(value, context);
    }
    if (type == mt_py.PyCode_Type) {
        visit_code(object, heap.names_word, &to);
        visit_code(object, heap.constants_word, &to);
    }
    else if (type != mt_py.PyDict_Type && type->flags & MT_PY_HAS_GC &&
             mt_py.PyObject_IS_GC(object)) {
        type->traverse(object, pass_on, &to);
    }
}

/* The collector's lists. */

static uintptr_t link_of(uintptr_t head, int word)
{
    uintptr_t link;
    memcpy(&link, (const char *)head + word * sizeof link, sizeof link);
    return link & ~(uintptr_t)LINK_FLAGS;
}

static bool has_object(uintptr_t head)
{
    return mt_has_words(head, 4) &&
           mt_python_is_class(mt_word_at(head + GC_HEAD_BYTES, 1), mt_has_words);
}

/* Finds the heads of the collector's lists by their shape, since their offsets differ in each
 * version. A head is a node of a circular list of objects that is no object itself. It is aligned
 * only as far as the flags in a link require: in Debian 13's Python, to 4 bytes. */
static void find_lists(uintptr_t interpreter)
{
    for (uintptr_t head = interpreter; head < interpreter + INTERPRETER_WORDS * sizeof head &&
                                       mt_has_words(head & -sizeof head, 4);
         head += LINK_FLAGS + 1) {
        uintptr_t next = link_of(head, 0), previous = link_of(head, 1);
        if (has_object(next) && has_object(previous) && link_of(next, 1) == head &&
            link_of(previous, 0) == head && !has_object(head)) {
            *(uintptr_t *)mt_vector_push(&heap.lists, sizeof head) = head;
        }
    }
}

mt_value mt_python_find(bool (*test)(mt_value object, void *context), void *context)
{
    for (size_t i = 0; i < heap.lists.count; i++) {
        uintptr_t head = ((const uintptr_t *)heap.lists.items)[i];
        for (uintptr_t at = link_of(head, 0); at != head; at = link_of(at, 0)) {
            if (test(at + GC_HEAD_BYTES, context)) {
                return at + GC_HEAD_BYTES;
            }
        }
    }
    return 0;
}

/* Roots. */

static bool is_module(mt_value object)
{
    const mt_python_type *type = mt_python_type_of(object);
    while (type && type != mt_py.PyModule_Type) {
        type = type->base;
    }
    return type != NULL;
}

static bool note_sys(mt_value object, void *interpreters)
{
    const char *const *definition =
        mt_python_type_of(object) == mt_py.PyModule_Type ? mt_py.PyModule_GetDef(object) : NULL;
    mt_value modules = definition && !strcmp(definition[MODULE_NAME_WORD], "sys")
                           ? mt_python_item(mt_py.PyModule_GetDict(object), "modules")
                           : 0;
    if (mt_python_has_flag(modules, MT_PY_DICT)) {
        *(mt_value *)mt_vector_push(&heap.modules, sizeof modules) = modules;
    }
    return heap.modules.count == *(size_t *)interpreters;
}

mt_value mt_python_module(const char *name)
{
    mt_value module = 0;
    for (size_t i = 0; !module && i < heap.modules.count; i++) {
        module = mt_python_item(((const mt_value *)heap.modules.items)[i], name);
    }
    return module && is_module(module) ? module : 0;
}

/* A module is listed after those that it imports, so a global goes to the one that defines it. */
static void add_modules(mt_graph *graph, mt_value modules)
{
    mt_value name, module;
    for (ssize_t at = 0; mt_py.PyDict_Next(modules, &at, &name, &module);) {
        uint32_t node = is_module(module) && mt_py.PyModule_GetDict(module)
                            ? mt_graph_add_root(graph, module, MT_TOP_NODE, MT_NAMESPACE)
                            : MT_TOP_NODE;
        if (node != MT_TOP_NODE) {
            mt_graph_add_root(graph, mt_py.PyModule_GetDict(module), node, MT_NAMESPACE);
        }
    }
}

/* Objects that no module reaches are classified as Python's collector does it: an object with more
 * references than the others account for is held from outside, and what those do not reach is
 * garbage. */

static uint8_t *references_to(mt_value object)
{
    enum { SMALLEST_TRACKED_BYTES = 32 };
    return mt_sparse_byte(&heap.references, object / SMALLEST_TRACKED_BYTES);
}

static int count_reference(mt_value object, void *graph)
{
    if (mt_python_has_flag(object, MT_PY_HAS_GC) && !mt_graph_has(graph, object)) {
        uint8_t *count = references_to(object);
        *count += *count < UINT8_MAX;
    }
    return 0;
}

/* Each step along a list is a cache miss, and modules reach most objects. So the first pass notes
 * the stretches that have others, and later passes take only those. */
enum { STRETCH_LINKS = 16 };
typedef struct {
    uintptr_t first, end;
} stretch;

static void count_references(mt_graph *graph, uintptr_t head, mt_vector *stretches)
{
    for (uintptr_t at = link_of(head, 0); at != head;) {
        if (mt_graph_has(graph, at + GC_HEAD_BYTES)) {
            at = link_of(at, 0);
            continue;
        }
        uintptr_t first = at;
        for (int i = 0; i < STRETCH_LINKS && at != head; i++, at = link_of(at, 0)) {
            mt_value object = at + GC_HEAD_BYTES;
            if (!mt_graph_has(graph, object)) {
                mt_python_type_of(object)->traverse(object, count_reference, graph);
            }
        }
        *(stretch *)mt_vector_push(stretches, sizeof(stretch)) = (stretch){first, at};
    }
}

static void walk_if_held(mt_graph *graph, mt_value object)
{
    if (!mt_graph_has(graph, object) && *references_to(object) < UINT8_MAX &&
        (uint32_t)mt_word_at(object, 0) > *references_to(object)) {
        mt_graph_walk_unnamed(graph, object, MT_HELD_UNSEEN);
    }
}

static void walk_stretches(mt_graph *graph, const mt_vector *stretches,
                           void (*walk)(mt_graph *graph, mt_value object))
{
    for (size_t i = 0; i < stretches->count; i++) {
        stretch links = ((const stretch *)stretches->items)[i];
        for (uintptr_t at = links.first; at != links.end; at = link_of(at, 0)) {
            walk(graph, at + GC_HEAD_BYTES);
        }
    }
}

static void walk_unreached(mt_graph *graph)
{
    mt_vector stretches = {0};
    for (size_t i = 0; i < heap.lists.count; i++) {
        count_references(graph, ((const uintptr_t *)heap.lists.items)[i], &stretches);
    }
    walk_stretches(graph, &stretches, walk_if_held);
    walk_stretches(graph, &stretches, mt_graph_walk_garbage);
}

static ptrdiff_t word_of_member(const mt_python_type *type, const char *name)
{
    const mt_python_member *member = type->members;
    while (member->name && strcmp(member->name, name) != 0) {
        member++;
    }
    return member->name ? member->offset / (ssize_t)sizeof(mt_value) : 0;
}

static bool explore(mt_graph *graph)
{
    if (mt_py.PyGC_Disable) {
        mt_py.PyGC_Disable();
    }
    heap.types = mt_scratch(KNOWN_TYPES * sizeof *heap.types);
    heap.names_word = word_of_member(mt_py.PyCode_Type, "co_names");
    heap.constants_word = word_of_member(mt_py.PyCode_Type, "co_consts");
    size_t interpreters = 0;
    for (void *at = mt_py.PyInterpreterState_Head(); at; at = mt_py.PyInterpreterState_Next(at)) {
        find_lists((uintptr_t)at);
        interpreters++;
    }
    if (!mt_python_find(note_sys, &interpreters) && !heap.modules.count) {
        abort(); /* an answer without roots would call everything garbage */
    }
    for (size_t i = 0; i < heap.modules.count; i++) {
        add_modules(graph, ((const mt_value *)heap.modules.items)[i]);
    }
    mt_graph_walk(graph);
    walk_unreached(graph);
    return true;
}

/* Strings, numbers and the like are on no list. */
static mt_value class_of_lost(uintptr_t block)
{
    enum { MOST_REFERENCES = 1 << 24 };
    for (uintptr_t at = block; at <= block + GC_HEAD_BYTES; at += GC_HEAD_BYTES) {
        if (mt_has_words(at, 2) && (uint32_t)mt_word_at(at, 0) - 1 < MOST_REFERENCES &&
            mt_python_is_class(mt_word_at(at, 1), mt_has_words)) {
            return mt_word_at(at, 1);
        }
    }
    return 0;
}

const mt_object_model *mt_python_objects_start(void)
{
    static const mt_object_model MODEL = {.explore = explore,
                                          .facts = facts,
                                          .references = references,
                                          .blocks = blocks,
                                          .name_class = mt_python_name_class,
                                          .label = mt_python_label,
                                          .class_of_lost = class_of_lost};
    (void)MT_FIND(mt_py, PyGC_Disable);
    bool has_all = MT_FIND(mt_py, Py_GetVersion) && MT_FIND(mt_py, PyType_Type) &&
                   MT_FIND(mt_py, PyModule_Type) && MT_FIND(mt_py, PyCode_Type) &&
                   MT_FIND(mt_py, PyFunction_Type) && MT_FIND(mt_py, PyCell_Type) &&
                   MT_FIND(mt_py, PyDict_Type) && MT_FIND(mt_py, PyFloat_Type) &&
                   MT_FIND(mt_py, PyBaseObject_Type) && MT_FIND(mt_py, PyInterpreterState_Head) &&
                   MT_FIND(mt_py, PyInterpreterState_Next) && MT_FIND(mt_py, PyObject_IS_GC) &&
                   MT_FIND(mt_py, PyDict_Next) && MT_FIND(mt_py, PyModule_GetDict) &&
                   MT_FIND(mt_py, PyModule_GetDef) && MT_FIND(mt_py, PyLong_AsSsize_t) &&
                   MT_FIND(mt_py, PyUnicode_AsUTF8) && MT_FIND(mt_py, PyObject_GetAttrString) &&
                   MT_FIND(mt_py, PyObject_GenericGetDict) && MT_FIND(mt_py, PyFunction_GetCode) &&
                   MT_FIND(mt_py, PyFunction_GetClosure) &&
                   MT_FIND(mt_py, PyFunction_GetDefaults) &&
                   MT_FIND(mt_py, PyFunction_GetKwDefaults) && MT_FIND(mt_py, PyErr_Clear) &&
                   MT_FIND(mt_py, Py_DecRef);
    const char *version = has_all ? mt_py.Py_GetVersion() : "";
    mt_py.minor_version = strncmp(version, "3.", 2) ? 0 : (int)strtol(version + 2, NULL, 10);
    /* Only a build without the GIL, whose objects have another head, has that function. */
    return mt_py.minor_version >= OLDEST_MINOR && mt_py.minor_version <= NEWEST_MINOR &&
                   !dlsym(RTLD_DEFAULT, "_Py_DecRefShared")
               ? &MODEL
               : NULL;
}
