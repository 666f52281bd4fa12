#include "format/filler.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include <apr_strings.h>

/* Far more gauges or culprits than the module keeps for a route; merging takes quadratic time. */
enum { MOST_ITEMS = 256 };

/* What a member's value must be, by mt_field_type. */
static const char *const COMPLAINTS[] = {[MT_NUMBER] = " is not a whole number",
                                         [MT_REAL] = " is not a number",
                                         [MT_FLAG] = " is not true or false",
                                         [MT_TEXT] = " is not a text",
                                         [MT_CHOICE] =
                                             " is not one of the values that this memtrack knows",
                                         [MT_NUMBERS] = " is not a list",
                                         [MT_TEXTS] = " is not a list",
                                         [MT_STRUCT] = " is not an object",
                                         [MT_LIST] = " is not a list"};

/* Where a value goes. Nowhere, if `member` is NULL. */
typedef struct {
    void *member;
    mt_field_type type;
    const mt_field *field;
} slot;

const char *mt_stored_copy(apr_pool_t *pool, const char *text)
{
    size_t size = sizeof "...";
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        size += *at < ' ' || *at > '~' ? strlen("%00") : 1;
    }
    char *copy = apr_palloc(pool, size);
    mt_store_text(copy, size, text);
    return copy;
}

const char *mt_route_check(const mt_route *route)
{
    if (!route->id || !route->vhost || !route->method || !route->handler || !route->route) {
        return " lacks its id, vhost, method, handler or route";
    }
    if (route->requests < 0) {
        return " lacks a count of requests";
    }
    if (mt_length(route->peaks) > MT_PEAK_BUCKETS || mt_length(route->gauges) > MOST_ITEMS ||
        mt_length(route->culprits) > MOST_ITEMS || mt_length(route->holders) > MOST_ITEMS) {
        return " has too many peaks, gauges, culprits or holders";
    }
    MT_EACH (const mt_peak, peak, route->peaks) {
        if (peak->requests < 0 || peak->up_to_bytes < 0) {
            return " has a peak without a size or a count";
        }
    }
    MT_EACH (const mt_gauge, gauge, route->gauges) {
        if (!gauge->name) {
            return " has a gauge without a name";
        }
    }
    MT_EACH (const mt_culprit, culprit, route->culprits) {
        bool is_placed = culprit->location;
        MT_EACH (const mt_call, call, culprit->stack) {
            is_placed &= call->location != NULL;
        }
        if (!is_placed) {
            return " has a culprit without a location";
        }
    }
    return NULL;
}

void mt_filler_start(mt_filler *filler, apr_pool_t *pool, const mt_field *field, void *object)
{
    static const mt_schema outside = {0};
    filler->pool = pool;
    filler->problem = NULL;
    filler->depth = 0;
    filler->ignored_depth = 0;
    filler->levels[0] = (mt_filler_level){.object = object, .schema = &outside, .field = field};
}

static mt_list *list_of(const mt_filler_level *level)
{
    return MT_MEMBER(mt_list *, level->object, level->field);
}

static void complain(mt_filler *self, const char *complaint)
{
    if (self->problem) {
        return;
    }
    const char *path = "";
    for (const mt_filler_level *at = self->levels; at <= &self->levels[self->depth]; at++) {
        path = at->schema ? apr_pstrcat(self->pool, path, *path ? "." : "", at->field->name, NULL)
                          : apr_psprintf(self->pool, "%s[%d]", path, list_of(at)->nelts - 1);
    }
    self->problem = apr_pstrcat(self->pool, *path ? path : "it", complaint, NULL);
}

static slot next_slot(mt_filler *self)
{
    const mt_filler_level *level = &self->levels[self->depth];
    const mt_field *field = level->field;
    if (self->ignored_depth || !field) {
        return (slot){0};
    }
    if (level->schema) {
        return (slot){&MT_MEMBER(char, level->object, field), field->type, field};
    }
    mt_field_type type = field->schema ? MT_STRUCT : field->type == MT_TEXTS ? MT_TEXT : MT_NUMBER;
    return (slot){apr_array_push(list_of(level)), type, field};
}

static bool takes(mt_filler *self, slot place, mt_field_type type)
{
    if (place.member && place.type != type) {
        complain(self, COMPLAINTS[place.type]);
    }
    return place.member && place.type == type;
}

void mt_fill_null(mt_filler *filler)
{
    slot place = next_slot(filler);
    bool is_item = !filler->levels[filler->depth].schema;
    if (is_item && takes(filler, place, MT_NUMBER)) {
        *(int64_t *)place.member = MT_ABSENT;
    }
}

void mt_fill_flag(mt_filler *filler, bool flag)
{
    slot place = next_slot(filler);
    if (takes(filler, place, MT_FLAG)) {
        *(bool *)place.member = flag;
    }
}

void mt_fill_number(mt_filler *filler, int64_t number)
{
    slot place = next_slot(filler);
    if (place.member && place.type == MT_REAL) {
        *(double *)place.member = (double)number;
    }
    else if (takes(filler, place, MT_NUMBER)) {
        *(int64_t *)place.member = number;
    }
}

bool mt_is_whole(double real)
{
    return real == trunc(real) && fabs(real) <= ldexp(1, DBL_MANT_DIG);
}

void mt_fill_real(mt_filler *filler, double real)
{
    slot place = next_slot(filler);
    if (place.member && place.type == MT_NUMBER && mt_is_whole(real)) {
        *(int64_t *)place.member = (int64_t)real;
    }
    else if (takes(filler, place, MT_REAL)) {
        *(double *)place.member = real;
    }
}

static bool spells(const char *word, const char *text, size_t length)
{
    return strnlen(word, length + 1) == length && !memcmp(word, text, length);
}

void mt_fill_text(mt_filler *filler, const char *text, size_t length)
{
    slot place = next_slot(filler);
    for (int i = 0; place.member && place.type == MT_CHOICE && place.field->choices[i]; i++) {
        if (spells(place.field->choices[i], text, length)) {
            *(int *)place.member = i;
            return;
        }
    }
    if (takes(filler, place, MT_TEXT)) {
        *(const char **)place.member =
            mt_stored_copy(filler->pool, apr_pstrndup(filler->pool, text, length));
    }
}

/* The level of a value that has just been opened, or NULL if it is left out. */
static mt_filler_level *descend(mt_filler *self, bool is_wanted)
{
    if (is_wanted && self->depth + 1 == MT_FILLER_LEVELS) {
        self->problem = self->problem ? self->problem : "is nested too deeply";
        is_wanted = false;
    }
    self->ignored_depth += !is_wanted;
    return is_wanted ? &self->levels[++self->depth] : NULL;
}

void mt_fill_open_list(mt_filler *filler)
{
    void *owner = filler->levels[filler->depth].object;
    slot place = next_slot(filler);
    bool is_plain = place.type == MT_NUMBERS || place.type == MT_TEXTS;
    mt_filler_level *level = descend(filler, takes(filler, place, is_plain ? place.type : MT_LIST));
    if (level) {
        const mt_schema *of = place.field->schema;
        size_t size = of ? of->size : place.type == MT_TEXTS ? sizeof(char *) : sizeof(int64_t);
        *(mt_list **)place.member = apr_array_make(filler->pool, 1, (int)size);
        *level = (mt_filler_level){.object = owner, .field = place.field};
    }
}

void mt_fill_open_struct(mt_filler *filler)
{
    slot place = next_slot(filler);
    mt_filler_level *level = descend(filler, takes(filler, place, MT_STRUCT));
    if (level) {
        mt_schema_clear(place.field->schema, place.member);
        *level = (mt_filler_level){.object = place.member, .schema = place.field->schema};
    }
}

static const mt_field *find_from(const mt_field *field, const char *name, size_t length)
{
    while (field->name && !spells(field->name, name, length)) {
        field++;
    }
    return field->name ? field : NULL;
}

void mt_fill_name(mt_filler *filler, const char *name, size_t length)
{
    mt_filler_level *level = &filler->levels[filler->depth];
    if (filler->ignored_depth) {
        return;
    }
    /* Members nearly always come in the schema's order. */
    const mt_field *later = level->field ? find_from(level->field + 1, name, length) : NULL;
    level->field = later ? later : find_from(level->schema->fields, name, length);
    if (level->field) {
        size_t index = (size_t)(level->field - level->schema->fields) % MT_FILLER_FIELDS;
        if (level->named[index / 8] & 1 << index % 8) {
            complain(filler, " is there twice");
        }
        level->named[index / 8] |= 1 << index % 8;
    }
}

void mt_fill_close(mt_filler *filler)
{
    if (filler->ignored_depth) {
        filler->ignored_depth--;
        return;
    }
    const mt_filler_level *closed = &filler->levels[filler->depth--];
    const char *lack = closed->schema == &mt_route_schema ? mt_route_check(closed->object) : NULL;
    if (closed->schema == &mt_holder_schema && !((const mt_holder *)closed->object)->name) {
        lack = " lacks its name";
    }
    if (lack) {
        complain(filler, lack);
    }
}
