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
    MT_RECORD,  /* a struct in place */
    MT_LIST     /* mt_list * of structs */
} mt_field_type;

typedef struct mt_record mt_record;

typedef struct {
    const char *name;
    mt_field_type type;
    size_t offset;
    const char *const *choices; /* of an MT_CHOICE */
    const mt_record *record;    /* of an MT_RECORD, or of each item of an MT_LIST */
    const char *singular;       /* what ?auto calls each item of an MT_LIST; NULL leaves it out */
} mt_field;

struct mt_record {
    size_t size;
    const mt_field *fields; /* ended by a NULL name */
};

extern const mt_record mt_snapshot_record, mt_route_record, mt_worst_record, mt_child_record,
    mt_death_record, mt_running_record, mt_trace_record, mt_span_record, mt_gauge_record,
    mt_peak_record, mt_notice_record, mt_finding_record, mt_generation_record, mt_probes_record;

/* The member that `field` describes, in `object`, as an lvalue. */
#define MT_MEMBER(type, object, field) (*(type *)((char *)(object) + (field)->offset))

/* NULL if there is none of that name. */
const mt_field *mt_field_named(const mt_record *record, const char *name);

/* Sets every member to "not measured". */
void mt_record_clear(const mt_record *record, void *object);

/* Appends a cleared item, making the list if it is NULL. Earlier items may move. */
void *mt_list_add(apr_pool_t *pool, mt_list **list, const mt_record *record);

/* Appends an mt_notice, which keeps both pointers. */
void mt_notice_add(apr_pool_t *pool, mt_list **notices, const char *subject, const char *text);

static inline void *mt_list_item(const mt_list *list, int index)
{
    return list->elts + (size_t)index * (size_t)list->elt_size;
}

/* Sorts by one MT_NUMBER member, highest first. */
void mt_list_sort_down(mt_list *list, size_t offset);

#endif
