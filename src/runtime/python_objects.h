/* Python's objects, for an inspection. No header of Python's is needed: only the layouts that
 * extensions have relied on since 3.9 are used, and functions that run no script. */
#ifndef MEMTRACK_RUNTIME_PYTHON_OBJECTS_H
#define MEMTRACK_RUNTIME_PYTHON_OBJECTS_H

#include <sys/types.h>

#include "inspect/object_model.h"
#include "inspect/scratch.h"

/* Once in each worker. NULL if this Python is not one that is known. */
const mt_object_model *mt_python_objects_start(void);

/* The rest is shared with python_labels.c and python_profile.c. */

typedef struct {
    const char *name;
    mt_value (*function)(mt_value self, mt_value argument);
    int flags;
    const char *doc;
} mt_python_method;

typedef struct {
    const char *name;
    int type;
    ssize_t offset;
    int flags;
    const char *doc;
} mt_python_member;

/* PyTypeObject, as far as it is needed. */
typedef struct mt_python_type {
    uintptr_t head[3];
    const char *name;
    ssize_t basic_size, item_size;
    void *before_flags[15];
    unsigned long flags;
    const char *doc;
    int (*traverse)(mt_value, int (*)(mt_value, void *), void *);
    void *before_methods[5];
    const mt_python_method *methods;
    const mt_python_member *members;
    void *getset;
    const struct mt_python_type *base;
    mt_value dict;
    void *descriptor[2];
    ssize_t dict_offset;
} mt_python_type;

enum {
    MT_PY_MANAGED_WEAKREFS = 1 << 3,
    MT_PY_MANAGED_DICT = 1 << 4,
    MT_PY_HEAP_TYPE = 1 << 9,
    MT_PY_HAS_GC = 1 << 14,
    MT_PY_INT = 1 << 24,
    MT_PY_LIST = 1 << 25,
    MT_PY_TUPLE = 1 << 26,
    MT_PY_STR = 1 << 28,
    MT_PY_DICT = 1 << 29
};
#define MT_PY_TYPE (1ul << 31)

/* Places of words in objects. */
enum {
    MT_PY_SIZE_WORD = 2, /* of a list, tuple, dict or deque */
    MT_PY_LIST_ITEMS_WORD = 3,
    MT_PY_DICT_KEYS_WORD = 4,
    MT_PY_SET_SIZE_WORD = 3,
    MT_PY_SET_TABLE_WORD = 5,
    MT_PY_DEQUE_FIRST_WORD = 3,
    MT_PY_DEQUE_LIMIT_WORD = 8,
    MT_PY_LRU_DICT_WORD = 9,
    MT_PY_LRU_LIMIT_WORD = 12
};

extern struct mt_python_api {
    int minor_version;
    const char *(*Py_GetVersion)(void);
    const mt_python_type *PyType_Type, *PyModule_Type, *PyCode_Type, *PyFunction_Type, *PyCell_Type,
        *PyDict_Type, *PyFloat_Type, *PyBaseObject_Type;
    void *(*PyInterpreterState_Head)(void);
    void *(*PyInterpreterState_Next)(void *);
    int (*PyObject_IS_GC)(mt_value);
    int (*PyGC_Disable)(void); /* NULL in 3.9, where naming allocates nothing that counts */
    int (*PyDict_Next)(mt_value, ssize_t *, mt_value *, mt_value *);
    mt_value (*PyModule_GetDict)(mt_value);
    const char *const *(*PyModule_GetDef)(mt_value);
    ssize_t (*PyLong_AsSsize_t)(mt_value);
    const char *(*PyUnicode_AsUTF8)(mt_value);
    mt_value (*PyObject_GetAttrString)(mt_value, const char *);
    mt_value (*PyObject_GenericGetDict)(mt_value, void *);
    mt_value (*PyFunction_GetCode)(mt_value);
    mt_value (*PyFunction_GetClosure)(mt_value);
    mt_value (*PyFunction_GetDefaults)(mt_value);
    mt_value (*PyFunction_GetKwDefaults)(mt_value);
    void (*PyErr_Clear)(void);
    void (*Py_DecRef)(mt_value);
} mt_py;

static inline const mt_python_type *mt_python_type_of(mt_value object)
{
    return (const mt_python_type *)mt_word_at(object, 1);
}

static inline bool mt_python_has_flag(mt_value object, unsigned long flag)
{
    return object && mt_python_type_of(object)->flags & flag;
}

/* What lies before such an object in its block. */
int64_t mt_python_head_bytes(const mt_python_type *type);

/* Whether its class, or one of the bases, has this name in C. */
bool mt_python_is_a(mt_value object, const char *type_name);

/* Safe for any number, since it reads only what `can_read` allows. */
bool mt_python_is_class(uintptr_t address, bool (*can_read)(uintptr_t address, size_t words));

/* Empty unless it is a string. */
const char *mt_python_text(mt_value object);

/* The value of a dict under that string, or 0. */
mt_value mt_python_item(mt_value dict, const char *key);

/* Whether some code that has been walked mentions this string. */
bool mt_python_is_in_code(mt_value string);

/* The first object that the collector tracks and that passes the test, or 0. */
mt_value mt_python_find(bool (*test)(mt_value object, void *context), void *context);

/* The module of that name in any interpreter, or 0. */
mt_value mt_python_module(const char *name);

void mt_python_name_class(mt_value class, char name[MT_NAME_SIZE]);
void mt_python_label(const mt_value *path, int length, mt_object_label *label);

#endif
