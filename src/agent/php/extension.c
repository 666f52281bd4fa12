/* The PHP extension "memtrack". It works only in php-fpm: mod_php is measured by the module, and
 * the command line has no requests. */
#include <pthread.h>
#include <sys/socket.h>

#include <php.h>

#include <SAPI.h>
#include <ext/standard/info.h>

#include "agent/agent.h"
#include "agent/extras.h"
#include "agent/php/goodbye.h"
#include "agent/php/hiding.h"
#include "agent/php/pool.h"
#include "base/clock.h"
#include "probe/rebind_one.h"
#include "runtime/php.h"
#include "runtime/wordpress.h"

static struct {
    const char *refusal; /* NULL, or why it does nothing in this process */
    bool is_started;
    bool sees_waiting; /* the wrappers below are in force */
    const char *shortfall;
    int64_t master_since; /* a reload executes php-fpm anew, under the same pid */
    zend_result (*after_startup)(void);
    zif_handler finish_request;
    int (*accept)(int, struct sockaddr *, socklen_t *);
    ssize_t (*read)(int, void *, size_t);
} self;

static void close_request(void)
{
    if (mt_agent_close(mt_agent_current(), 0)) {
        (void)raise(SIGQUIT); /* what php-fpm sends to a worker that is to finish and go */
    }
}

/* PHP gives its heap back after an extension's last hook, and only then is the worker's size its
 * own. So a request is closed when the worker turns to wait for the next. */

static int wrap_accept(int listener, struct sockaddr *address, socklen_t *size)
{
    if (mt_agent_has_stopped()) {
        close_request();
    }
    return self.accept(listener, address, size);
}

/* PHP also reads the rest of a body that the script left, and has its heap still. */
static ssize_t wrap_read(int file, void *buffer, size_t size)
{
    if (!SG(sapi_started) && mt_agent_has_stopped()) {
        close_request();
    }
    return self.read(file, buffer, size);
}

static void ask_wordpress(void)
{
    char route[MT_WIRE_ROUTE_SIZE];
    if (mt_wordpress_route(route, sizeof route)) {
        mt_agent_name(route);
    }
    mt_autoload autoload;
    if (mt_wordpress_autoload(&autoload)) {
        mt_extras_note_autoload(&autoload);
    }
}

static mt_agent_server describe_pool(void)
{
    const char *name = mt_fpm_pool_name();
    return (mt_agent_server){.kind = "php-fpm",
                             .name = name,
                             .setting = "pm.max_children",
                             .max_workers = mt_fpm_max_children(name),
                             .threads = 1,
                             .way = MT_BY_FASTCGI,
                             .identity = mt_backend_identity(mt_fpm_master_title(), name),
                             .release = (uint64_t)self.master_since};
}

static void start_worker(void)
{
    static const mt_binding waits[] = {{"accept", wrap_accept, &self.accept, MT_FROM_ANY},
                                       {"read", wrap_read, &self.read, MT_FROM_ANY}};
    mt_agent_server pool = describe_pool();
    self.shortfall = mt_agent_start(INI_STR("memtrack.socket"));
    self.sees_waiting = mt_rebind_one(zend_memory_usage, waits, MT_COUNT_OF(waits));
    mt_php_watch_scripts(ask_wordpress);
    self.is_started = true;
    mt_agent_introduce(&pool);
}

/* opcache.preload runs as a request too, without a connection, and maybe in the master. */
static PHP_RINIT_FUNCTION(memtrack)
{
    if (self.refusal || !SG(server_context)) {
        return SUCCESS;
    }
    mt_fpm_prepare_goodbye();
    if (!self.is_started) {
        start_worker();
    }
    close_request(); /* if the worker was not seen to wait after the last one */
    mt_agent_open(mt_fpm_ticket());
    return SUCCESS;
}

static ZEND_MODULE_POST_ZEND_DEACTIVATE_D(memtrack)
{
    mt_agent_stop(SG(sapi_headers).http_response_code);
    if (!self.sees_waiting) {
        close_request();
    }
    return SUCCESS;
}

static ZEND_NAMED_FUNCTION(finish_request)
{
    mt_agent_linger();
    self.finish_request(INTERNAL_FUNCTION_PARAM_PASSTHRU);
}

/* Once every other extension has started. */
static zend_result after_startup(void)
{
    zend_internal_function *function =
        zend_hash_str_find_ptr(CG(function_table), ZEND_STRL("fastcgi_finish_request"));
    if (function) {
        self.finish_request = function->handler;
        function->handler = finish_request;
    }
    mt_fpm_hide_ticket();
    return self.after_startup ? self.after_startup() : SUCCESS;
}

PHP_INI_BEGIN()
PHP_INI_ENTRY("memtrack.socket", MT_DEFAULT_SOCKET, PHP_INI_SYSTEM, NULL)
PHP_INI_END()

/* A pool's own "php_admin_value[extension]" loads it in the worker. The JIT would then write our
 * addresses into code that other pools run too. */
static PHP_MINIT_FUNCTION(memtrack)
{
    REGISTER_INI_ENTRIES();
    if (strcmp(sapi_module.name, "fpm-fcgi") != 0) {
        self.refusal = "no, since this is not php-fpm";
    }
    else if (php_get_module_initialized()) {
        self.refusal = "no, since it must be loaded for all pools, in php.ini";
        mt_agent_server pool = describe_pool();
        mt_agent_decline(INI_STR("memtrack.socket"), &pool,
                         "The PHP extension measures nothing where one pool loads it. Load it "
                         "for all pools, in php.ini.");
    }
    else {
        self.master_since = mt_now();
        self.after_startup = zend_post_startup_cb;
        zend_post_startup_cb = after_startup;
        mt_fpm_announce_dismissals((uint64_t)self.master_since);
        pthread_atfork(mt_fpm_read_pools, NULL, NULL);
    }
    return SUCCESS;
}

static PHP_MSHUTDOWN_FUNCTION(memtrack)
{
    /* A worker's last request has no next to wait for, and the worker is ending anyway. */
    (void)!mt_agent_close(mt_agent_current(), 0);
    UNREGISTER_INI_ENTRIES();
    return SUCCESS;
}

static PHP_MINFO_FUNCTION(memtrack)
{
    const char *state = self.refusal          ? self.refusal
                        : !mt_agent_current() ? "no, since it is not in touch with httpd's socket"
                        : self.shortfall      ? self.shortfall
                                              : "yes";
    php_info_print_table_start();
    php_info_print_table_row(2, "Version", PACKAGE_VERSION);
    php_info_print_table_row(2, "This request is measured", state);
    php_info_print_table_end();
    DISPLAY_INI_ENTRIES();
}

static zend_module_entry memtrack_module_entry = {STANDARD_MODULE_HEADER,
                                                  "memtrack",
                                                  NULL,
                                                  PHP_MINIT(memtrack),
                                                  PHP_MSHUTDOWN(memtrack),
                                                  PHP_RINIT(memtrack),
                                                  NULL,
                                                  PHP_MINFO(memtrack),
                                                  PACKAGE_VERSION,
                                                  NO_MODULE_GLOBALS,
                                                  ZEND_MODULE_POST_ZEND_DEACTIVATE_N(memtrack),
                                                  STANDARD_MODULE_PROPERTIES_EX};

ZEND_GET_MODULE(memtrack)
