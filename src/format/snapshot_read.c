#include "format/snapshot_read.h"

#include <string.h>

#include <apr_strings.h>
#include <yajl/yajl_parse.h>

#include "format/json_read.h"

static int on_null(void *filler)
{
    mt_fill_null(filler);
    return true;
}

static int on_flag(void *filler, int flag)
{
    mt_fill_flag(filler, flag);
    return true;
}

static int on_number(void *filler, long long number)
{
    mt_fill_number(filler, number);
    return true;
}

static int on_real(void *filler, double real)
{
    mt_fill_real(filler, real);
    return true;
}

static int on_text(void *filler, const unsigned char *text, size_t length)
{
    mt_fill_text(filler, (const char *)text, length);
    return true;
}

static int on_name(void *filler, const unsigned char *name, size_t length)
{
    mt_fill_name(filler, (const char *)name, length);
    return true;
}

static int on_struct(void *filler)
{
    mt_fill_open_struct(filler);
    return true;
}

static int on_list(void *filler)
{
    mt_fill_open_list(filler);
    return true;
}

static int on_close(void *filler)
{
    mt_fill_close(filler);
    return true;
}

static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                         .yajl_boolean = on_flag,
                                         .yajl_integer = on_number,
                                         .yajl_double = on_real,
                                         .yajl_string = on_text,
                                         .yajl_start_map = on_struct,
                                         .yajl_map_key = on_name,
                                         .yajl_end_map = on_close,
                                         .yajl_start_array = on_list,
                                         .yajl_end_array = on_close};

static const char *describe_error(apr_pool_t *pool, yajl_handle parser, const char *bytes,
                                  size_t place)
{
    int line = 1;
    for (size_t i = 0; i < place; i++) {
        line += bytes[i] == '\n';
    }
    char *error = (char *)yajl_get_error(parser, false, NULL, 0);
    const char *problem = apr_psprintf(pool, "not JSON in UTF-8: line %d: %.*s", line,
                                       (int)strcspn(error, "\n"), error);
    yajl_free_error(parser, (unsigned char *)error);
    return problem;
}

static const char *parse(mt_filler *filler, const char *bytes, size_t length)
{
    yajl_handle parser = yajl_alloc(&callbacks, NULL, filler);
    const char *problem = NULL;
    if (yajl_parse(parser, (const unsigned char *)bytes, length) != yajl_status_ok) {
        problem = describe_error(filler->pool, parser, bytes, yajl_get_bytes_consumed(parser));
    }
    else if (yajl_complete_parse(parser) != yajl_status_ok) {
        problem = describe_error(filler->pool, parser, bytes, length);
    }
    yajl_free(parser);
    return problem;
}

const char *mt_json_read(apr_pool_t *pool, const char *bytes, size_t length, mt_snapshot *snapshot)
{
    static const mt_field whole = {.name = "", .type = MT_STRUCT, .schema = &mt_snapshot_schema};
    mt_filler filler;
    mt_schema_clear(&mt_snapshot_schema, snapshot);
    mt_filler_start(&filler, pool, &whole, snapshot);
    const char *problem = parse(&filler, bytes, length);
    if (problem) {
        return problem;
    }
    /* In a later format any member may have changed, and the format is the true cause. */
    if (snapshot->format != MT_ABSENT || !filler.problem) {
        problem = mt_check_format(pool, snapshot->format, MT_SNAPSHOT_FORMAT);
    }
    if (!problem && !snapshot->routes) {
        return "has no list of \"routes\", so it is not a snapshot";
    }
    return problem ? problem : filler.problem;
}
