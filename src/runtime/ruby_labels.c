/* What a Ruby programmer calls the objects on a path. */
#include <string.h>

#include "runtime/ruby_objects.h"

enum {
    GO_ON = 0, /* what a callback tells rb_st_foreach */
    STOP = 1,
    EMBEDDED_ARRAY_SHIFT = 15, /* of its length, in its flags */
    LENGTH_WORD = 2,
    CONSTANT_VALUE_WORD = 1,
    /* An object with more instance variables than this is used as a hash. */
    MOST_VARIABLES = 256,
    ID_SHIFT = 4, /* an ID is its serial number and, below that, its kind */
    LOCAL_ID = 1
};

static const char *text_of(mt_value string)
{
    return mt_ruby_type_of(string) == MT_RB_STRING ? mt_rb.rb_string_value_ptr(&string) : "";
}

static const char *name_of(mt_ruby_id id)
{
    const char *name = id ? mt_rb.rb_id2name(id) : NULL;
    return name ? name : "";
}

static bool is_module(mt_value object)
{
    return mt_ruby_type_of(object) == MT_RB_CLASS || mt_ruby_type_of(object) == MT_RB_MODULE;
}

static bool is_visible(mt_value object)
{
    return mt_ruby_class_of(object) > MT_RB_TYPES;
}

bool mt_ruby_is_named(mt_value class)
{
    const char *name = text_of(mt_rb.rb_class_path_cached(class));
    return *name && *name != '#';
}

void mt_ruby_name_class(mt_value class, char name[MT_NAME_SIZE])
{
    if (class <= MT_RB_TYPES) {
        MT_WRITE_NAME(name, "%s", class == MT_RB_IMEMO ? "(code and closures)" : "(internal)");
        return;
    }
    /* An anonymous class's path contains its address, which is left out. */
    const char *path = text_of(mt_rb.rb_class_path_cached(class));
    const char *inner = *path == '#' && strstr(path, "::") ? strstr(path, "::") : "";
    MT_WRITE_NAME(name, "%s%s", mt_ruby_is_named(class) ? path : "(anonymous)", inner);
}

bool mt_ruby_is_a(mt_value object, const char *class_name)
{
    return is_visible(object) &&
           !strcmp(text_of(mt_rb.rb_class_path_cached(mt_ruby_class_of(object))), class_name);
}

bool mt_ruby_is_thread(mt_value object)
{
    return mt_ruby_type_of(object) == MT_RB_DATA && is_visible(object) &&
           mt_rb.rb_obj_is_kind_of(object, *mt_rb.rb_cThread);
}

/* Names of edges. Each is empty if there is none. */

typedef struct {
    mt_value wanted;
    mt_ruby_id found;
    int64_t count;
    int64_t limit, used; /* of a cache, in its own unit */
} search;

static int look_at_variable(mt_ruby_id id, mt_value value, void *context)
{
    search *in = context;
    const char *name = name_of(id);
    in->found = value == in->wanted && !in->found && *name == '@' ? id : in->found;
    int64_t number = value & 1 ? (int64_t)value >> 1 : 0;
    if (number > 0 && mt_names_a_limit(name)) {
        in->limit = number;
    }
    in->used = strcmp(name, "@cache_size") ? in->used : number;
    return ++in->count > MOST_VARIABLES ? STOP : GO_ON;
}

/* Class variables are among them. */
static search search_variables(mt_value owner, mt_value wanted)
{
    search in = {.wanted = wanted};
    if (is_visible(owner)) {
        mt_rb.rb_ivar_foreach(owner, look_at_variable, &in);
    }
    return in.count > MOST_VARIABLES ? (search){0} : in;
}

static int look_at_constant(mt_ruby_id id, uintptr_t entry, void *context)
{
    search *in = context;
    in->found = mt_word_at(entry, CONSTANT_VALUE_WORD) == in->wanted ? id : 0;
    return in->found ? STOP : GO_ON;
}

static const char *constant_in(mt_value module, mt_value object)
{
    static mt_value listed;
    static void *table;
    table = listed == module ? table : mt_rb.rb_mod_const_at(module, NULL);
    listed = module;
    search in = {.wanted = object};
    mt_rb.rb_st_foreach(table, look_at_constant, &in);
    return name_of(in.found);
}

static const char *member_in(mt_value record, mt_value object)
{
    mt_value members = mt_rb.rb_struct_members(record), member;
    for (long i = 0; (member = mt_rb.rb_ary_entry(members, i)) != mt_rb.nil; i++) {
        if (mt_rb.rb_struct_aref(record, (mt_value)i << 1 | 1) == object) {
            return name_of(mt_rb.rb_sym2id(member));
        }
    }
    return "";
}

/* Ruby's own list of a thread's keys is a new array, so every symbol is tried. */
static const char *key_in(mt_value thread, mt_value object)
{
    enum { MOST_KEYS = 256, LONGEST_GAP = 1 << 14 };
    static mt_value listed;
    static mt_ruby_id keys[MOST_KEYS];
    static int count;
    count = listed == thread ? count : 0;
    for (mt_ruby_id serial = 1, last = 0; listed != thread && serial < last + LONGEST_GAP;
         serial++) {
        mt_ruby_id id = serial << ID_SHIFT | LOCAL_ID;
        last = serial % MOST_KEYS || !mt_rb.rb_id2name(id) ? last : serial;
        if (count < MOST_KEYS && mt_rb.rb_thread_local_aref(thread, id) != mt_rb.nil) {
            keys[count++] = id;
        }
    }
    listed = thread;
    for (int i = 0; i < count; i++) {
        if (mt_rb.rb_thread_local_aref(thread, keys[i]) == object) {
            return name_of(keys[i]);
        }
    }
    return "";
}

typedef struct {
    uintptr_t flags;
    mt_value code;
    const mt_value *end, *values; /* two words of the frame's come before the end */
} environment;

/* The place of the table of names differs in each version, but nothing else there looks like it. */
static const mt_ruby_id *local_names(mt_value code, int64_t count)
{
    enum { BODY_WORD = 2, BODY_WORDS = 32, INTERNAL_ID = 0xf };
    uintptr_t body = mt_word_at(code, BODY_WORD);
    for (int word = 0; word < BODY_WORDS && mt_has_words(body, (size_t)word + 1); word++) {
        const mt_ruby_id *ids = (const mt_ruby_id *)mt_word_at(body, word);
        int64_t sound = 0, named = 0;
        while (sound < count && mt_has_words((uintptr_t)ids, (size_t)count) &&
               ids[sound] <= UINT32_MAX * (mt_ruby_id)(1 << ID_SHIFT) + INTERNAL_ID) {
            named += ids[sound] % (1 << ID_SHIFT) == LOCAL_ID && *name_of(ids[sound]);
            sound++;
        }
        if (sound == count && 2 * named > count) {
            return ids;
        }
    }
    return NULL;
}

static void label_captured(const environment *scope, mt_value object, mt_object_label *label)
{
    int64_t count = scope->end - scope->values - 2;
    const mt_ruby_id *names = scope->code && count > 0 ? local_names(scope->code, count) : NULL;
    for (int64_t i = 0; names && i < count; i++) {
        if (scope->values[i] == object && *name_of(names[i])) {
            const char *file = text_of(mt_rb.rb_iseq_path(scope->code));
            label->is_local = true;
            MT_WRITE_NAME(label->scope, "%.50s (a local variable in %.50s)", name_of(names[i]),
                          strrchr(file, '/') ? strrchr(file, '/') + 1 : file);
        }
    }
}

static void count_reference(mt_value object, void *count)
{
    ++*(int64_t *)count;
}

/* Absent unless it is a collection. */
static int64_t items_in(mt_value object)
{
    int64_t count = 0;
    switch (mt_ruby_type_of(object)) {
    case MT_RB_ARRAY:
        return (int64_t)(mt_ruby_storage(object) ? mt_word_at(object, LENGTH_WORD)
                                                 : mt_word_at(object, 0) >> EMBEDDED_ARRAY_SHIFT &
                                                       (mt_rb.version < 302 ? 0x3 : 0x7f));
    case MT_RB_STRING: /* whose capacity grows in steps */
        return mt_ruby_storage(object) ? (int64_t)mt_word_at(object, LENGTH_WORD) : MT_ABSENT;
    case MT_RB_HASH:
        return (int64_t)mt_rb.rb_hash_size_num(object);
    case MT_RB_DATA:
        if (mt_ruby_is_a(object, "Set")) {
            mt_rb.rb_objspace_reachable_objects_from(object, count_reference, &count);
            return count;
        }
        return MT_ABSENT;
    default:
        return MT_ABSENT;
    }
}

/* An owner with "@max_size" has a limit. Rails' MemoryStore counts that in bytes, as it does its
 * "@cache_size". */
static int64_t limit_set_by(const search *owner, int64_t items)
{
    if (!owner->limit || items == MT_ABSENT) {
        return MT_ABSENT;
    }
    return owner->used ? (int64_t)((double)items * (double)owner->limit / (double)owner->used)
                       : owner->limit;
}

static void label_attribute(mt_value owner, const char *name, mt_object_label *label)
{
    char class[MT_NAME_SIZE];
    mt_ruby_name_class(mt_ruby_class_of(owner), class);
    MT_WRITE_NAME(label->edge, ".%s", name);
    MT_WRITE_NAME(label->member, "%.80s#%.40s", class, name);
}

/* Ruby has objects of its own between some owners and their variables. */
static void label_edge(const mt_value *path, int length, mt_object_label *label)
{
    mt_value object = path[length - 1], parent = path[length - 2], owner = parent;
    for (int i = length - 3; i >= mt_max(length - 4, 0) && items_in(owner) == MT_ABSENT &&
                             (!is_visible(owner) || mt_ruby_is_a(owner, "Fiber"));
         i--) {
        owner = path[i];
    }
    search variables = search_variables(owner, object);
    const char *name = name_of(variables.found);
    if (mt_ruby_is_environment(parent)) {
        label_captured((const environment *)parent, object, label);
    }
    else if (mt_ruby_is_a(owner, "Set")) {
        MT_WRITE_NAME(label->edge, "%s", *name ? "" : MT_ANY_ITEM);
    }
    else if (*name) {
        label_attribute(owner, name, label);
        label->limit = is_module(owner) ? MT_ABSENT : limit_set_by(&variables, label->items);
    }
    else if (items_in(owner) != MT_ABSENT) {
        MT_WRITE_NAME(label->edge, MT_ANY_ITEM);
    }
    else if (is_module(owner) && *(name = constant_in(owner, object))) {
        bool is_top = owner == *mt_rb.rb_cObject;
        MT_WRITE_NAME(is_top ? label->scope : label->edge, "%s%s", is_top ? "" : "::", name);
    }
    else if (mt_ruby_type_of(owner) == MT_RB_STRUCT && *(name = member_in(owner, object))) {
        label_attribute(owner, name, label);
    }
    else if (mt_ruby_is_thread(owner) && *(name = key_in(owner, object))) {
        MT_WRITE_NAME(label->edge, "[:%s]", name);
    }
}

void mt_ruby_label(const mt_value *path, int length, mt_object_label *label)
{
    mt_value object = path[length - 1];
    label->items = items_in(object);
    label->storage = mt_ruby_storage(object);
    if (is_module(object) && mt_ruby_is_named(object)) {
        mt_ruby_name_class(object, label->scope);
    }
    else if (length == 1) {
        const char *global = mt_ruby_global_name(object);
        MT_WRITE_NAME(label->scope, "%s",
                      global                      ? global
                      : mt_ruby_is_thread(object) ? "Thread.current"
                                                  : "");
    }
    else if (is_visible(object)) {
        label_edge(path, length, label);
    }
}
