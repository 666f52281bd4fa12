/* The snapshot's structs described as tables, so that formats, readers and sorting name no field
 * themselves. A new member needs one row here to appear in JSON and ?auto. */
#ifndef MEMTRACK_MODEL_SCHEMA_H
#define MEMTRACK_MODEL_SCHEMA_H

#include "model/snapshot.h"

typedef enum {
    MT_NUMBER,  /* int64_t */
    MT_REAL,    /* double */
    MT_FLAG,    /* bool */
    MT_TEXT,    /* const char * */
    MT_CHOICE,  /* an enum, written as its name */
    MT_NUMBERS, /* mt_list * of int64_t */
    MT_TEXTS,   /* mt_list * of const char * */
    MT_STRUCT,  /* a struct in place */
    MT_LIST     /* mt_list * of structs */
} mt_field_type;

typedef struct mt_schema mt_schema;

typedef struct {
    const char *name;
    mt_field_type type;
    size_t offset;
    const char *const *choices; /* of an MT_CHOICE */
    const mt_schema *schema;    /* of an MT_STRUCT, or of each item of an MT_LIST */
    const char *singular;       /* what ?auto calls each item of an MT_LIST; NULL leaves it out */
} mt_field;

struct mt_schema {
    size_t size;
    const mt_field *fields; /* ended by a NULL name */
};

extern const mt_schema mt_snapshot_schema, mt_route_schema, mt_worst_schema, mt_child_schema,
    mt_backend_schema, mt_death_schema, mt_running_schema, mt_trace_schema, mt_span_schema,
    mt_gauge_schema, mt_option_schema, mt_peak_schema, mt_notice_schema, mt_finding_schema,
    mt_generation_schema, mt_probes_schema, mt_culprit_schema, mt_call_schema, mt_hour_schema,
    mt_run_schema, mt_holder_schema, mt_class_schema, mt_inspection_schema;

extern const mt_schema mt_limit_schema, mt_share_schema;

/* The member that `field` describes, in `object`, as an lvalue. */
#define MT_MEMBER(type, object, field) (*(type *)((char *)(object) + (field)->offset))

/* NULL if there is none of that name. */
const mt_field *mt_field_named(const mt_schema *schema, const char *name);

/* Sets every member to "not measured". */
void mt_schema_clear(const mt_schema *schema, void *object);

/* Appends a cleared item, making the list if it is NULL. Earlier items may move. */
void *mt_list_add(apr_pool_t *pool, mt_list **list, const mt_schema *schema);

/* Appends an mt_notice, which keeps both pointers. */
void mt_notice_add(apr_pool_t *pool, mt_list **notices, const char *subject, const char *text);

static inline void *mt_list_item(const mt_list *list, int index)
{
    return list->elts + (size_t)index * (size_t)list->elt_size;
}

/* Sorts by one MT_NUMBER member, highest first. */
void mt_list_sort_down(mt_list *list, size_t offset);

#endif
