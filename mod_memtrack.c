/* mod_memtrack: which URL uses the memory, whether it leaks or spikes, and which code did it.
 *
 * This file is the table of contents: the hooks, in the order in which they run. */
#include "httpd/module.h"

#include <http_connection.h>
#include <http_request.h>

#include "httpd/backends/departures.h"
#include "httpd/backends/php_errors.h"
#include "httpd/backends/socket.h"
#include "httpd/backends/wsgi_daemons.h"
#include "httpd/features/api.h"
#include "httpd/directives.h"
#include "httpd/inheritance.h"
#include "httpd/naming.h"
#include "httpd/parent.h"
#include "httpd/life.h"
#include "httpd/child_start.h"
#include "httpd/status/reach.h"
#include "httpd/status/guard.h"
#include "httpd/status/section.h"
#include "httpd/settings.h"

static void register_hooks(apr_pool_t *pool)
{
    /* The parent. */
    ap_hook_pre_config(mt_settings_restore, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_pre_config(mt_departures_register, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_open_logs(mt_inheritance_watch, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_open_logs(mt_wsgi_daemons_watch, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_post_config(mt_agents_socket_open, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_post_config(mt_status_guard_start, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_post_config(mt_parent_start, NULL, NULL, MT_AFTER_ALL);
    ap_hook_monitor(mt_parent_monitor, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_child_status(mt_parent_child_status, NULL, NULL, APR_HOOK_MIDDLE);

    /* A child, before any module has started a thread. */
    ap_hook_child_init(mt_child_start, NULL, NULL, MT_BEFORE_ALL);

    /* A request. */
    ap_hook_process_connection(mt_connection_process, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_create_request(mt_request_create, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_post_read_request(mt_request_begin, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_translate_name(mt_name_path, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_translate_name(mt_status_keep_path, NULL, NULL, MT_BEFORE_ALL + 1);
    ap_hook_protocol_switch(mt_request_switch_protocol, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_handler(mt_request_handle, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_handler(mt_status_keep_handler, NULL, NULL, MT_BEFORE_ALL + 1);
    APR_OPTIONAL_HOOK(ap, status_hook, mt_status_section, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_handler(mt_name_static, NULL, NULL, APR_HOOK_REALLY_LAST - 1);
    ap_hook_error_log(mt_php_errors_read, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_suspend_connection(mt_connection_suspend, NULL, NULL, MT_AFTER_ALL);
    ap_hook_resume_connection(mt_connection_resume, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_log_transaction(mt_request_log, NULL, NULL, MT_BEFORE_ALL);

    /* For other code to call. */
    mt_api_register();
    mt_lua_register();
}

/* Each server's configuration is only its name, which mt_name_virtual_hosts sets. */
MT_HOT_DATA module AP_MODULE_DECLARE_DATA memtrack_module = {
    STANDARD20_MODULE_STUFF,
    .create_dir_config = mt_scope_create,
    .merge_dir_config = mt_scope_merge,
    .cmds = mt_directives,
    .register_hooks = register_hooks,
};
