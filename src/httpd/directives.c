#include "httpd/directives.h"

#include "base/units.h"
#include "collector/log_folder.h"
#include "httpd/backends/socket.h"
#include "httpd/features/filters.h"
#include "httpd/features/profiling.h"
#include "httpd/features/tracing.h"
#include "httpd/settings.h"
#include "store/table.h"

enum { SHORTEST_WINDOW = 4, LONGEST_WINDOW = 366 * 86400, WIDEST_INTERVAL = 1 << 30 };

/* These have hooks that cost a configuration nothing until it turns them on somewhere. */
enum { PROFILING = 1, TRACING = 2, PANEL = 4, SERVER_TIMING = 8, REPORT_FILTERS = 16 };

/* httpd sorts its hooks once more when it has run the directives. It is too late for one that is
 * given while the server runs, as by mod_perl. */
static void register_hooks(unsigned features)
{
    static const struct {
        unsigned feature;
        void (*register_hooks)(void);
    } table[] = {{PROFILING, mt_profiling_register},
                 {TRACING, mt_tracing_register},
                 {PANEL, mt_panel_register},
                 {SERVER_TIMING, mt_server_timing_register},
                 {REPORT_FILTERS, mt_app_reports_register}};
    if (ap_state_query(AP_SQ_MAIN_STATE) == AP_SQ_MS_RUN_MPM) {
        return;
    }
    for (size_t i = 0; i < MT_COUNT_OF(table); i++) {
        if (features & table[i].feature & ~mt_global.hooked_features) {
            apr_hook_debug_current = memtrack_module.name;
            table[i].register_hooks();
        }
    }
    mt_global.hooked_features |= features;
}

static const char *refuse(const cmd_parms *cmd, const char *value, const char *allowed)
{
    return apr_psprintf(cmd->pool, "%s cannot be \"%s\"; it takes %s", cmd->cmd->name, value,
                        allowed);
}

/* Returns NULL, or the message for a bad value. */
static const char *parse_switch(const cmd_parms *cmd, const char *value, bool *is_on)
{
    *is_on = !strcasecmp(value, "on");
    return *is_on || !strcasecmp(value, "off") ? NULL : refuse(cmd, value, "On or Off");
}

static const char *set_switch(cmd_parms *cmd, void *scope, const char *value)
{
    static const unsigned features[MT_SWITCHES] = {[MT_ADMIN] = PROFILING,
                                                   [MT_PROFILE_CPU] = PROFILING,
                                                   [MT_TRACE] = TRACING | REPORT_FILTERS,
                                                   [MT_PANEL] = TRACING | REPORT_FILTERS | PANEL,
                                                   [MT_HEADERS] = SERVER_TIMING,
                                                   [MT_APP_REPORTS] = REPORT_FILTERS};
    mt_switch_name name = (mt_switch_name)(uintptr_t)cmd->info;
    bool is_on;
    const char *error = parse_switch(cmd, value, &is_on);
    ((mt_scope *)scope)->switches[name] = is_on ? MT_ON : MT_OFF;
    if (is_on) {
        register_hooks(features[name]);
    }
    return error;
}

static const char *set_intercept(cmd_parms *cmd, void *scope, const char *value)
{
    const char *error = ap_check_cmd_context(cmd, GLOBAL_ONLY);
    return error ? error : parse_switch(cmd, value, &mt_global.intercept);
}

static const char *set_window(cmd_parms *cmd, void *scope, const char *value)
{
    int64_t *seconds = &mt_global.window_seconds;
    if (!mt_parse_duration(value, seconds) || *seconds < SHORTEST_WINDOW ||
        *seconds > LONGEST_WINDOW) {
        return refuse(cmd, value, MT_DURATION_SYNTAX ", from 4s to 366d");
    }
    return ap_check_cmd_context(cmd, GLOBAL_ONLY);
}

static const char *set_max_routes(cmd_parms *cmd, void *scope, const char *value)
{
    if (!mt_parse_count(value, &mt_global.max_routes) || mt_global.max_routes > MT_MOST_ROUTES) {
        return refuse(cmd, value,
                      apr_psprintf(cmd->pool, "a whole number from 0 to %d", MT_MOST_ROUTES));
    }
    return ap_check_cmd_context(cmd, GLOBAL_ONLY);
}

static const char *set_greedy(cmd_parms *cmd, void *scope, const char *value)
{
    int64_t *bytes = &((mt_scope *)scope)->greedy_bytes;
    return mt_parse_size(value, bytes) && *bytes ? NULL
                                                 : refuse(cmd, value, MT_SIZE_SYNTAX ", above 0");
}

static const char *set_retire(cmd_parms *cmd, void *scope, const char *value)
{
    int64_t *bytes = &mt_global.retire_bytes;
    *bytes = 0;
    if (ap_cstr_casecmp(value, "off") != 0 && (!mt_parse_size(value, bytes) || *bytes < MT_MIB)) {
        return refuse(cmd, value, "off, or " MT_SIZE_SYNTAX ", from 1M");
    }
    return ap_check_cmd_context(cmd, GLOBAL_ONLY);
}

static const char *set_route(cmd_parms *cmd, void *scope, const char *value)
{
    const char *error = NULL;
    /* Without DONT_VARY, an expression that reads a header would change the response. */
    ((mt_scope *)scope)->route = ap_expr_parse_cmd(
        cmd, value, AP_EXPR_FLAG_STRING_RESULT | AP_EXPR_FLAG_DONT_VARY, &error, NULL);
    return error ? refuse(cmd, value, apr_pstrcat(cmd->pool, "a string expression: ", error, NULL))
                 : NULL;
}

static const char *add_route_query(cmd_parms *cmd, void *scope, const char *name)
{
    apr_array_header_t **names = &((mt_scope *)scope)->route_query;
    if (!*name || strpbrk(name, "?&=, ")) {
        return refuse(cmd, name, "names of query parameters, with spaces between them");
    }
    *names = *names ? *names : apr_array_make(cmd->pool, 1, sizeof name);
    if (!ap_array_str_contains(*names, name)) {
        APR_ARRAY_PUSH(*names, const char *) = name;
    }
    return NULL;
}

static const char *add_own_path(cmd_parms *cmd, void *scope, const char *path)
{
    if (path[*path == '!'] != '/') {
        return refuse(cmd, path,
                      "absolute paths, each with \"!\" before it if it is not your code");
    }
    if (!mt_global.own_paths) {
        mt_global.own_paths = apr_array_make(cmd->pool, 1, sizeof path);
    }
    APR_ARRAY_PUSH(mt_global.own_paths, const char *) = path;
    return ap_check_cmd_context(cmd, GLOBAL_ONLY);
}

static const char *set_log(cmd_parms *cmd, mt_log_setting *log, const char *value)
{
    log->is_off = !strcasecmp(value, "off");
    log->target = *value == '|' ? value : ap_server_root_relative(cmd->pool, value);
    bool is_other_word =
        !strcasecmp(value, "on") || !strcasecmp(value, "all") || !strcasecmp(value, "greedy");
    if (!log->target || !*value || value[strlen(value) - 1] == '/' || is_other_word) {
        return refuse(cmd, value, "a file's path, \"|command\" or off");
    }
    const char *mark = strstr(value, MT_PID_MARK);
    if (mark && (*value == '|' || strchr(mark, '/') || strstr(mark + 1, MT_PID_MARK))) {
        return refuse(cmd, value, "one " MT_PID_MARK ", and only in a file's own name");
    }
    return ap_check_cmd_context(cmd, GLOBAL_ONLY);
}

static const char *set_gcstat_log(cmd_parms *cmd, void *scope, const char *value)
{
    return set_log(cmd, &mt_global.gcstat_log, value);
}

static const char *set_url_log(cmd_parms *cmd, void *scope, const char *value, const char *which)
{
    mt_global.logs_every_url = !which || !strcasecmp(which, "all");
    if (!mt_global.logs_every_url && strcasecmp(which, "greedy") != 0) {
        return refuse(cmd, which, "all or greedy after the path");
    }
    return set_log(cmd, &mt_global.url_log, value);
}

static const char *set_state(cmd_parms *cmd, void *scope, const char *value)
{
    mt_log_setting *state = &mt_global.state;
    state->is_off = !strcasecmp(value, "off");
    state->target = ap_server_root_relative(cmd->pool, value);
    if (!state->target || !*value || *value == '|' || value[strlen(value) - 1] == '/' ||
        !strcasecmp(value, "on") || (!state->is_off && ap_is_directory(cmd->pool, state->target))) {
        return refuse(cmd, value, "a file's path, or off");
    }
    return ap_check_cmd_context(cmd, GLOBAL_ONLY);
}

static bool parse_option(const char *word, const char *prefix, int64_t *bytes)
{
    return !strncasecmp(word, prefix, strlen(prefix)) &&
           mt_parse_size(word + strlen(prefix), bytes);
}

static const char *set_profile(cmd_parms *cmd, void *scope, int count, char *const words[])
{
    mt_profile_setting *setting = apr_palloc(cmd->pool, sizeof *setting);
    *setting = (mt_profile_setting){.interval_bytes = MT_PROFILE_INTERVAL};
    ((mt_scope *)scope)->profile = setting;
    register_hooks(PROFILING);
    for (int i = 1; i < count; i++) {
        bool is_known = parse_option(words[i], "interval=", &setting->interval_bytes) ||
                        parse_option(words[i], "min-peak=", &setting->min_peak_bytes);
        if (!is_known || !setting->interval_bytes || setting->interval_bytes > WIDEST_INTERVAL) {
            return refuse(cmd, words[i],
                          "On or Off, then interval=SIZE (from 1 to 1G) and min-peak=SIZE, where "
                          "SIZE is " MT_SIZE_SYNTAX);
        }
    }
    return parse_switch(cmd, count ? words[0] : "", &setting->is_on);
}

static const char *set_profile_strings(cmd_parms *cmd, void *scope, const char *value)
{
    mt_global.shows_strings = !strcasecmp(value, "show");
    mt_global.counts_strings = mt_global.shows_strings || !strcasecmp(value, "count");
    return mt_global.counts_strings || !strcasecmp(value, "off")
               ? ap_check_cmd_context(cmd, GLOBAL_ONLY)
               : refuse(cmd, value, "Off, Count or Show");
}

#define ANY_SCOPE (RSRC_CONF | ACCESS_CONF)
#define SWITCH(directive, name, help) \
    AP_INIT_TAKE1(directive, set_switch, (void *)(name), ANY_SCOPE, "On or Off: " help)

const command_rec mt_directives[] = {
    SWITCH("MemTrack", MT_TRACK, "record requests here"),
    AP_INIT_TAKE1("MemTrackWindow", set_window, NULL, RSRC_CONF,
                  "how far back the route table looks, such as 4h"),
    AP_INIT_TAKE1("MemTrackMaxRoutes", set_max_routes, NULL, RSRC_CONF, "rows in the route table"),
    AP_INIT_TAKE1("MemTrackRoute", set_route, NULL, ANY_SCOPE,
                  "a string expression that names the route"),
    AP_INIT_ITERATE("MemTrackRouteQuery", add_route_query, NULL, ANY_SCOPE,
                    "query parameters that belong to the route"),
    AP_INIT_TAKE1("MemTrackGreedy", set_greedy, NULL, ANY_SCOPE,
                  "the peak from which a request is greedy, such as 16M"),
    AP_INIT_TAKE1("MemTrackRetire", set_retire, NULL, RSRC_CONF,
                  "off, or the size of its own at which a worker is replaced, such as 300M"),
    AP_INIT_TAKE1("MemTrackIntercept", set_intercept, NULL, RSRC_CONF,
                  "On or Off: rebind allocation functions in the children"),
    AP_INIT_TAKE1("MemTrackGcstatLog", set_gcstat_log, NULL, RSRC_CONF,
                  "a path (%P for a file per child), \"|command\" or off"),
    AP_INIT_TAKE12("MemTrackUrlLog", set_url_log, NULL, RSRC_CONF,
                   "a path, \"|command\" or off, and then all or greedy"),
    SWITCH("MemTrackDiagnose", MT_DIAGNOSE, "find the culprits of suspected routes"),
    AP_INIT_ITERATE("MemTrackOwnCode", add_own_path, NULL, RSRC_CONF,
                    "paths of your own code, or after \"!\" of code that is not"),
    AP_INIT_TAKE1("MemTrackState", set_state, NULL, RSRC_CONF,
                  "the file in which a run's story is saved, or off"),
    SWITCH("MemTrackAdmin", MT_ADMIN, "let the status page take POST actions"),
    AP_INIT_TAKE_ARGV("MemTrackProfile", set_profile, NULL, ANY_SCOPE,
                      "On or Off, then interval=SIZE and min-peak=SIZE: sample allocation stacks"),
    AP_INIT_TAKE1("MemTrackProfileStrings", set_profile_strings, NULL, RSRC_CONF,
                  "Off, Count or Show: find the strings that profiled requests copy most"),
    SWITCH("MemTrackProfileCpu", MT_PROFILE_CPU, "sample where the CPU time goes"),
    SWITCH("MemTrackTrace", MT_TRACE, "record the tree of phases, subrequests and spans"),
    SWITCH("MemTrackPanel", MT_PANEL, "add that tree to HTML responses, for development"),
    SWITCH("MemTrackHeaders", MT_HEADERS, "send the figures so far in Server-Timing"),
    SWITCH("MemTrackAppReports", MT_APP_REPORTS, "read and remove the Memtrack-Report header"),
    AP_INIT_TAKE_ARGV("MemTrackAgents", mt_agents_configure, NULL, RSRC_CONF,
                      "off, or the agents' socket and then group=NAME or everyone"),
    {NULL}};
