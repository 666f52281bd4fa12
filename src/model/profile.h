/* A profile: estimated allocations, or CPU time, for each call stack and set of labels.
 *
 * A profile keeps one copy of each text, binary, frame and site, in its pool. So equal ones have
 * equal pointers, and adding to a profile is merging. */
#ifndef MEMTRACK_MODEL_PROFILE_H
#define MEMTRACK_MODEL_PROFILE_H

#include <apr_hash.h>
#include <apr_tables.h>
#include <apr_time.h>

#include "base/measures.h"
#include "model/packages.h"

/* Deeper stacks lose their outermost frames. */
enum { MT_PROFILE_DEPTH = 256 };

typedef enum { MT_ALLOCATION_PROFILE, MT_CPU_PROFILE } mt_profile_kind;

/* X(constant, kind, name, unit, title, meaning). Names are released, and the first four are in the
 * order of pprof's heap profiles. */
#define MT_AMOUNTS(X)                                                                      \
    X(MT_ALLOCATED_COUNT, MT_ALLOCATION_PROFILE, "allocated_count", MT_COUNT, "Count",     \
      "blocks allocated")                                                                  \
    X(MT_ALLOCATED_BYTES, MT_ALLOCATION_PROFILE, "allocated_bytes", MT_BYTES, "Allocated", \
      "bytes allocated, freed or not")                                                     \
    X(MT_RETAINED_COUNT, MT_ALLOCATION_PROFILE, "retained_count", MT_COUNT, "Count",       \
      "blocks still held after their request")                                             \
    X(MT_RETAINED_BYTES, MT_ALLOCATION_PROFILE, "retained_bytes", MT_BYTES, "Retained",    \
      "bytes still held after their request")                                              \
    X(MT_AT_PEAK_BYTES, MT_ALLOCATION_PROFILE, "at_peak_bytes", MT_BYTES, "At the peak",   \
      "bytes held at a request's peak, added up over the requests")                        \
    X(MT_CPU_MICROS, MT_CPU_PROFILE, "cpu_micros", MT_MICROS, "CPU time",                  \
      "CPU time, garbage collection included")                                             \
    X(MT_GC_MICROS, MT_CPU_PROFILE, "gc_micros", MT_MICROS, "In GC",                       \
      "CPU time in garbage collection")

typedef enum {
#define X(constant, kind, name, unit, title, meaning) constant,
    MT_AMOUNTS(X)
#undef X
        MT_AMOUNT_COUNT
} mt_amount;

typedef struct {
    mt_profile_kind kind; /* in a profile of the other kind, the amount is absent */
    const char *name;
    mt_unit unit;
    const char *title;
    const char *meaning;
} mt_amount_info;

extern const mt_amount_info mt_amounts[MT_AMOUNT_COUNT];

typedef enum {
    MT_LABEL_VHOST,
    MT_LABEL_METHOD,
    MT_LABEL_HANDLER,
    MT_LABEL_ROUTE,
    MT_LABEL_KIND,   /* heap, pool, bucket or mapping; of CPU time, code or gc */
    MT_LABEL_TAG,    /* a pool's */
    MT_LABEL_STRING, /* describes a string that was copied more than once */
    MT_LABEL_CLASS,  /* an interpreter's object's */
    MT_LABEL_COUNT
} mt_label;

/* An executable or shared library. */
typedef struct {
    const char *path;
    const char *build_id; /* in hexadecimal; "" where it has none */
} mt_binary;

/* An inlined call is a frame of its own, at the same offset as the frame that it was put in. */
typedef struct {
    const mt_binary *binary; /* NULL for a script's line, which has a file */
    uint64_t offset;         /* the file offset of a byte of the call instruction */
    const char *function;    /* NULL where unknown, until a profile names it by its offset */
    const char *file;        /* NULL until resolved */
    int64_t line;

    /* From mt_frame_classify, which a profile calls for its own copy. */
    mt_package package;
    bool is_helper; /* an allocator or the like, which is never to blame */
} mt_frame;

typedef struct {
    int64_t amounts[MT_AMOUNT_COUNT];   /* MT_ABSENT where a profile lacks one */
    const char *labels[MT_LABEL_COUNT]; /* each may be NULL */
    int64_t size_class_bytes;           /* the power of two at or above each size; 0: unknown */
    int64_t depth;
    const mt_frame *frames[MT_PROFILE_DEPTH]; /* innermost first; a profile keeps only `depth` */
} mt_site;

typedef struct {
    apr_pool_t *pool;
    mt_profile_kind kind;
    apr_array_header_t *sites; /* of mt_site *, in the order first seen */
    apr_time_t start, end;     /* 0 where unknown */
    int64_t
        interval; /* the mean gap between samples, in bytes or microseconds; the widest of all */
    apr_array_header_t *own_paths; /* as for mt_package_of; add them before any frame */
    apr_hash_t *texts, *binaries, *frames, *site_index;
} mt_profile;

/* An empty profile of allocations. */
mt_profile *mt_profile_make(apr_pool_t *pool);

/* An empty profile with the kind, times and interval of `other`. */
mt_profile *mt_profile_like(const mt_profile *other);

/* Widens the profile's times and interval to cover these. */
void mt_profile_cover(mt_profile *profile, apr_time_t start, apr_time_t end, int64_t interval);

/* Adds to own_paths, unless it is there. */
void mt_profile_add_own_path(mt_profile *profile, const char *path);

/* The profile's own copy of a frame, and of its texts and binary. */
const mt_frame *mt_profile_frame(mt_profile *profile, const mt_frame *frame);

/* Adds the amounts to the site with the same stack and labels, or a new one. The frames come from
 * mt_profile_frame, of this profile or one related by mt_profile_like. */
void mt_profile_add(mt_profile *profile, const mt_site *site);

/* Adds CPU time to the site's stack and labels. Time in garbage collection gets the kind gc, and an
 * innermost frame that says so in any viewer. */
void mt_profile_add_cpu(mt_profile *profile, const mt_site *site, int64_t micros, bool is_gc);

/* Copies a profile's site into one that the caller may change. */
void mt_site_copy(mt_site *copy, const mt_site *site);

static inline const mt_site *mt_profile_site(const mt_profile *profile, int index)
{
    return APR_ARRAY_IDX(profile->sites, index, const mt_site *);
}

/* Adds each of `more` to `amounts`. */
void mt_amounts_add(int64_t amounts[MT_AMOUNT_COUNT], const int64_t more[MT_AMOUNT_COUNT]);
void mt_profile_totals(const mt_profile *profile, int64_t totals[MT_AMOUNT_COUNT]);

int64_t mt_size_class(int64_t bytes);

static inline mt_code_place mt_frame_paths(const mt_frame *frame)
{
    return (mt_code_place){frame->binary ? frame->binary->path : NULL, frame->file,
                           frame->function};
}

/* From the parts of an mt_stack_frame. It keeps the texts, of which either may be NULL. */
mt_frame mt_frame_of(bool is_script, const char *file, const char *name, uint32_t place,
                     apr_pool_t *pool);

/* Works out whose code it is. `own_paths` is as for mt_package_of. */
void mt_frame_classify(mt_frame *frame, const apr_array_header_t *own_paths, apr_pool_t *pool);

/* "mod_x.so+0x1a2b" */
const char *mt_frame_place(apr_pool_t *pool, const mt_frame *frame);

/* Whether its function has no symbol, and so is named by mt_frame_place. */
bool mt_frame_is_nameless(apr_pool_t *pool, const mt_frame *frame);

/* "export_rows (export.c:40)", or the function alone where the line is unknown. */
const char *mt_frame_title(apr_pool_t *pool, const mt_frame *frame);

#endif
