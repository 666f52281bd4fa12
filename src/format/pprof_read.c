#include "format/pprof.h"

#include <string.h>

#include <apr_strings.h>
#define ZLIB_CONST
#include <zlib.h>

#include "model/human.h"
#include "pprof.pb-c.h"
#include "model/route_key.h"

/* A few bytes of a file can stand for a large structure, so the memory used while reading is
 * limited too. */
#define UNFOLDED_LIMIT_BYTES (8 * MT_PPROF_LIMIT_BYTES)
#define DAMAGED "a damaged profile: it refers to parts that it lacks"

enum { NANOS_PER_MICRO = 1000, LONGEST_TEXT = 4096 };

/* Each new frame is compared with every own path. */
enum { MOST_COMMENTS = 256 };

typedef struct {
    apr_pool_t *pool;
    mt_profile *profile;
    const MtPprof__Profile *file;
    apr_hash_t *mappings, *functions, *stacks; /* by id; a location becomes an array of frames */
    int columns[MT_AMOUNT_COUNT];              /* where a sample has each amount, or -1 */
    int64_t unfolded_bytes;
    const char *problem; /* once set, the helpers return harmless values */
} reader;

static const char *too_large(apr_pool_t *pool)
{
    return apr_psprintf(pool, "larger than the limit of %s once unpacked",
                        mt_human_bytes(pool, MT_PPROF_LIMIT_BYTES));
}

static bool afford(reader *self, size_t size)
{
    self->unfolded_bytes += (int64_t)size;
    if (self->unfolded_bytes > UNFOLDED_LIMIT_BYTES) {
        self->problem = apr_psprintf(self->pool, "needs more than the limit of %s of memory",
                                     mt_human_bytes(self->pool, UNFOLDED_LIMIT_BYTES));
    }
    return !self->problem;
}

static void *allocate(void *context, size_t size)
{
    reader *self = context;
    return afford(self, size) ? apr_palloc(self->pool, size) : NULL;
}

static void leave_to_pool(void *context, void *block)
{
}

/* NULL for the empty text. */
static const char *text_at(reader *self, int64_t index)
{
    if ((uint64_t)index >= self->file->n_texts) {
        self->problem = DAMAGED;
        return NULL;
    }
    char *text = self->file->texts[index];
    size_t length = strnlen(text, LONGEST_TEXT);
    text[length] = '\0';
    return length ? text : NULL;
}

static bool text_is(reader *self, int64_t index, const char *wanted)
{
    const char *text = text_at(self, index);
    return text && !strcmp(text, wanted);
}

static const void *find(reader *self, apr_hash_t *items, uint64_t id)
{
    const void *item = apr_hash_get(items, &id, sizeof id);
    if (!item) {
        self->problem = DAMAGED;
    }
    return item;
}

static void find_columns(reader *self)
{
    for (int amount = 0; amount < MT_AMOUNT_COUNT; amount++) {
        self->columns[amount] = -1;
        for (size_t i = 0; i < self->file->n_sample_types; i++) {
            const MtPprof__Quantity *type = self->file->sample_types[i];
            if (text_is(self, type->type_text, mt_pprof_types[amount].name) &&
                text_is(self, type->unit_text, mt_pprof_types[amount].unit)) {
                self->columns[amount] = (int)i;
            }
        }
    }
    bool has_bytes =
        self->columns[MT_ALLOCATED_BYTES] >= 0 || self->columns[MT_RETAINED_BYTES] >= 0;
    self->profile->kind = has_bytes ? MT_ALLOCATION_PROFILE : MT_CPU_PROFILE;
    if (!has_bytes && self->columns[MT_CPU_MICROS] < 0 && !self->problem) {
        self->problem = "not an allocation profile or a CPU profile: it has no alloc_space or "
                        "inuse_space in bytes, and no cpu in nanoseconds";
    }
}

static void read_own_paths(reader *self)
{
    for (size_t i = 0; i < self->file->n_comment_texts && i < MOST_COMMENTS; i++) {
        const char *comment = text_at(self, self->file->comment_texts[i]);
        if (comment && !strncmp(comment, MT_PPROF_OWN_PATH, strlen(MT_PPROF_OWN_PATH))) {
            mt_profile_add_own_path(self->profile, comment + strlen(MT_PPROF_OWN_PATH));
        }
    }
}

static apr_array_header_t *frames_of(reader *self, const MtPprof__Location *location)
{
    mt_frame frame = {.offset = location->address};
    mt_binary binary;
    const MtPprof__Mapping *mapping =
        location->mapping_id ? find(self, self->mappings, location->mapping_id) : NULL;
    /* pprof gives a nameless mapping to locations that have none. */
    if (mapping && (binary.path = text_at(self, mapping->path_text))) {
        const char *build_id = text_at(self, mapping->build_id_text);
        binary.build_id = build_id ? build_id : "";
        frame.binary = &binary;
        frame.offset += mapping->file_offset - mapping->start;
    }
    apr_array_header_t *frames = apr_array_make(self->pool, 1, sizeof(mt_frame *));
    for (size_t i = 0; i == 0 || i < location->n_lines; i++) {
        const MtPprof__Line *line = location->n_lines ? location->lines[i] : NULL;
        const MtPprof__Function *function =
            line && line->function_id ? find(self, self->functions, line->function_id) : NULL;
        frame.function = function ? text_at(self, function->name_text) : NULL;
        frame.file = function ? text_at(self, function->file_text) : NULL;
        frame.line = function ? line->number : 0;
        APR_ARRAY_PUSH(frames, const mt_frame *) = mt_profile_frame(self->profile, &frame);
    }
    return frames;
}

static void index_parts(reader *self)
{
    const MtPprof__Profile *file = self->file;
    for (size_t i = 0; i < file->n_mappings; i++) {
        apr_hash_set(self->mappings, &file->mappings[i]->id, sizeof(uint64_t), file->mappings[i]);
    }
    for (size_t i = 0; i < file->n_functions; i++) {
        apr_hash_set(self->functions, &file->functions[i]->id, sizeof(uint64_t),
                     file->functions[i]);
    }
    for (size_t i = 0; i < file->n_locations && afford(self, sizeof(mt_frame)); i++) {
        apr_hash_set(self->stacks, &file->locations[i]->id, sizeof(uint64_t),
                     frames_of(self, file->locations[i]));
    }
}

static void read_label(reader *self, const MtPprof__Label *label, mt_site *site)
{
    if (text_is(self, label->key_text, MT_PPROF_SIZE_LABEL)) {
        site->size_class_bytes = mt_size_class(label->number);
    }
    for (int i = 0; i < MT_LABEL_COUNT; i++) {
        if (text_is(self, label->key_text, mt_pprof_labels[i])) {
            site->labels[i] = text_at(self, label->value_text);
        }
    }
}

static void read_sample(reader *self, const MtPprof__Sample *sample)
{
    if (sample->n_values != self->file->n_sample_types) {
        self->problem = DAMAGED;
        return;
    }
    mt_site site = {0};
    for (int i = 0; i < MT_AMOUNT_COUNT; i++) {
        site.amounts[i] = self->columns[i] < 0
                              ? MT_ABSENT
                              : sample->values[self->columns[i]] / mt_pprof_types[i].scale;
    }
    for (size_t i = 0; i < sample->n_labels; i++) {
        read_label(self, sample->labels[i], &site);
    }
    const char *route = site.labels[MT_LABEL_ROUTE];
    char renamed[MT_ROUTE_SIZE];
    if (route && mt_has_secret(route)) {
        mt_store_name(renamed, sizeof renamed, route, MT_ANYWHERE);
        site.labels[MT_LABEL_ROUTE] = renamed;
    }
    for (size_t i = 0; i < sample->n_location_ids; i++) {
        const apr_array_header_t *frames = find(self, self->stacks, sample->location_ids[i]);
        for (int j = 0; frames && j < frames->nelts && site.depth < MT_PROFILE_DEPTH; j++) {
            site.frames[site.depth++] = APR_ARRAY_IDX(frames, j, const mt_frame *);
        }
    }
    if (afford(self, (size_t)site.depth * sizeof(mt_frame *))) {
        mt_profile_add(self->profile, &site);
    }
}

static void read_message(reader *self, const uint8_t *bytes, size_t length)
{
    ProtobufCAllocator allocator = {allocate, leave_to_pool, self};
    const MtPprof__Profile *file = self->file =
        mt_pprof__profile__unpack(&allocator, length, bytes);
    if (!file || !file->n_texts) {
        self->problem = self->problem ? self->problem : "not a pprof profile, or cut short";
        return;
    }
    find_columns(self);
    read_own_paths(self);
    index_parts(self);
    for (size_t i = 0; i < file->n_samples && !self->problem; i++) {
        read_sample(self, file->samples[i]);
    }
    apr_time_t start = file->time_nanos / NANOS_PER_MICRO;
    mt_profile_cover(self->profile, start, start + file->duration_nanos / NANOS_PER_MICRO,
                     file->period / mt_pprof_periods[self->profile->kind].scale);
}

static void read_gzipped(reader *self, const uint8_t *bytes, size_t length)
{
    /* Only the pages that get written cost memory. */
    uint8_t *message = apr_palloc(self->pool, MT_PPROF_LIMIT_BYTES + 1);
    z_stream stream = {.next_in = bytes,
                       .avail_in = (uInt)length,
                       .next_out = message,
                       .avail_out = MT_PPROF_LIMIT_BYTES + 1};
    inflateInit2(&stream, MT_GZIP_WINDOW_BITS);
    int status = inflate(&stream, Z_FINISH);
    inflateEnd(&stream);
    if (!stream.avail_out) {
        self->problem = too_large(self->pool);
    }
    else if (status != Z_STREAM_END) {
        self->problem = status == Z_BUF_ERROR ? "cut short" : "damaged gzip data";
    }
    else if (stream.avail_in) {
        self->problem = "more data follows the profile; 'memtrack merge' joins profiles";
    }
    else {
        read_message(self, message, stream.total_out);
    }
}

const char *mt_pprof_read(mt_profile *into, const char *bytes, size_t length)
{
    static const char gzip_magic[] = {'\x1f', '\x8b'};
    if (length == 0 || length > MT_PPROF_LIMIT_BYTES) {
        return length ? too_large(into->pool) : "empty";
    }
    apr_pool_t *pool = NULL;
    apr_pool_create(&pool, into->pool);
    reader self = {.pool = pool,
                   .profile = into,
                   .mappings = apr_hash_make(pool),
                   .functions = apr_hash_make(pool),
                   .stacks = apr_hash_make(pool)};
    bool gzipped = length >= sizeof gzip_magic && !memcmp(bytes, gzip_magic, sizeof gzip_magic);
    (gzipped ? read_gzipped : read_message)(&self, (const uint8_t *)bytes, length);
    const char *problem = apr_pstrdup(into->pool, self.problem);
    apr_pool_destroy(pool);
    return problem;
}
