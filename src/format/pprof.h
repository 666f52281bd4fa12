/* Profiles in the pprof format: protocol buffers, gzipped. */
#ifndef MEMTRACK_FORMAT_PPROF_H
#define MEMTRACK_FORMAT_PPROF_H

#include "format/output.h"
#include "model/profile.h"

/* The most that a profile may have, gzipped or not: some twenty full tables of a server. */
#define MT_PPROF_LIMIT_BYTES (64 * MT_MIB)

/* The names in a file. All are released. */
typedef struct {
    const char *name, *unit;
    int64_t scale; /* of the file's unit in one of ours */
} mt_pprof_type;
extern const mt_pprof_type mt_pprof_types[MT_AMOUNT_COUNT];
extern const mt_pprof_type mt_pprof_periods[]; /* for each mt_profile_kind */
extern const char *const mt_pprof_labels[MT_LABEL_COUNT];
#define MT_PPROF_SIZE_LABEL "bytes"
#define MT_PPROF_OWN_PATH "own code: " /* starts a comment, for each of a profile's own paths */

/* zlib's way to ask for its largest window in a gzip wrapper. */
enum { MT_GZIP_WINDOW_BITS = 15 + 16 };

/* Takes all its memory from the output's pool. */
void mt_pprof_write(const mt_output *out, const mt_profile *profile);

/* Adds a profile, gzipped or not, to `into`, which takes on its kind. Returns NULL, or what is
 * wrong with it; `into` may then hold a part. */
const char *mt_pprof_read(mt_profile *into, const char *bytes, size_t length);

#endif
