/* Where a sampled allocation came from, in the forms that pass from the probes to shared memory. */
#ifndef MEMTRACK_BASE_ORIGIN_H
#define MEMTRACK_BASE_ORIGIN_H

#include "base/kept.h"

typedef enum { MT_HEAP, MT_POOL, MT_BUCKET, MT_MAPPING, MT_MEMORY_KINDS } mt_memory_kind;

enum {
    MT_STACK_DEPTH = 64,    /* httpd's own frames take about 15; outer ones beyond this are lost */
    MT_STACK_BINARIES = 16, /* that one stack passes through */
    MT_BUILD_ID_SIZE = 32
};

/* Its pointers are into the loader's records and the binaries, which a stack keeps loaded. */
typedef struct {
    const char *path;
    const uint8_t *build_id;
    size_t build_id_length;
} mt_loaded_binary;

/* The calling thread's stack, valid until it returns from the function that took it. */
typedef struct {
    int depth, binary_count;
    struct {
        int binary;
        uint32_t offset;      /* in the binary's file */
    } frames[MT_STACK_DEPTH]; /* innermost first */
    mt_loaded_binary binaries[MT_STACK_BINARIES];
    const char *script; /* NULL unless one is running */
    uint32_t script_line;
} mt_stack;

/* A site without its route. The numbers are the profile table's, and 0 is none. No padding, so
 * that equal ones have equal bytes. */
typedef struct {
    uint32_t stack;
    uint16_t tag, string;
    uint16_t kind;      /* an mt_memory_kind */
    uint16_t size_bits; /* the size class is 1 << size_bits */
} mt_origin;

/* A site in the table. A reset starts a new epoch, in which the numbers mean other sites. */
typedef struct {
    _Alignas(uint32_t) uint16_t number; /* 0 stands for whatever found no room */
    uint16_t epoch;
} mt_site_id;

/* What one child retains for one site. That child is its only writer. */
typedef struct {
    _Atomic int32_t pid; /* 0 while free */
    _Atomic mt_site_id site;
    mt_word bytes[MT_KEPT_KINDS];
} mt_site_share;

/* For all children together: 64 sites each for the 256 that prefork starts at most by default. */
enum { MT_SITE_SHARES = 16384 };

#endif
