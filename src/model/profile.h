/* An allocation profile: estimated bytes and counts for each call stack and set of labels.
 *
 * A profile keeps one copy of each text, binary, frame and site, in its pool. So equal ones have
 * equal pointers, and adding to a profile is merging. */
#ifndef MEMTRACK_MODEL_PROFILE_H
#define MEMTRACK_MODEL_PROFILE_H

#include <apr_hash.h>
#include <apr_tables.h>
#include <apr_time.h>

#include "model/measures.h"

/* Deeper stacks lose their outermost frames. */
enum { MT_PROFILE_DEPTH = 256 };

/* In the order of pprof's heap profiles. Retained is what is still held after its request. */
typedef enum {
    MT_ALLOCATED_COUNT,
    MT_ALLOCATED_BYTES,
    MT_RETAINED_COUNT,
    MT_RETAINED_BYTES,
    MT_AMOUNT_COUNT
} mt_amount;

typedef enum {
    MT_LABEL_VHOST,
    MT_LABEL_METHOD,
    MT_LABEL_HANDLER,
    MT_LABEL_ROUTE,
    MT_LABEL_KIND,   /* heap, pool, bucket or mapping */
    MT_LABEL_TAG,    /* a pool's */
    MT_LABEL_STRING, /* describes a string that was copied more than once */
    MT_LABEL_COUNT
} mt_label;

/* An executable or shared library. */
typedef struct {
    const char *path;
    const char *build_id; /* in hexadecimal; "" where it has none */
} mt_binary;

/* An inlined call is a frame of its own, at the same offset as the frame that it was put in. */
typedef struct {
    const mt_binary *binary; /* NULL for a script's line */
    uint64_t offset;         /* in the binary's file, of a byte of the call instruction */
    const char *function;    /* NULL where unknown, until a profile names it after its place */
    const char *file;        /* NULL until resolved */
    int64_t line;
} mt_frame;

typedef struct {
    int64_t amounts[MT_AMOUNT_COUNT];   /* MT_ABSENT where a foreign profile lacks one */
    const char *labels[MT_LABEL_COUNT]; /* each may be NULL */
    int64_t size_class_bytes;           /* the power of two at or above each size; 0: unknown */
    int64_t depth;
    const mt_frame *frames[MT_PROFILE_DEPTH]; /* innermost first; a profile keeps only `depth` */
} mt_site;

typedef struct {
    apr_pool_t *pool;
    apr_array_header_t *sites; /* of mt_site *, in the order first seen */
    apr_time_t start, end;     /* 0 where unknown */
    int64_t interval_bytes;    /* the mean gap between samples; the widest, if they differ */
    apr_hash_t *texts, *binaries, *frames, *site_index;
} mt_profile;

mt_profile *mt_profile_make(apr_pool_t *pool);

/* An empty profile with the times and interval of `other`. */
mt_profile *mt_profile_like(const mt_profile *other);

/* Widens the profile's times and interval to cover these. */
void mt_profile_cover(mt_profile *profile, apr_time_t start, apr_time_t end,
                      int64_t interval_bytes);

/* The profile's own copy of a frame, and of its texts and binary. */
const mt_frame *mt_profile_frame(mt_profile *profile, const mt_frame *frame);

/* Adds the amounts to the like site, or a new one. The frames come from mt_profile_frame, of this
 * profile or one that it is like. */
void mt_profile_add(mt_profile *profile, const mt_site *site);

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

/* "mod_x.so+0x1a2b" */
const char *mt_frame_place(apr_pool_t *pool, const mt_frame *frame);

#endif
