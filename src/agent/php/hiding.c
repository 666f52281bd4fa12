#include "agent/php/hiding.h"

#include <dlfcn.h>

#include <php.h>

#include <SAPI.h>
#include <php_variables.h>

#include "base/ticket.h"

typedef void environment_loader(zval *array);

static unsigned (*real_filter)(int, const char *, char **, size_t, size_t *);
static char *(*real_getenv)(const char *, size_t);
static environment_loader *real_loader;

/* PHP drops a variable that its input filter refuses. */
static unsigned filter(int source, const char *name, char **value, size_t size, size_t *new_size)
{
    if ((source == PARSE_SERVER || source == PARSE_ENV) && !strcmp(name, MT_TICKET_VARIABLE)) {
        return 0;
    }
    return real_filter(source, name, value, size, new_size);
}

static char *get_one(const char *name, size_t length)
{
    return strcmp(name, MT_TICKET_VARIABLE) ? real_getenv(name, length) : NULL;
}

static void get_all(zval *array)
{
    real_loader(array);
    zend_hash_str_del(Z_ARRVAL_P(array), ZEND_STRL(MT_TICKET_VARIABLE));
}

void mt_fpm_hide_ticket(void)
{
    real_filter = sapi_module.input_filter;
    sapi_module.input_filter = filter;
    real_getenv = sapi_module.getenv;
    sapi_module.getenv = get_one;
}

const char *mt_fpm_ticket(void)
{
    /* Since some late releases of 8.1 and 8.2, getenv() with no name passes the filter by, through
     * a pointer that php-fpm sets in each worker. */
    static bool is_wrapped;
    environment_loader **loader =
        is_wrapped ? NULL : dlsym(RTLD_DEFAULT, "php_load_environment_variables");
    is_wrapped = true;
    if (loader) {
        real_loader = *loader;
        *loader = get_all;
    }
    return real_getenv(ZEND_STRL(MT_TICKET_VARIABLE));
}
