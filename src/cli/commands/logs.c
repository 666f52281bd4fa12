/* memtrack logs: the table of routes, and each child's growth, from gcstat logs. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include <apr_strings.h>

#include "cli/terminal/listing.h"
#include "cli/input/source.h"
#include "cli/commands/list.h"
#include "cli/log_summary.h"
#include "format/gcstat_read.h"
#include "format/json.h"
#include "format/log_line.h"
#include "model/human.h"

enum {
    USUAL_ROWS = 30,
    BUFFER_BYTES = 256 * 1024,
    /* A file that has only unreadable lines this far in is no log. */
    PATIENCE_LINES = 1000
};

typedef struct {
    apr_pool_t *pool;
    mt_log_summary *summary;
    int64_t skipped_lines;
} reading;

typedef struct {
    const char *label;
    int64_t line, recognised, skipped, first_skipped;
    const char *missing_column;
} progress;

static const struct argp argp = {
    .args_doc = "FILE...",
    .doc = "Show routes and each child's growth, from gcstat logs.\v"
           "A FILE may be gzipped, a folder of gcstat.* files, or - for standard input. "
           "The order does not matter.",
    .children = (const struct argp_child[]){{.argp = &mt_listing_view_argp}, {0}}};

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

static void read_lines(reading *self, gzFile file, progress *at)
{
    apr_pool_t *pool = NULL;
    apr_pool_create(&pool, self->pool);
    mt_gcstat_reader *reader = mt_gcstat_reader_make(pool);
    char line[MT_GCSTAT_LINE_SIZE];
    while ((at->recognised || at->skipped < PATIENCE_LINES) && next_line(file, line)) {
        mt_record record;
        const char *problem = NULL;
        mt_gcstat_result result = mt_gcstat_read(reader, line, &record, &problem);
        at->line++;
        at->recognised += result == MT_GCSTAT_SAMPLE || result == MT_GCSTAT_HEADER;
        if (result == MT_GCSTAT_SAMPLE) {
            mt_log_summary_add(self->summary, &record);
        }
        else if (result == MT_GCSTAT_HEADER && problem) {
            at->missing_column = problem;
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
    gzFile file = strcmp(path, "-") ? gzopen(path, "rbe") : gzdopen(dup(STDIN_FILENO), "rb");
    if (!file) {
        mt_fail("%s: %s", at.label, strerror(errno));
    }
    gzbuffer(file, BUFFER_BYTES);
    read_lines(self, file, &at);
    int error = Z_OK;
    gzerror(file, &error);
    if (error != Z_OK && error != Z_BUF_ERROR) {
        mt_fail("%s: %s", at.label,
                error == Z_ERRNO ? strerror(errno) : "its gzip data is corrupt");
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
    self->skipped_lines += at.skipped;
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

static const char *human_time(apr_pool_t *pool, int64_t seconds)
{
    char text[MT_LOG_TIME_LENGTH];
    mt_log_time(text, apr_time_from_sec(seconds));
    return apr_psprintf(pool, "%.10s %.8s", text, text + strlen("2026-03-01T"));
}

static json_t *child_as_json(const mt_logged_child *child)
{
    json_t *object = json_pack("{s:s, s:s?}", "verdict", mt_verdict_names[child->verdict],
                               "top_route_id", child->top_route ? child->top_route->id : NULL);
#define SET(member) json_object_set_new(object, #member, mt_json_from_number(child->member))
    SET(pid);
    SET(first_time);
    SET(last_time);
    SET(requests);
    SET(anon_first_bytes);
    SET(anon_last_bytes);
    SET(anon_max_bytes);
    SET(growth_bytes);
    SET(growth_bytes_per_request);
    SET(top_route_kept_bytes);
#undef SET
    return object;
}

static void write_json(const mt_listing *listing, const mt_log_totals *result, int64_t skipped)
{
    json_t *children = json_array();
    MT_EACH (const mt_logged_child, child, result->children) {
        json_array_append_new(children, child_as_json(child));
    }
    mt_listing_member(listing, "logs",
                      json_pack("{s:I, s:I, s:I, s:I, s:I, s:o}", "requests",
                                (json_int_t)result->requests, "skipped_lines", (json_int_t)skipped,
                                "first_time", (json_int_t)result->first_time, "last_time",
                                (json_int_t)result->last_time, "child_count",
                                (json_int_t)result->child_count, "children", children));
    mt_listing_member(listing, "routes", NULL);
    mt_listing_routes(listing, result->routes, USUAL_ROWS);
}

static void write_children(const mt_listing *listing, const mt_log_totals *result)
{
    apr_pool_t *pool = listing->pool;
    int64_t shown =
        mt_min(result->children->nelts, listing->view.limit ? listing->view.limit : USUAL_ROWS);
    mt_grid *table =
        mt_listing_table(listing, (const char *[]){"Pid", "<Verdict", "Requests", "First size",
                                                   "Last size", "Largest", "Growth", "Per request",
                                                   "<Last line (UTC)", "<Keeps most", NULL});
    for (int i = 0; i < shown; i++) {
        const mt_logged_child *child = mt_list_item(result->children, i);
        mt_listing_row(table, apr_psprintf(pool, "%" APR_INT64_T_FMT, child->pid),
                       mt_verdict_names[child->verdict], mt_human_count(pool, child->requests),
                       mt_human_bytes(pool, child->anon_first_bytes),
                       mt_human_bytes(pool, child->anon_last_bytes),
                       mt_human_bytes(pool, child->anon_max_bytes),
                       mt_human(pool, MT_SIGNED_BYTES, child->growth_bytes),
                       mt_human(pool, MT_SIGNED_BYTES, child->growth_bytes_per_request),
                       human_time(pool, child->last_time),
                       child->top_route ? mt_route_title(pool, child->top_route) : "", NULL);
    }
    mt_listing_heading(listing, "Children, by growth of their anonymous resident size");
    mt_listing_write(listing, table);
    if (shown < result->child_count) {
        mt_listing_say(listing, "%s more grew less.",
                       mt_human_count(pool, result->child_count - shown));
    }
}

int mt_logs_command(apr_pool_t *pool, int argc, char **argv)
{
    mt_listing listing = {.pool = pool};
    apr_array_header_t *paths = mt_parse_arguments(pool, &argp, argc, argv, &listing, 1, INT_MAX);
    reading self = {.pool = pool, .summary = mt_log_summary_make(pool)};
    for (int i = 0; i < paths->nelts; i++) {
        read_file_or_folder(&self, APR_ARRAY_IDX(paths, i, const char *));
    }
    mt_log_totals result = mt_log_summary_finish(self.summary);
    if (!result.requests) {
        mt_fail("these logs hold no request");
    }
    mt_listing_begin(&listing,
                     apr_psprintf(pool, "%s, from %s to %s UTC",
                                  mt_human_some(pool, result.requests, "request", "requests"),
                                  human_time(pool, result.first_time),
                                  human_time(pool, result.last_time)));
    if (listing.format == MT_LISTING_JSON) {
        write_json(&listing, &result, self.skipped_lines);
    }
    else {
        mt_listing_heading(&listing, "Routes, with what each keeps in its worst child");
        mt_listing_routes(&listing, result.routes, USUAL_ROWS);
        write_children(&listing, &result);
    }
    mt_listing_end(&listing);
    return MT_EXIT_OK;
}
