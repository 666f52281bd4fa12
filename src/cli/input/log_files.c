#include "cli/input/log_files.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "cli/input/log_copies.h"
#include "cli/input/source.h"
#include "format/gcstat_read.h"
#include "model/human.h"

enum {
    BUFFER_BYTES = 256 * 1024,
    /* A file that has only unreadable lines this far in is no log. */
    PATIENCE_LINES = 1000
};

typedef struct {
    apr_pool_t *pool;
    mt_record_taker *take;
    void *context;
    mt_log_copies *copies;
    mt_log_gaps gaps;
} reading;

typedef struct {
    const char *label;
    int64_t line, recognised, skipped, first_skipped, repeated;
    const char *missing_column, *repeated_from;
} progress;

/* Returns false at the end. Of a line that does not fit, it keeps the start. */
static bool next_line(gzFile file, char line[MT_GCSTAT_LINE_SIZE])
{
    int first = 0;
    while ((first = gzgetc(file)) == '\0') {
        /* A crash, or rotation by truncation, leaves a run of these. */
    }
    char *last = &line[MT_GCSTAT_LINE_SIZE - 2];
    line[0] = (char)first;
    line[1] = *last = '\0';
    if (first == -1 || first == '\n' || !gzgets(file, line + 1, MT_GCSTAT_LINE_SIZE - 1)) {
        return first != -1;
    }
    for (int next = (unsigned char)*last; next && next != '\n' && next != -1;) {
        next = gzgetc(file);
    }
    return true;
}

static void take_unless_repeated(reading *self, const mt_record *record, progress *at)
{
    const char *original = mt_log_copies_find(self->copies, record, at->label);
    if (original) {
        at->repeated++;
        at->repeated_from = original;
    }
    else {
        self->take(self->context, record);
    }
}

static void read_lines(reading *self, gzFile file, progress *at)
{
    apr_pool_t *pool = NULL;
    apr_pool_create(&pool, self->pool);
    mt_gcstat_reader *reader = mt_gcstat_reader_make(pool);
    char line[MT_GCSTAT_LINE_SIZE];
    mt_log_copies_start(self->copies);
    while ((at->recognised || at->skipped < PATIENCE_LINES) && next_line(file, line)) {
        mt_record record;
        const char *problem = NULL;
        mt_gcstat_result result = mt_gcstat_read(reader, line, &record, &problem);
        at->line++;
        at->recognised += result == MT_GCSTAT_SAMPLE || result == MT_GCSTAT_HEADER;
        if (result == MT_GCSTAT_SAMPLE) {
            take_unless_repeated(self, &record, at);
        }
        else if (result == MT_GCSTAT_HEADER) {
            mt_log_copies_start(self->copies);
            at->missing_column = problem ? problem : at->missing_column;
        }
        else if (result == MT_GCSTAT_DAMAGED && !at->skipped++) {
            at->first_skipped = at->line;
        }
        else if (result == MT_GCSTAT_INVALID) {
            mt_fail("%s:%" APR_INT64_T_FMT ": %s; use the log as the server wrote it", at->label,
                    at->line, problem);
        }
    }
    apr_pool_destroy(pool);
}

static void read_file(reading *self, const char *path)
{
    progress at = {.label = mt_source_label(self->pool, path)};
    gzFile file = gzdopen(mt_source_open(path), "rb");
    if (!file) {
        mt_fail("%s: %s", at.label, strerror(errno));
    }
    gzbuffer(file, BUFFER_BYTES);
    read_lines(self, file, &at);
    int error = Z_OK;
    gzerror(file, &error);
    if (error != Z_OK && error != Z_BUF_ERROR) {
        mt_fail("%s: %s", at.label, mt_gzip_problem(file));
    }
    gzclose(file);
    if (error == Z_BUF_ERROR) {
        mt_warn("%s: its gzip data is cut off; the lines up to there are counted", at.label);
    }
    /* One line alone may be all that a killed child got to write. */
    if (!at.recognised && at.skipped > 1) {
        mt_fail("%s: not a gcstat log, which is CSV in ASCII or UTF-8 under a line #time,pid,...",
                at.label);
    }
    if (at.missing_column) {
        mt_warn("%s: the header has no column %s, so a leak or a spike may go unseen", at.label,
                at.missing_column);
    }
    if (at.skipped) {
        mt_warn("%s:%" APR_INT64_T_FMT ": skipped this line, which is cut off or damaged%s",
                at.label, at.first_skipped,
                at.skipped == 1 ? ""
                                : apr_psprintf(self->pool, ", and %s more",
                                               mt_human_count(self->pool, at.skipped - 1)));
    }
    if (at.repeated) {
        mt_warn("%s: not counted again: %s read from %s", at.label,
                mt_human_some(self->pool, at.repeated, "request that was", "requests that were"),
                at.repeated_from);
    }
    self->gaps.skipped_lines += at.skipped;
    self->gaps.repeated_lines += at.repeated;
}

static int is_log(const struct dirent *entry)
{
    return !strncmp(entry->d_name, "gcstat", strlen("gcstat"));
}

static void read_file_or_folder(reading *self, const char *path)
{
    struct dirent **entries = NULL;
    /* Sorted, so that a child is still remembered when its second file comes. */
    int count = scandir(path, &entries, is_log, alphasort);
    if (count < 0) {
        read_file(self, path);
    }
    for (int i = 0; i < count; i++) {
        read_file(self, apr_pstrcat(self->pool, path, "/", entries[i]->d_name, NULL));
        free(entries[i]);
    }
    free(entries);
}

mt_log_gaps mt_read_logs(apr_pool_t *pool, const apr_array_header_t *paths, mt_record_taker *take,
                         void *context)
{
    reading self = {pool, take, context, mt_log_copies_make(pool), {0}};
    for (int i = 0; i < paths->nelts; i++) {
        read_file_or_folder(&self, APR_ARRAY_IDX(paths, i, const char *));
    }
    return self.gaps;
}
