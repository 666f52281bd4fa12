#include "runtime/wordpress.h"

#ifdef HAVE_PHP

#include <fnmatch.h>

#include <php.h>

#include "base/patterns.h"
#include "runtime/php.h"
#include "runtime/runtime.h"

#undef snprintf /* PHP has its own, which is not linked */

enum { LONGEST_PATH = 255 }; /* of a REST request, or a pattern for one */

static struct {
    MT_POINTER_TO(executor_globals);
    MT_POINTER_TO(zend_hash_str_find);
} php;

/* Each of these takes and gives NULL for what is not there, or is of another type. */

static zval *entry(const HashTable *table, const char *key)
{
    zval *value = table ? php.zend_hash_str_find(table, key, strlen(key)) : NULL;
    if (value) {
        ZVAL_DEINDIRECT(value);
        ZVAL_DEREF(value);
    }
    return value;
}

static HashTable *as_array(const zval *value)
{
    return value && Z_TYPE_P(value) == IS_ARRAY ? Z_ARRVAL_P(value) : NULL;
}

static const char *as_text(const zval *value)
{
    return value && Z_TYPE_P(value) == IS_STRING ? Z_STRVAL_P(value) : NULL;
}

static zval *global(const char *name)
{
    return entry(&php.executor_globals->symbol_table, name);
}

static zval *property(const zval *object, const char *name)
{
    bool is_object = object && Z_TYPE_P(object) == IS_OBJECT;
    const zval *known = is_object ? entry(&Z_OBJCE_P(object)->properties_info, name) : NULL;
    const zend_property_info *info = known ? Z_PTR_P(known) : NULL;
    if (!info || info->flags & ZEND_ACC_STATIC || info->offset < OBJ_PROP_TO_OFFSET(0) ||
        info->offset >= OBJ_PROP_TO_OFFSET(Z_OBJCE_P(object)->default_properties_count)) {
        return NULL;
    }
    zval *value = OBJ_PROP(Z_OBJ_P(object), info->offset);
    ZVAL_DEREF(value);
    return value;
}

static bool is_defined(const char *constant)
{
    return entry(php.executor_globals->zend_constants, constant) != NULL;
}

static const char *after(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) ? NULL : text + strlen(start);
}

/* admin-ajax.php and admin-post.php run a hook named after the action, wherever that came from. */
static const char *action_run(const HashTable *hooks_run, const char *prefix)
{
    zend_string *hook;
    ZEND_HASH_FOREACH_STR_KEY((HashTable *)hooks_run, hook)
    {
        const char *action = hook ? after(ZSTR_VAL(hook), prefix) : NULL;
        if (action && entry(as_array(global("wp_filter")), ZSTR_VAL(hook))) {
            const char *for_visitors = after(action, "nopriv_");
            return for_visitors ? for_visitors : action;
        }
    }
    ZEND_HASH_FOREACH_END();
    return NULL;
}

/* Writes "/posts/(?P<id>\d+)" as a glob, or as "/posts/{id}". Returns its plain characters. */
static int rewrite(const char *pattern, bool as_glob, char out[LONGEST_PATH + 1])
{
    int length = 0, plain = 0;
    while (*pattern && length < LONGEST_PATH) {
        if (*pattern != '(') {
            pattern += *pattern == '\\' && pattern[1];
            out[length++] = *pattern++;
            plain++;
            continue;
        }
        const char *end = mt_pattern_group_end(pattern),
                   *name = memchr(pattern, '<', end - pattern);
        size_t room = LONGEST_PATH + 1 - length;
        length +=
            as_glob ? snprintf(out + length, room, "*")
            : name  ? snprintf(out + length, room, "{%.*s}", (int)strcspn(name + 1, ">"), name + 1)
                    : snprintf(out + length, room, "{name}");
        pattern = end;
    }
    out[mt_min(length, LONGEST_PATH)] = '\0';
    return plain;
}

/* WordPress keeps no note of the endpoint that it chose. Of those whose plain parts fit, this is
 * the one that has most of them. */
static const char *rest_endpoint(void)
{
    const char *asked =
        as_text(entry(as_array(property(global("wp"), "query_vars")), "rest_route"));
    HashTable *endpoints = as_array(property(global("wp_rest_server"), "endpoints"));
    char path[LONGEST_PATH + 1], glob[LONGEST_PATH + 1];
    int length = asked && endpoints ? snprintf(path, sizeof path, "%s", asked) : 0;
    if (length <= 0 || length > LONGEST_PATH) {
        return NULL;
    }
    while (length > 1 && path[length - 1] == '/') {
        path[--length] = '\0';
    }
    const char *best = NULL;
    int most_plain = 0;
    zend_string *key;
    ZEND_HASH_FOREACH_STR_KEY(endpoints, key)
    {
        const char *pattern = key ? ZSTR_VAL(key) : "";
        int plain =
            strncasecmp(pattern, path, strcspn(pattern, "(\\")) ? 0 : rewrite(pattern, true, glob);
        if (plain > most_plain && !fnmatch(glob, path, FNM_CASEFOLD)) {
            best = pattern;
            most_plain = plain;
        }
    }
    ZEND_HASH_FOREACH_END();
    return best;
}

/* Writes a name under the site's own folder, which is where its index.php is. */
static void name_in_site(char *out, size_t size, const char *start, const char *rest)
{
    const char *script = as_text(entry(as_array(global("_SERVER")), "SCRIPT_NAME"));
    const char *index = script ? strstr(script, "/index.php") : NULL;
    (void)snprintf(out, size, "%.*s%s%s", index ? (int)(index - script) : 0, index ? script : "",
                   start, rest);
}

/* One of the flags that WordPress has for what a visitor asked for, such as "is_search". */
static bool is_query(const char *name)
{
    const zval *flag = property(global("wp_the_query"), name);
    return flag && Z_TYPE_P(flag) == IS_TRUE && !is_defined("WP_ADMIN");
}

/* The queried object's `member`, if that is a key of the global array `registry`. */
static const char *registered(const char *member, const char *registry)
{
    const char *name =
        as_text(property(property(global("wp_the_query"), "queried_object"), member));
    return name && entry(as_array(global(registry)), name) ? name : NULL;
}

/* Such as "post", "product" or "category". Pages have none: they are few, and a cart or a checkout
 * is a program of its own. */
static const char *kind_of_content(void)
{
    if (is_query("is_single")) {
        return registered("post_type", "wp_post_types");
    }
    if (is_query("is_category") || is_query("is_tag") || is_query("is_tax")) {
        return registered("taxonomy", "wp_taxonomies");
    }
    return is_query("is_author") ? "author" : is_query("is_date") ? "date" : NULL;
}

/* The layouts are those of the headers. */
static bool finds_php(void)
{
    static bool has_looked, has_found;
    if (!has_looked) {
        has_looked = true;
        has_found =
            mt_php_is_known() && MT_FIND(php, executor_globals) && MT_FIND(php, zend_hash_str_find);
    }
    return has_found;
}

MT_WARM bool mt_wordpress_route(char *out, size_t size)
{
    const HashTable *hooks_run = finds_php() ? as_array(global("wp_actions")) : NULL;
    if (!hooks_run) {
        return false;
    }
    const char *action = is_defined("DOING_AJAX") ? action_run(hooks_run, "wp_ajax_")
                         : is_defined("WP_ADMIN") ? action_run(hooks_run, "admin_post_")
                                                  : NULL;
    const char *endpoint = is_defined("REST_REQUEST") ? rest_endpoint() : NULL, *kind;
    if (action) {
        (void)snprintf(out, size, "?action=%s", action);
    }
    else if (endpoint) {
        char name[LONGEST_PATH + 1];
        rewrite(endpoint, false, name);
        name_in_site(out, size, "/wp-json", name);
    }
    else if (is_defined("DOING_CRON")) {
        (void)snprintf(out, size, "?doing_wp_cron");
    }
    else if (is_query("is_search")) {
        name_in_site(out, size, "/?s=", "{search}");
    }
    else if ((kind = kind_of_content())) {
        char name[LONGEST_PATH + 1];
        (void)snprintf(name, sizeof name, "{%s}%s", kind, is_query("is_feed") ? "/feed" : "");
        name_in_site(out, size, "/", name);
    }
    else {
        return false;
    }
    return true;
}

/* The object cache has them under "alloptions", or on a network "SITE:alloptions". A plugin's cache
 * may have no groups, and put the group's name in the key. */
static HashTable *autoloaded_options(void)
{
    const char *ending = "alloptions";
    HashTable *cache = as_array(property(global("wp_object_cache"), "cache"));
    HashTable *group = as_array(entry(cache, "options"));
    zend_string *key;
    zval *value;
    if (!cache) {
        return NULL;
    }
    ZEND_HASH_FOREACH_STR_KEY_VAL(group ? group : cache, key, value)
    {
        size_t length = key ? ZSTR_LEN(key) : 0;
        if (length >= strlen(ending) && !strcmp(ZSTR_VAL(key) + length - strlen(ending), ending)) {
            return as_array(value);
        }
    }
    ZEND_HASH_FOREACH_END();
    return NULL;
}

static void rank_option(mt_autoload *found, const char *name, int64_t bytes)
{
    int place = MT_LARGEST_OPTIONS - 1;
    if (bytes <= found->largest[place].bytes) {
        return;
    }
    for (; place > 0 && bytes > found->largest[place - 1].bytes; place--) {
        found->largest[place] = found->largest[place - 1];
    }
    (void)snprintf(found->largest[place].name, MT_OPTION_NAME_SIZE, "%s", name);
    found->largest[place].bytes = bytes;
}

MT_WARM bool mt_wordpress_autoload(mt_autoload *found)
{
    HashTable *options = finds_php() ? autoloaded_options() : NULL;
    zend_string *name;
    zval *value;
    if (!options) {
        return false;
    }
    *found = (mt_autoload){0};
    ZEND_HASH_FOREACH_STR_KEY_VAL(options, name, value)
    {
        if (name && as_text(value)) {
            found->bytes += (int64_t)Z_STRLEN_P(value);
            rank_option(found, ZSTR_VAL(name), (int64_t)Z_STRLEN_P(value));
        }
    }
    ZEND_HASH_FOREACH_END();
    return true;
}

#else

bool mt_wordpress_autoload(mt_autoload *found)
{
    return false;
}

bool mt_wordpress_route(char *out, size_t size)
{
    return false;
}

#endif
