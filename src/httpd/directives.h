/* The directives, and the settings that they make. */
#ifndef MEMTRACK_HTTPD_DIRECTIVES_H
#define MEMTRACK_HTTPD_DIRECTIVES_H

#include "httpd/module.h"

#include <ap_expr.h>

#include "model/measures.h"

typedef struct {
    const char *target; /* an absolute path or "|command"; NULL for the default */
    bool is_off;
} mt_log_setting;

typedef enum { MT_UNSET, MT_OFF, MT_ON } mt_switch;

typedef enum {
    MT_TRACK,
    MT_ADMIN,
    MT_TRACE,
    MT_PANEL,
    MT_HEADERS,
    MT_APP_REPORTS,
    MT_SWITCHES
} mt_switch_name;

/* For the whole server. */
typedef struct {
    int64_t window_seconds;
    int64_t max_routes;
    bool intercept;
    mt_log_setting gcstat_log, url_log;
    bool logs_every_url;
    bool counts_strings, shows_strings;
    bool has_hooks[MT_SWITCHES];
} mt_settings;

extern mt_settings mt_global;

/* For any scope. Zero is unset. */
typedef struct {
    mt_switch switches[MT_SWITCHES];
    ap_expr_info_t *route;
    apr_array_header_t *route_query;
    int64_t greedy_bytes;
    const struct mt_profile_setting *profile;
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

/* The message for a directive's bad value. */
const char *mt_refuse(const cmd_parms *cmd, const char *value, const char *allowed);

/* Returns NULL, or that message. */
const char *mt_parse_switch(const cmd_parms *cmd, const char *value, bool *is_on);

/* Called by a directive that turns the switch on. */
void mt_register_hooks_for(mt_switch_name name);

extern const command_rec mt_directives[];
void *mt_scope_create(apr_pool_t *pool, char *path);
void *mt_scope_merge(apr_pool_t *pool, void *outer, void *inner);

/* The module stays loaded across restarts, so each reading starts by restoring the defaults. */
int mt_settings_restore(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp);

#endif
