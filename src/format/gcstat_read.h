/* Reads the gcstat log a line at a time, as the module wrote it or as a spreadsheet saved it.
 *
 * Each header line sets the columns and the separator of the lines below it. Under a header
 * that a server wrote, or under none, a line may also be as this version or the first writes it. */
#ifndef MEMTRACK_FORMAT_GCSTAT_READ_H
#define MEMTRACK_FORMAT_GCSTAT_READ_H

#include "format/gcstat.h"

typedef struct mt_gcstat_reader mt_gcstat_reader;

typedef enum {
    MT_GCSTAT_SAMPLE,
    MT_GCSTAT_HEADER,
    MT_GCSTAT_BLANK,
    MT_GCSTAT_DAMAGED, /* cut off, or no line of this log */
    MT_GCSTAT_INVALID  /* whole, but rewritten so that it cannot be trusted */
} mt_gcstat_result;

mt_gcstat_reader *mt_gcstat_reader_make(apr_pool_t *pool);

/* Reads `line`, which it overwrites. It ends with a NUL, after its newline if it has one. A record
 * has no URL. `*problem` says why for MT_GCSTAT_INVALID. For MT_GCSTAT_HEADER it is NULL, or a
 * column that verdicts need and the header lacks. */
mt_gcstat_result mt_gcstat_read(mt_gcstat_reader *reader, char *line, mt_record *record,
                                const char **problem);

#endif
