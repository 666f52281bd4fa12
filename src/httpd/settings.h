/* The settings that the directives make. */
#ifndef MEMTRACK_HTTPD_SETTINGS_H
#define MEMTRACK_HTTPD_SETTINGS_H

#include "httpd/module.h"

#include <ap_expr.h>

#include "base/measures.h"

/* A sample takes about 20 µs, and allocating this much in small blocks about fifty times that. */
#define MT_PROFILE_INTERVAL (512 * MT_KIB)

typedef struct {
    const char *target; /* an absolute path or "|command"; NULL for the default */
    bool is_off;
} mt_log_setting;

typedef enum { MT_UNSET, MT_OFF, MT_ON } mt_switch;

typedef enum {
    MT_TRACK,
    MT_DIAGNOSE,
    MT_ADMIN,
    MT_PROFILE_CPU,
    MT_TRACE,
    MT_PANEL,
    MT_HEADERS,
    MT_APP_REPORTS,
    MT_SWITCHES
} mt_switch_name;

typedef struct {
    const char *path; /* NULL for the default */
    bool is_off, admits_everyone, has_group;
    apr_gid_t group;
} mt_agents_setting;

/* For the whole server. */
typedef struct {
    int64_t window_seconds;
    int64_t max_routes;
    int64_t retire_bytes; /* 0 for off */
    bool intercept;
    apr_array_header_t *own_paths; /* const char *, as for mt_blame; or NULL */
    mt_log_setting gcstat_log, url_log, state;
    bool logs_every_url;
    mt_agents_setting agents;
    bool counts_strings, shows_strings;
    unsigned hooked_features; /* a bit for each whose hooks are registered */
} mt_settings;

extern mt_settings mt_global;

typedef struct {
    bool is_on;
    int64_t interval_bytes, min_peak_bytes;
} mt_profile_setting;

/* For any scope. Zero is unset. */
typedef struct {
    mt_switch switches[MT_SWITCHES];
    ap_expr_info_t *route;
    apr_array_header_t *route_query;
    int64_t greedy_bytes;
    const mt_profile_setting *profile;
} mt_scope;

static inline const mt_scope *mt_scope_of(const request_rec *r)
{
    return ap_get_module_config(r->per_dir_config, &memtrack_module);
}

static inline bool mt_is_on(const request_rec *r, mt_switch_name name)
{
    return mt_scope_of(r)->switches[name] == MT_ON;
}

static inline int64_t mt_greedy_bytes(const mt_scope *scope)
{
    return scope->greedy_bytes ? scope->greedy_bytes : 16 * MT_MIB;
}

void *mt_scope_create(apr_pool_t *pool, char *path);
void *mt_scope_merge(apr_pool_t *pool, void *outer, void *inner);

/* The module stays loaded across restarts, so each reading starts by restoring the defaults. */
int mt_settings_restore(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp);

#endif
