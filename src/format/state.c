#include "format/state.h"

#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "format/json.h"
#include "format/json_read.h"
#include "model/old_secrets.h"

#define FORMAT_NAME "memtrack_state"

const char *mt_state_write(apr_pool_t *pool, const mt_list *runs)
{
    const char *text = apr_psprintf(pool, "{\"" FORMAT_NAME "\":%d,\"runs\":[", MT_STATE_FORMAT);
    const char *const end = "\n]}\n";
    bool fits = true;
    for (int i = 0; fits && i < mt_length(runs) && i < MT_STATE_RUNS; i++) {
        json_t *run = mt_json_from_struct(&mt_run_schema, mt_list_item(runs, i));
        char *line = json_dumps(run, JSON_COMPACT);
        fits = line && strlen(text) + strlen(",\n") + strlen(line) + strlen(end) <= MT_STATE_BYTES;
        text = fits ? apr_pstrcat(pool, text, i ? ",\n" : "\n", line, NULL) : text;
        free(line);
        json_decref(run);
    }
    return apr_pstrcat(pool, text, end, NULL);
}

static bool are_named(const mt_list *requests)
{
    MT_EACH (const mt_running, running, requests) {
        if (!running->method || !running->url) {
            return false;
        }
    }
    return true;
}

/* Whether it has what findings and pages rely on. The reader has checked its routes. */
static bool is_whole(const mt_run *run)
{
    bool has_all = run->since >= 0 && run->until >= 0 && are_named(run->running);
    MT_EACH (const mt_death, death, run->deaths) {
        has_all = has_all && are_named(death->running);
    }
    return has_all;
}

static const char *to_runs(apr_pool_t *pool, const json_t *document, mt_list **runs)
{
    int64_t format = json_integer_value(json_object_get(document, FORMAT_NAME));
    const json_t *list = json_object_get(document, "runs");
    if (format > MT_STATE_FORMAT) {
        return "it is from a later version of mod_memtrack";
    }
    if (format < 1 || !json_is_array(list) || json_array_size(list) > MT_STATE_RUNS) {
        return "it is not a state file of mod_memtrack";
    }
    const mt_field field = {.type = MT_LIST, .schema = &mt_run_schema};
    const char *problem = mt_json_to_field(pool, &field, list, runs);
    if (problem) {
        return apr_pstrcat(pool, "runs", problem, NULL);
    }
    MT_EACH (mt_run, run, *runs) {
        if (!is_whole(run)) {
            return "a run lacks a time or a URL";
        }
        mt_hide_old_secrets(pool, &mt_run_schema, run);
    }
    return NULL;
}

const char *mt_state_read(apr_pool_t *pool, const char *bytes, size_t length, mt_list **runs)
{
    *runs = NULL;
    if (!length || length > MT_STATE_BYTES) {
        return length ? "it is too large for a state file" : NULL;
    }
    json_t *document = NULL;
    const char *problem = mt_json_parse(pool, bytes, length, &document);
    problem = problem ? apr_pstrcat(pool, "it is ", problem, NULL) : to_runs(pool, document, runs);
    json_decref(document);
    *runs = problem ? NULL : *runs;
    return problem;
}
