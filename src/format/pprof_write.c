#include "format/pprof.h"

#include <string.h>

#include <apr_strings.h>
#define ZLIB_CONST
#include <zlib.h>

#include "pprof.pb-c.h"

enum { NANOS_PER_MICRO = 1000 };

const mt_pprof_type mt_pprof_types[] = {[MT_ALLOCATED_COUNT] = {"alloc_objects", "count", 1},
                                        [MT_ALLOCATED_BYTES] = {"alloc_space", "bytes", 1},
                                        [MT_RETAINED_COUNT] = {"inuse_objects", "count", 1},
                                        [MT_RETAINED_BYTES] = {"inuse_space", "bytes", 1},
                                        [MT_AT_PEAK_BYTES] = {"peak_space", "bytes", 1},
                                        [MT_CPU_MICROS] = {"cpu", "nanoseconds", NANOS_PER_MICRO},
                                        [MT_GC_MICROS] = {"gc", "nanoseconds", NANOS_PER_MICRO}};
const mt_pprof_type mt_pprof_periods[] = {
    [MT_ALLOCATION_PROFILE] = {"space", "bytes", 1},
    [MT_CPU_PROFILE] = {"cpu", "nanoseconds", NANOS_PER_MICRO}};
const char *const mt_pprof_labels[] = {"vhost", "method", "handler", "route",
                                       "kind",  "tag",    "string",  "class"};

/* Children load a binary at different addresses, so each mapping gets a made-up one: its id in the
 * upper half, and the file offset in the lower. */
enum { MAPPING_BITS = 32, PAGE_BYTES = 4096, DEFAULT_MEMORY_LEVEL = 8 };

/* One of the file's lists. An item's id is its position, from 1. */
typedef struct {
    apr_array_header_t *items;
    apr_hash_t *ids;
} list;

typedef struct {
    apr_pool_t *pool;
    list texts, mappings, functions, locations;
} writer;

/* A copy in the pool of a message of this type, given its initialiser. */
#define MESSAGE(self, type, initialiser) \
    ((type *)apr_pmemdup((self)->pool, &(type)initialiser, sizeof(type)))

static list make_list(apr_pool_t *pool)
{
    return (list){apr_array_make(pool, 1, sizeof(void *)), apr_hash_make(pool)};
}

static uint64_t known_id(const list *in, const void *key, size_t size)
{
    const uint64_t *id = apr_hash_get(in->ids, key, (apr_ssize_t)size);
    return id ? *id : 0;
}

static uint64_t append(list *to, const void *key, size_t size, const void *item)
{
    apr_pool_t *pool = to->items->pool;
    APR_ARRAY_PUSH(to->items, const void *) = item;
    uint64_t id = (uint64_t)to->items->nelts;
    apr_hash_set(to->ids, apr_pmemdup(pool, key, size), (apr_ssize_t)size,
                 apr_pmemdup(pool, &id, sizeof id));
    return id;
}

static int64_t text_index(writer *self, const char *text)
{
    text = text ? text : "";
    uint64_t id = known_id(&self->texts, text, strlen(text));
    return (int64_t)(id ? id : append(&self->texts, text, strlen(text), text)) - 1;
}

static MtPprof__Quantity *quantity(writer *self, const mt_pprof_type *type)
{
    MtPprof__Quantity *message = MESSAGE(self, MtPprof__Quantity, MT_PPROF__QUANTITY__INIT);
    message->type_text = text_index(self, type->name);
    message->unit_text = text_index(self, type->unit);
    return message;
}

/* It wraps, as mt_add does. */
static int64_t scaled(int64_t figure, const mt_pprof_type *type)
{
    return figure == MT_ABSENT ? 0 : (int64_t)((uint64_t)figure * (uint64_t)type->scale);
}

static MtPprof__Mapping *mapping_of(writer *self, const mt_binary *binary)
{
    uint64_t id = known_id(&self->mappings, binary, sizeof *binary);
    if (id) {
        return APR_ARRAY_IDX(self->mappings.items, id - 1, MtPprof__Mapping *);
    }
    MtPprof__Mapping *mapping = MESSAGE(self, MtPprof__Mapping, MT_PPROF__MAPPING__INIT);
    mapping->id = append(&self->mappings, binary, sizeof *binary, mapping);
    mapping->start = mapping->id << MAPPING_BITS;
    mapping->path_text = text_index(self, binary->path);
    mapping->build_id_text = text_index(self, binary->build_id);
    return mapping;
}

static uint64_t function_id(writer *self, const mt_frame *frame)
{
    const int64_t key[] = {text_index(self, frame->function), text_index(self, frame->file)};
    uint64_t id = known_id(&self->functions, key, sizeof key);
    if (id) {
        return id;
    }
    MtPprof__Function *function = MESSAGE(self, MtPprof__Function, MT_PPROF__FUNCTION__INIT);
    function->name_text = function->system_name_text = key[0];
    function->file_text = key[1];
    return function->id = append(&self->functions, key, sizeof key, function);
}

/* Each frame is a location with one named line, since speedscope drops a location that has none
 * and shows only one line of any other. */
static uint64_t location_id(writer *self, const mt_frame *frame)
{
    uint64_t id = known_id(&self->locations, frame, sizeof *frame);
    if (id) {
        return id;
    }
    MtPprof__Line *line = MESSAGE(self, MtPprof__Line, MT_PPROF__LINE__INIT);
    line->function_id = function_id(self, frame);
    line->number = frame->line;
    MtPprof__Location *location = MESSAGE(self, MtPprof__Location, MT_PPROF__LOCATION__INIT);
    location->n_lines = 1;
    location->lines = apr_pmemdup(self->pool, &line, sizeof(void *));
    location->address = frame->offset;
    if (frame->binary) {
        MtPprof__Mapping *mapping = mapping_of(self, frame->binary);
        location->mapping_id = mapping->id;
        location->address += mapping->start;
        if (location->address >= mapping->limit) {
            mapping->limit = APR_ALIGN(location->address + 1, (uint64_t)PAGE_BYTES);
        }
        if (frame->file) {
            mapping->has_functions = mapping->has_files = mapping->has_lines = true;
        }
    }
    return location->id = append(&self->locations, frame, sizeof *frame, location);
}

static MtPprof__Label *add_label(writer *self, MtPprof__Sample *sample, const char *key)
{
    MtPprof__Label *label = MESSAGE(self, MtPprof__Label, MT_PPROF__LABEL__INIT);
    label->key_text = text_index(self, key);
    return sample->labels[sample->n_labels++] = label;
}

static MtPprof__Sample *sample_of(writer *self, const mt_site *site,
                                  const int64_t totals[MT_AMOUNT_COUNT])
{
    MtPprof__Sample *sample = MESSAGE(self, MtPprof__Sample, MT_PPROF__SAMPLE__INIT);
    sample->location_ids = apr_palloc(self->pool, (size_t)site->depth * sizeof(uint64_t));
    for (int i = 0; i < site->depth; i++) {
        sample->location_ids[sample->n_location_ids++] = location_id(self, site->frames[i]);
    }
    sample->values = apr_palloc(self->pool, sizeof site->amounts);
    for (int i = 0; i < MT_AMOUNT_COUNT; i++) {
        if (totals[i] != MT_ABSENT) {
            sample->values[sample->n_values++] = scaled(site->amounts[i], &mt_pprof_types[i]);
        }
    }
    sample->labels = apr_palloc(self->pool, (MT_LABEL_COUNT + 1) * sizeof(void *));
    for (int i = 0; i < MT_LABEL_COUNT; i++) {
        if (site->labels[i]) {
            add_label(self, sample, mt_pprof_labels[i])->value_text =
                text_index(self, site->labels[i]);
        }
    }
    if (site->size_class_bytes) {
        MtPprof__Label *size = add_label(self, sample, MT_PPROF_SIZE_LABEL);
        size->number = site->size_class_bytes;
        size->unit_text = text_index(self, "bytes");
    }
    return sample;
}

/* Viewers open on this amount, and an empty view looks like a broken file. */
static mt_amount first_shown(const mt_profile *profile, const int64_t totals[MT_AMOUNT_COUNT])
{
    if (profile->kind == MT_CPU_PROFILE) {
        return MT_CPU_MICROS;
    }
    if (totals[MT_RETAINED_BYTES] > 0 || totals[MT_ALLOCATED_BYTES] == MT_ABSENT) {
        return MT_RETAINED_BYTES;
    }
    return totals[MT_AT_PEAK_BYTES] > 0 ? MT_AT_PEAK_BYTES : MT_ALLOCATED_BYTES;
}

static void add_samples(writer *self, MtPprof__Profile *file, const mt_profile *profile)
{
    int64_t totals[MT_AMOUNT_COUNT];
    mt_profile_totals(profile, totals);
    file->sample_types = apr_palloc(self->pool, MT_AMOUNT_COUNT * sizeof(void *));
    for (int i = 0; i < MT_AMOUNT_COUNT; i++) {
        if (totals[i] != MT_ABSENT) {
            file->sample_types[file->n_sample_types++] = quantity(self, &mt_pprof_types[i]);
        }
    }
    file->default_type_text = text_index(self, mt_pprof_types[first_shown(profile, totals)].name);
    file->samples = apr_palloc(self->pool, (size_t)profile->sites->nelts * sizeof(void *));
    for (int i = 0; i < profile->sites->nelts; i++) {
        file->samples[file->n_samples++] = sample_of(self, mt_profile_site(profile, i), totals);
    }
}

/* pprof takes the first mapping for the program's. */
static void map_program(writer *self, const mt_profile *profile)
{
    for (int i = 0; i < profile->sites->nelts; i++) {
        const mt_site *site = mt_profile_site(profile, i);
        for (int depth = site->depth - 1; depth >= 0; depth--) {
            const mt_binary *binary = site->frames[depth]->binary;
            if (binary && !strstr(binary->path, ".so")) {
                location_id(self, site->frames[depth]);
                return;
            }
        }
    }
}

static void add_own_paths(writer *self, MtPprof__Profile *file, const apr_array_header_t *paths)
{
    file->comment_texts = apr_palloc(self->pool, (size_t)paths->nelts * sizeof(int64_t));
    for (int i = 0; i < paths->nelts; i++) {
        file->comment_texts[file->n_comment_texts++] =
            text_index(self, apr_pstrcat(self->pool, MT_PPROF_OWN_PATH,
                                         APR_ARRAY_IDX(paths, i, char *), NULL));
    }
}

static void *allocate_for_zlib(void *pool, unsigned count, unsigned size)
{
    return apr_palloc(pool, (size_t)count * size);
}

static void leave_to_pool(void *pool, void *block)
{
}

static void write_gzipped(const mt_output *out, const uint8_t *bytes, size_t length)
{
    z_stream stream = {.zalloc = allocate_for_zlib, .zfree = leave_to_pool, .opaque = out->pool};
    deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MT_GZIP_WINDOW_BITS,
                 DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    stream.next_in = bytes;
    stream.avail_in = (uInt)length;
    for (int status = Z_OK; status == Z_OK;) {
        uint8_t chunk[PAGE_BYTES];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        status = deflate(&stream, Z_FINISH);
        mt_write(out, (char *)chunk, sizeof chunk - stream.avail_out);
    }
}

static void *items_of(const list *from, size_t *count)
{
    *count = (size_t)from->items->nelts;
    return from->items->elts;
}

void mt_pprof_write(const mt_output *out, const mt_profile *profile)
{
    apr_pool_t *pool = out->pool;
    writer self = {pool, make_list(pool), make_list(pool), make_list(pool), make_list(pool)};
    text_index(&self, "");
    MtPprof__Profile file = MT_PPROF__PROFILE__INIT;
    file.time_nanos = profile->start * NANOS_PER_MICRO;
    file.duration_nanos = (profile->end - profile->start) * NANOS_PER_MICRO;
    file.period_type = quantity(&self, &mt_pprof_periods[profile->kind]);
    file.period = scaled(profile->interval, &mt_pprof_periods[profile->kind]);
    add_own_paths(&self, &file, profile->own_paths);
    map_program(&self, profile);
    add_samples(&self, &file, profile);
    file.mappings = items_of(&self.mappings, &file.n_mappings);
    file.locations = items_of(&self.locations, &file.n_locations);
    file.functions = items_of(&self.functions, &file.n_functions);
    file.texts = items_of(&self.texts, &file.n_texts);

    uint8_t *packed = apr_palloc(pool, mt_pprof__profile__get_packed_size(&file));
    write_gzipped(out, packed, mt_pprof__profile__pack(&file, packed));
}
