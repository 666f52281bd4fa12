/* What a Python programmer calls the objects on a path. */
#include <string.h>

#include "runtime/python_objects.h"

enum { OBJECT_MEMBER = 6, REQUIRED_OBJECT_MEMBER = 16 };

/* The object that many edges before the last, or 0. */
typedef struct {
    const mt_value *objects;
    int length;
} object_path;

static mt_value above(object_path path, int edges)
{
    return edges < path.length ? path.objects[path.length - 1 - edges] : 0;
}

static bool is_exactly(mt_value object, const mt_python_type *type)
{
    return object && mt_python_type_of(object) == type;
}

/* The dict of its attributes, or 0. An instance that keeps them in another way is given one. */
static mt_value attributes_of(mt_value object)
{
    if (!object) {
        return 0;
    }
    const mt_python_type *type = mt_python_type_of(object);
    if (type->flags & MT_PY_TYPE) {
        return ((const mt_python_type *)object)->dict;
    }
    return type->dict_offset || (mt_py.minor_version >= 11 && type->flags & MT_PY_MANAGED_DICT)
               ? mt_py.PyObject_GenericGetDict(object, NULL)
               : 0;
}

static mt_value key_of(mt_value dict, mt_value wanted)
{
    mt_value key, value;
    for (ssize_t at = 0; dict && mt_py.PyDict_Next(dict, &at, &key, &value);) {
        if (value == wanted) {
            return key;
        }
    }
    return 0;
}

/* mod_wsgi names a script's module by a hash of its path. */
static void name_module(const char *module, char name[MT_NAME_SIZE])
{
    mt_value script =
        strncmp(module, "_mod_wsgi_", strlen("_mod_wsgi_")) ? 0 : mt_python_module(module);
    const char *file = mt_python_text(mt_python_item(attributes_of(script), "__file__"));
    file = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
    MT_WRITE_NAME(name, "%.*s", *file ? (int)strcspn(file, ".") : MT_NAME_SIZE - 1,
                  *file ? file : module);
}

static void qualify(const char *module, const char *own, char name[MT_NAME_SIZE])
{
    char prefix[MT_NAME_SIZE];
    name_module(strcmp(module, "builtins") ? module : "", prefix);
    MT_WRITE_NAME(name, "%.60s%s%.66s", prefix, *prefix ? "." : "", own);
}

void mt_python_name_class(mt_value class, char name[MT_NAME_SIZE])
{
    const mt_python_type *type = (const mt_python_type *)class;
    bool has_module = type->flags & MT_PY_HEAP_TYPE && !strchr(type->name, '.');
    qualify(has_module ? mt_python_text(mt_python_item(type->dict, "__module__")) : "", type->name,
            name);
}

/* Of a function or its code, so that no script runs. */
static mt_value attribute(mt_value object, const char *name)
{
    return mt_py.PyObject_GetAttrString(object, name);
}

static int64_t size_of(mt_value sequence)
{
    return (int64_t)mt_word_at(sequence, MT_PY_SIZE_WORD);
}

static mt_value *items_of(mt_value tuple)
{
    return (mt_value *)(tuple + (uintptr_t)mt_python_type_of(tuple)->basic_size);
}

static int64_t index_of(mt_value tuple, mt_value item)
{
    int64_t index = size_of(tuple) - 1;
    while (index > 0 && items_of(tuple)[index] != item) {
        index--;
    }
    return index;
}

static void name_function(mt_value function, char name[MT_NAME_SIZE])
{
    qualify(mt_python_text(attribute(function, "__module__")),
            mt_python_text(attribute(function, "__qualname__")), name);
}

/* A variable that a function has captured is "shop.make.<locals>.seen". */
static bool label_captured(object_path path, mt_object_label *label)
{
    mt_value cell = above(path, 1), cells = above(path, 2), function = above(path, 3);
    if (!is_exactly(cell, mt_py.PyCell_Type) || !is_exactly(function, mt_py.PyFunction_Type) ||
        mt_py.PyFunction_GetClosure(function) != cells) {
        return false;
    }
    mt_value names = attribute(mt_py.PyFunction_GetCode(function), "co_freevars");
    char outer[MT_NAME_SIZE];
    name_function(function, outer);
    const char *end = strstr(outer, "<locals>") ? strrchr(outer, '>') + 1 : strchr(outer, '\0');
    MT_WRITE_NAME(label->scope, "%.*s.%s", (int)(end - outer), outer,
                  mt_python_text(items_of(names)[index_of(cells, cell)]));
    return true;
}

/* The default of a parameter is "shop.track(seen=)". */
static bool label_default(object_path path, mt_object_label *label)
{
    mt_value object = above(path, 0), defaults = above(path, 1), function = above(path, 2), name;
    if (!is_exactly(function, mt_py.PyFunction_Type)) {
        return false;
    }
    if (mt_py.PyFunction_GetDefaults(function) == defaults) {
        mt_value code = mt_py.PyFunction_GetCode(function);
        int64_t first = mt_py.PyLong_AsSsize_t(attribute(code, "co_argcount")) - size_of(defaults);
        name = first < 0
                   ? 0
                   : items_of(attribute(code, "co_varnames"))[first + index_of(defaults, object)];
    }
    else if (mt_py.PyFunction_GetKwDefaults(function) == defaults) {
        name = key_of(defaults, object);
    }
    else {
        return false;
    }
    char own[MT_NAME_SIZE];
    name_function(function, own);
    MT_WRITE_NAME(label->scope, "%.90s(%.30s=)", own, mt_python_text(name));
    return true;
}

static const char *slot_of(mt_value owner, mt_value object)
{
    for (const mt_python_type *type = mt_python_type_of(owner); type; type = type->base) {
        for (const mt_python_member *slot = type->members; slot && slot->name; slot++) {
            if ((slot->type == OBJECT_MEMBER || slot->type == REQUIRED_OBJECT_MEMBER) &&
                slot->offset > 0 && mt_word_at(owner + (uintptr_t)slot->offset, 0) == object) {
                return strncmp(slot->name, "__", 2) ? slot->name : NULL;
            }
        }
    }
    return NULL;
}

static bool is_thread_local(mt_value object)
{
    return object && mt_python_is_a(object, "_thread._local");
}

/* Whose attributes are in the object that many edges up, or 0. A threading.local has a dict with
 * one for each thread. */
static mt_value owner_of_dict(object_path path, int edges)
{
    mt_value dict = above(path, edges), parent = above(path, edges + 1);
    if (!is_exactly(dict, mt_py.PyDict_Type) || !parent) {
        return 0;
    }
    if (is_thread_local(above(path, edges + 2))) {
        return above(path, edges + 2);
    }
    return is_thread_local(parent) || attributes_of(parent) == dict ? parent : 0;
}

static int64_t number_of(mt_value object)
{
    int64_t number = mt_python_has_flag(object, MT_PY_INT) ? mt_py.PyLong_AsSsize_t(object) : -1;
    mt_py.PyErr_Clear();
    return number > 0 ? number : MT_ABSENT;
}

/* In an attribute such as "max_size". A module's or a class's could be about anything. */
static int64_t limit_set_by(mt_value instance)
{
    mt_value key, value;
    mt_value dict =
        !instance || mt_python_has_flag(instance, MT_PY_TYPE) || mt_python_is_a(instance, "module")
            ? 0
            : attributes_of(instance);
    for (ssize_t at = 0; dict && mt_py.PyDict_Next(dict, &at, &key, &value);) {
        if (mt_names_a_limit(mt_python_text(key)) && number_of(value) != MT_ABSENT) {
            return number_of(value);
        }
    }
    return MT_ABSENT;
}

static bool is_django_cache_of(mt_value object, void *entries)
{
    return mt_python_type_of(object)->flags & MT_PY_HEAP_TYPE &&
           mt_python_is_a(object, "LocMemCache") &&
           key_of(attributes_of(object), *(mt_value *)entries);
}

/* Django's caches in memory share their entries through globals of this module. */
static int64_t limit_in_django(object_path path)
{
    mt_value entries = above(path, 0);
    bool is_there = path.length == 4 &&
                    path.objects[0] == mt_python_module("django.core.cache.backends.locmem");
    return limit_set_by(is_there ? mt_python_find(is_django_cache_of, &entries) : 0);
}

static int64_t limit_at(mt_value object, int word)
{
    int64_t limit = (int64_t)mt_word_at(object, word);
    return limit > 0 ? limit : MT_ABSENT;
}

static void describe_collection(mt_value object, mt_object_label *label)
{
    const uintptr_t *words = (const uintptr_t *)object;
    if (mt_python_has_flag(object, MT_PY_LIST | MT_PY_TUPLE | MT_PY_DICT)) {
        label->items = size_of(object);
        label->storage = mt_python_has_flag(object, MT_PY_LIST)   ? words + MT_PY_LIST_ITEMS_WORD
                         : mt_python_has_flag(object, MT_PY_DICT) ? words + MT_PY_DICT_KEYS_WORD
                                                                  : NULL;
    }
    else if (mt_python_is_a(object, "set") || mt_python_is_a(object, "frozenset")) {
        label->items = (int64_t)words[MT_PY_SET_SIZE_WORD];
        label->storage = words + MT_PY_SET_TABLE_WORD;
    }
    else if (mt_python_is_a(object, "collections.deque")) {
        label->items = size_of(object);
        label->limit = limit_at(object, MT_PY_DEQUE_LIMIT_WORD);
    }
    else if (mt_python_is_a(object, "functools._lru_cache_wrapper") &&
             limit_at(object, MT_PY_LRU_LIMIT_WORD) != MT_ABSENT) {
        label->items = size_of(words[MT_PY_LRU_DICT_WORD]);
        label->limit = limit_at(object, MT_PY_LRU_LIMIT_WORD);
    }
}

static bool is_collection(mt_value object)
{
    mt_object_label label = {.items = MT_ABSENT};
    describe_collection(object, &label);
    return label.items != MT_ABSENT;
}

/* Returns the object of which it is an attribute, or 0. A name that no code mentions may have come
 * from a visitor, through setattr or globals(). */
static mt_value label_edge(object_path path, mt_object_label *label)
{
    mt_value object = above(path, 0), parent = above(path, 1), owner = owner_of_dict(path, 1);
    mt_value key = key_of(owner ? parent : attributes_of(parent), object);
    const char *name = key && mt_python_is_in_code(key) ? mt_python_text(key) : NULL;
    name = key || owner ? name : slot_of(parent, object);
    if (!name) {
        MT_WRITE_NAME(label->edge, "%s", key || is_collection(parent) ? MT_ANY_ITEM : "");
        return 0;
    }
    owner = owner ? owner : parent;
    char class[MT_NAME_SIZE];
    mt_python_name_class((mt_value)mt_python_type_of(owner), class);
    MT_WRITE_NAME(label->edge, ".%s", name);
    MT_WRITE_NAME(label->member, "%.80s().%.40s", class, name);
    return owner;
}

static void label_last(object_path path, mt_object_label *label)
{
    mt_value object = above(path, 0), owner = 0;
    if (!object) {
        return;
    }
    if (mt_python_is_a(object, "module")) {
        name_module(mt_python_text(mt_python_item(attributes_of(object), "__name__")),
                    label->scope);
        return;
    }
    if (mt_python_has_flag(object, MT_PY_TYPE)) {
        mt_python_name_class(object, label->scope);
        return;
    }
    mt_value parent = above(path, 1);
    if (owner_of_dict(path, 0) ||
        (is_exactly(parent, mt_py.PyFunction_Type) && mt_python_has_flag(object, MT_PY_TUPLE))) {
        return;
    }
    if (parent && !label_captured(path, label) && !label_default(path, label) &&
        !is_exactly(object, mt_py.PyCell_Type)) {
        owner = label_edge(path, label);
    }
    describe_collection(object, label);
    if (label->items != MT_ABSENT && label->limit == MT_ABSENT) {
        label->limit =
            mt_max(mt_max(limit_set_by(object), limit_set_by(owner)), limit_in_django(path));
    }
}

void mt_python_label(const mt_value *path, int length, mt_object_label *label)
{
    label_last((object_path){path, length}, label);
}
