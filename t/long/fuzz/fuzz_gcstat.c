#include "harness.h"

#include "cli/log_summary.h"
#include "format/gcstat_read.h"
#include "model/schema.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    mt_gcstat_reader *reader = mt_gcstat_reader_make(pool);
    mt_log_summary *summary = mt_log_summary_make(pool);
    for (size_t line_length; *text; text += line_length) {
        line_length = strcspn(text, "\n") + (strchr(text, '\n') != NULL);
        char *line = apr_pstrmemdup(pool, text, line_length);
        mt_record record;
        const char *problem = NULL;
        if (mt_gcstat_read(reader, line, &record, &problem) == MT_GCSTAT_SAMPLE) {
            mt_log_summary_add(summary, &record);
        }
    }
    mt_snapshot snapshot;
    mt_schema_clear(&mt_snapshot_schema, &snapshot);
    snapshot.routes = mt_log_summary_finish(summary).routes;
    merge_and_show(pool, &snapshot);
}
