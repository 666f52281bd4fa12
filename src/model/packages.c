#include "model/packages.h"

#include <string.h>

#include <apr_fnmatch.h>
#include <apr_lib.h>
#include <apr_strings.h>

#include "base/numbers.h"

/* A folder whose entries are packages. The first that a path has decides, where it occurs last. */
typedef struct {
    const char *folder;
    int parts; /* of the path, that make the name */
    const char *kind;
    mt_code_rank rank;
} shelf;

static const shelf SHELVES[] = {{"/site-packages/", 1, "package", MT_LIBRARY_CODE},
                                {"/dist-packages/", 1, "package", MT_LIBRARY_CODE},
                                {"/gems/", 1, "gem", MT_LIBRARY_CODE},
                                {"/vendor_ruby/", 1, "package", MT_LIBRARY_CODE},
                                {"/vendor/", 2, "package", MT_LIBRARY_CODE},
                                {"/wp-content/plugins/", 1, "plugin", MT_OWN_CODE},
                                {"/mu-plugins/", 1, "plugin", MT_OWN_CODE},
                                {"/wp-content/themes/", 1, "theme", MT_OWN_CODE},
                                {"/app/plugins/", 1, "plugin", MT_OWN_CODE},
                                {"/app/themes/", 1, "theme", MT_OWN_CODE},
                                {"/lib/plugins/", 1, "plugin", MT_OWN_CODE},
                                {"/modules/contrib/", 1, "module", MT_OWN_CODE},
                                {"/modules/custom/", 1, "module", MT_OWN_CODE},
                                {"/usr/share/php/", 1, "package", MT_LIBRARY_CODE},
                                {"/perl5/5.*/", 1, "package", MT_LIBRARY_CODE},
                                {"/perl5/", 1, "package", MT_LIBRARY_CODE},
                                {"/site_perl/", 1, "package", MT_LIBRARY_CODE},
                                {"/share/lua/5.*/", 1, "package", MT_LIBRARY_CODE}};

/* Scripts that lie on no shelf, and are not the application's either. A pattern is for a path,
 * or for its last part. */
static const struct {
    const char *pattern, *name;
    mt_code_rank rank;
} KNOWN_SCRIPTS[] = {{"*/wp-includes/*", "wordpress", MT_FRAMEWORK_CODE},
                     {"*/wp-admin/*", "wordpress", MT_FRAMEWORK_CODE},
                     {"*/wp-content/*", NULL, MT_OWN_CODE},
                     {"wp-*.php", "wordpress", MT_FRAMEWORK_CODE},
                     {"*/core/lib/Drupal*", "drupal", MT_FRAMEWORK_CODE},
                     {"*/lib/python[23]*/*", "python", MT_PLATFORM_CODE},
                     {"*/lib64/python[23]*/*", "python", MT_PLATFORM_CODE},
                     {"*/ruby/[0-9].[0-9].[0-9]/*", "ruby", MT_PLATFORM_CODE},
                     {"*/perl/5.*", "perl", MT_PLATFORM_CODE},
                     {"*/perl-base/*", "perl", MT_PLATFORM_CODE},
                     {"memtrack_*", "memtrack", MT_PLATFORM_CODE},
                     {"*/bin/bundle", "ruby", MT_SERVER_CODE},
                     {"*/bin/puma", "puma", MT_SERVER_CODE},
                     {"*/bin/gunicorn", "gunicorn", MT_SERVER_CODE},
                     {"<*", NULL, MT_PLATFORM_CODE},
                     {"(eval*", NULL, MT_PLATFORM_CODE},
                     {"=*", NULL, MT_PLATFORM_CODE},
                     {"/dev/null", NULL, MT_PLATFORM_CODE},
                     {"-e", NULL, MT_PLATFORM_CODE}};

/* An application that is installed as a package is blamed before these. */
static const char *const FRAMEWORKS[] = {
    "django",      "rest_framework", "flask",         "werkzeug",     "jinja2",      "sqlalchemy",
    "gunicorn",    "asgiref",        "rails",         "railties",     "actionpack",  "actionview",
    "activemodel", "activerecord",   "activesupport", "rack",         "sinatra",     "puma",
    "bundler",     "symfony/*",      "laravel/*",     "illuminate/*", "ModPerl",     "Apache2",
    "APR",         "libphp*",        "mod_php*",      "mod_wsgi*",    "mod_python*", "mod_perl*",
    "mod_lua*"};

static const char *const SYSTEM_BINARIES[] = {
    "/lib*/*",    "/usr/lib*/*", "/usr/local/lib*/*", "*/libapr*", "*/libpython*",
    "*/libruby*", "*/libperl*",  "*/lib-dynload/*",   "*/ruby/*",  "*/*memtrack*.so"};

static bool fits(const char *pattern, const char *text)
{
    return apr_fnmatch(pattern, text, 0) == APR_SUCCESS;
}

static bool fits_any(const char *const *patterns, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++) {
        if (fits(patterns[i], text)) {
            return true;
        }
    }
    return false;
}

/* What follows the last `folder` in the path, or NULL. A "*" in it stands for the rest of a name.
 */
static const char *after_last(const char *path, const char *folder)
{
    size_t length = strcspn(folder, "*");
    const char *last = NULL;
    for (const char *at = strchr(path, '/'); at; at = strchr(at + 1, '/')) {
        last = strncmp(at, folder, length) ? last : at + length;
    }
    if (last && folder[length]) {
        last = strchr(last, '/');
        return last ? last + 1 : NULL;
    }
    return last;
}

/* "rack" from "rack-2.2.6/lib/rack.rb", and "six" from "six.py". NULL if the path is too short. */
static const char *name_on(const shelf *on, const char *rest, apr_pool_t *pool)
{
    const char *last = rest;
    for (int i = 1; i < on->parts && last; i++) {
        last = strchr(last, '/');
        last = last && strchr(last + 1, '/') ? last + 1 : NULL;
    }
    if (!last) {
        return NULL;
    }
    const char *end = strchr(last, '/') ? strchr(last, '/') : last + strcspn(last, ".");
    for (const char *at = last; at < end && !strcmp(on->kind, "gem"); at++) {
        end = at[0] == '-' && apr_isdigit(at[1]) ? at : end;
    }
    return end > rest ? apr_pstrndup(pool, rest, (size_t)(end - rest)) : NULL;
}

static bool find_on_shelf(const char *path, mt_package *package, apr_pool_t *pool)
{
    for (const shelf *on = SHELVES; on < SHELVES + MT_COUNT_OF(SHELVES); on++) {
        const char *rest = after_last(path, on->folder);
        const char *name = rest ? name_on(on, rest, pool) : NULL;
        if (name) {
            *package = (mt_package){name, on->kind, on->rank};
            return true;
        }
    }
    return false;
}

static mt_package of_script(const char *path, apr_pool_t *pool)
{
    mt_package package = {.rank = *path ? MT_OWN_CODE : MT_PLATFORM_CODE};
    if (find_on_shelf(path, &package, pool)) {
        return package;
    }
    for (size_t i = 0; i < MT_COUNT_OF(KNOWN_SCRIPTS); i++) {
        const char *pattern = KNOWN_SCRIPTS[i].pattern;
        if (fits(pattern, path) || fits(pattern, apr_filepath_name_get(path))) {
            return (mt_package){KNOWN_SCRIPTS[i].name, "package", KNOWN_SCRIPTS[i].rank};
        }
    }
    return package;
}

static mt_package of_binary(const char *path, apr_pool_t *pool)
{
    const char *name = apr_filepath_name_get(path);
    mt_package package = {name, "library", MT_OWN_CODE};
    if (fits("mod_*.so*", name) || fits("libphp*.so", name)) {
        package.kind = "module";
        package.rank = fits("mod_mpm_*", name) ? MT_SERVER_CODE : MT_OWN_CODE;
    }
    else if (!strstr(name, ".so")) {
        package =
            (mt_package){*name ? name : NULL, "program", *name ? MT_SERVER_CODE : MT_PLATFORM_CODE};
    }
    else if (!find_on_shelf(path, &package, pool) &&
             fits_any(SYSTEM_BINARIES, MT_COUNT_OF(SYSTEM_BINARIES), path)) {
        package.rank = MT_PLATFORM_CODE;
    }
    return package;
}

/* The length of the longest of the paths that `path` lies under, and whether that one is own. */
static void overrule(const apr_array_header_t *own_paths, const char *path, size_t *longest,
                     bool *is_own)
{
    for (int i = 0; path && own_paths && i < own_paths->nelts; i++) {
        const char *given = APR_ARRAY_IDX(own_paths, i, const char *);
        const char *folder = given + (*given == '!');
        size_t length = strlen(folder);
        if (length > *longest && !strncmp(path, folder, length) &&
            (!path[length] || path[length] == '/' || folder[length - 1] == '/')) {
            *longest = length;
            *is_own = *given != '!';
        }
    }
}

mt_package mt_package_of(const mt_code_place *place, const apr_array_header_t *own_paths,
                         apr_pool_t *pool)
{
    mt_package package = place->binary ? of_binary(place->binary, pool)
                                       : of_script(place->source ? place->source : "", pool);
    if (package.rank > MT_FRAMEWORK_CODE && package.name &&
        !(package.rank == MT_OWN_CODE && !place->binary) &&
        fits_any(FRAMEWORKS, MT_COUNT_OF(FRAMEWORKS), package.name)) {
        package.rank = MT_FRAMEWORK_CODE;
    }
    size_t longest = 0;
    bool is_own = false;
    overrule(own_paths, place->binary, &longest, &is_own);
    overrule(own_paths, place->source, &longest, &is_own);
    if (longest) {
        package.rank = is_own ? MT_OWN_CODE : mt_min(package.rank, MT_FRAMEWORK_CODE);
    }
    /* A template from the system's headers is compiled into whatever uses it. */
    if (place->binary && place->source && fits("/usr/*include/*", place->source)) {
        package.rank = MT_PLATFORM_CODE;
    }
    return package;
}

static bool is_module(const mt_code_place *place)
{
    return place->binary && fits("mod_*.so*", apr_filepath_name_get(place->binary));
}

static bool is_script_named(const mt_code_place *place, const char *name)
{
    return !place->binary && place->source && !strcmp(apr_filepath_name_get(place->source), name);
}

int mt_blame(const mt_code_place *places, mt_package *packages, int depth)
{
    int blamed = depth > 0 ? 0 : -1;
    for (int i = 1; i < depth; i++) {
        /* WordPress's own index.php has nothing in its path to tell it by. */
        if (is_script_named(&places[i - 1], "wp-blog-header.php") &&
            is_script_named(&places[i], "index.php")) {
            packages[i] = packages[i - 1];
        }
        /* A module further out only passed the request on, as mod_rewrite does. */
        if (is_module(&places[i]) && packages[i].rank == MT_OWN_CODE &&
            packages[blamed].rank >= MT_FRAMEWORK_CODE) {
            break;
        }
        blamed = packages[i].rank > packages[blamed].rank ? i : blamed;
    }
    return blamed;
}
