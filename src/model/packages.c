#include "model/packages.h"

#include <string.h>

#include <apr_fnmatch.h>
#include <apr_lib.h>
#include <apr_strings.h>

#include "base/numbers.h"

/* A folder whose entries are packages. The first row that matches a path wins, at its last
 * occurrence there. */
typedef struct {
    const char *folder;
    int parts; /* how many path segments make the name */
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
                                {"/modules/contrib/", 1, "module", MT_OWN_CODE},
                                {"/modules/custom/", 1, "module", MT_OWN_CODE},
                                {"/usr/share/php/", 1, "package", MT_LIBRARY_CODE},
                                {"/perl5/5.*/", 1, "package", MT_LIBRARY_CODE},
                                {"/perl5/", 1, "package", MT_LIBRARY_CODE},
                                {"/site_perl/", 1, "package", MT_LIBRARY_CODE},
                                {"/share/lua/5.*/", 1, "package", MT_LIBRARY_CODE}};

/* Folders in which many applications keep plugins, each in a subfolder. */
static const shelf PLUGIN_SHELVES[] = {{"/plugins/", 1, "plugin", MT_OWN_CODE},
                                       {"/extensions/", 1, "extension", MT_OWN_CODE},
                                       {"/extensions-core/", 1, "extension", MT_OWN_CODE},
                                       {"/addons/", 1, "add-on", MT_OWN_CODE},
                                       {"/themes/", 1, "theme", MT_OWN_CODE},
                                       {"/skins/", 1, "skin", MT_OWN_CODE}};

/* Below these, a folder such as "plugins" is part of the application's core. */
static const char *const HOSTS_FOLDERS[] = {"*/includes", "*/src", "*/core", "*/lib"};

/* Scripts outside any package folder that are not the application's either. A pattern matches the
 * whole path or the file name. */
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
                     {"*/bin/unicorn*", "unicorn", MT_SERVER_CODE},
                     {"*/bin/gunicorn", "gunicorn", MT_SERVER_CODE},
                     {"*/bin/uvicorn", "uvicorn", MT_SERVER_CODE},
                     {"*/helper-scripts/*loader.*", "passenger", MT_SERVER_CODE},
                     {"<*", NULL, MT_PLATFORM_CODE},
                     {"(eval*", NULL, MT_PLATFORM_CODE},
                     {"=*", NULL, MT_PLATFORM_CODE},
                     {"/dev/null", NULL, MT_PLATFORM_CODE},
                     {"-e", NULL, MT_PLATFORM_CODE}};

/* An application that is installed as a package is blamed before these. */
static const char *const FRAMEWORKS[] = {
    "django",     "rest_framework", "flask",       "werkzeug",     "jinja2",
    "sqlalchemy", "gunicorn",       "asgiref",     "rails",        "railties",
    "actionpack", "actionview",     "activemodel", "activerecord", "activesupport",
    "rack",       "sinatra",        "puma",        "bundler",      "symfony/*",
    "laravel/*",  "illuminate/*",   "ModPerl",     "Apache2",      "APR",
    "libphp*",    "mod_php*",       "mod_wsgi*",   "mod_python*",  "mod_perl*",
    "mod_lua*",   "starlette",      "fastapi",     "anyio",        "uvicorn",
    "gevent",     "grape",          "unicorn",     "passenger",    "phusion_passenger"};

/* Where a framework hands a request to a view, an action or the next middleware. Whatever called
 * that is on the stack of every route, and only passes the request on. */
static const struct {
    const char *source, *function;
} DISPATCHERS[] = {{"*/django/core/handlers/base.py", "*get_response"},
                   {"*/django/core/handlers/exception.py", "inner"},
                   {"*/django/core/handlers/wsgi.py", "__call__"},
                   {"*/flask/app.py", "*dispatch_request"},
                   {"*/flask/app.py", "wsgi_app"},
                   {"*/starlette/routing.py", "*app"},
                   {"*/starlette/middleware/*", "*__call__"},
                   {"*/fastapi/routing.py", "run_endpoint_function"},
                   {"*/grape/endpoint.rb", "call!"},
                   {"*/action_controller/metal/basic_implicit_render.rb", "*send_action"},
                   {"*/action_dispatch/middleware/*", "call"},
                   {"*/action_dispatch/journey/router.rb", "serve"},
                   {"*/rack/*", "call"},
                   {"*/sinatra/base.rb", "call!"},
                   {"*/Illuminate/Routing/Route.php", "run"},
                   {"*/Illuminate/Foundation/Http/Kernel.php", "handle"},
                   {"*/http-kernel/HttpKernel.php", "handleRaw"}};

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
            *package = (mt_package){name, on->kind, .rank = on->rank};
            return true;
        }
    }
    return false;
}

static mt_package of_own_script(const char *path, apr_pool_t *pool)
{
    for (const shelf *on = PLUGIN_SHELVES; on < PLUGIN_SHELVES + MT_COUNT_OF(PLUGIN_SHELVES);
         on++) {
        const char *rest = after_last(path, on->folder);
        if (!rest || !strchr(rest, '/')) {
            continue;
        }
        const char *parent = apr_pstrndup(pool, path, (size_t)(rest - path) - strlen(on->folder));
        bool is_dokuwikis = fits("*/lib/plugins/*.php", path);
        if (is_dokuwikis || !fits_any(HOSTS_FOLDERS, MT_COUNT_OF(HOSTS_FOLDERS), parent)) {
            return (mt_package){name_on(on, rest, pool), on->kind, .rank = on->rank};
        }
    }
    return (mt_package){.rank = MT_OWN_CODE, .is_host = true};
}

static mt_package of_script(const char *path, apr_pool_t *pool)
{
    mt_package package = {.rank = MT_PLATFORM_CODE};
    if (find_on_shelf(path, &package, pool)) {
        return package;
    }
    for (size_t i = 0; i < MT_COUNT_OF(KNOWN_SCRIPTS); i++) {
        const char *pattern = KNOWN_SCRIPTS[i].pattern;
        if (fits(pattern, path) || fits(pattern, apr_filepath_name_get(path))) {
            return (mt_package){KNOWN_SCRIPTS[i].name, "package", .rank = KNOWN_SCRIPTS[i].rank};
        }
    }
    return *path ? of_own_script(path, pool) : package;
}

bool mt_is_named_as_module(const char *path)
{
    const char *name = apr_filepath_name_get(path);
    return fits("mod_*.so*", name) || fits("libphp*.so", name);
}

static bool is_listed_module(const apr_array_header_t *own_paths, const char *path)
{
    for (int i = 0; own_paths && i < own_paths->nelts; i++) {
        const char *given = APR_ARRAY_IDX(own_paths, i, const char *);
        if (*given == *MT_MODULE_MARK && !strcmp(given + 1, path)) {
            return true;
        }
    }
    return false;
}

static mt_package of_binary(const char *path, const apr_array_header_t *own_paths, apr_pool_t *pool)
{
    const char *name = apr_filepath_name_get(path);
    mt_package package = {name, "library", .rank = MT_OWN_CODE};
    if (mt_is_named_as_module(path) || is_listed_module(own_paths, path)) {
        package.kind = "module";
        package.rank = fits("mod_mpm_*", name) ? MT_SERVER_CODE : MT_OWN_CODE;
    }
    else if (!strstr(name, ".so")) {
        package = (mt_package){*name ? name : NULL, "program",
                               .rank = *name ? MT_SERVER_CODE : MT_PLATFORM_CODE};
    }
    else if (!find_on_shelf(path, &package, pool) &&
             fits_any(SYSTEM_BINARIES, MT_COUNT_OF(SYSTEM_BINARIES), path)) {
        package.rank = MT_PLATFORM_CODE;
    }
    return package;
}

/* Finds the longest of `own_paths` that contains `path`, if longer than `*longest`, and sets
 * `*is_own` by it. */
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
    mt_package package = place->binary ? of_binary(place->binary, own_paths, pool)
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
        package.is_host = false;
    }
    /* A template from the system's headers is compiled into whatever uses it. */
    if (place->binary && place->source && fits("/usr/*include/*", place->source)) {
        package.rank = MT_PLATFORM_CODE;
    }
    return package;
}

static bool is_module(const mt_code_place *place, const mt_package *package)
{
    return place->binary && !strcmp(package->kind, "module");
}

static bool is_script_named(const mt_code_place *place, const char *name)
{
    return !place->binary && place->source && !strcmp(apr_filepath_name_get(place->source), name);
}

/* Without its class, which some interpreters put first. */
static const char *method_of(const mt_code_place *place)
{
    const char *name = place->binary || !place->function ? "" : place->function;
    for (const char *at = name; *at; at++) {
        name = strchr("#.:>", *at) ? at + 1 : name;
    }
    return name;
}

static bool is_dispatcher(const mt_code_place *place, const mt_package *package)
{
    if (place->binary || !place->source || package->is_host) {
        return false;
    }
    for (size_t i = 0; i < MT_COUNT_OF(DISPATCHERS); i++) {
        if (fits(DISPATCHERS[i].function, method_of(place)) &&
            fits(DISPATCHERS[i].source, place->source)) {
            return true;
        }
    }
    return false;
}

/* The method of the next script's frame, inwards for a step of -1 and outwards for 1; or "". */
static const char *next_method(const mt_code_place *places, int depth, int frame, int step)
{
    do {
        frame += step;
    } while (frame >= 0 && frame < depth && places[frame].binary);
    return frame >= 0 && frame < depth ? method_of(&places[frame]) : "";
}

/* Whether it calls a method of its own name: the one that it has replaced, or the next in a chain.
 */
static bool delegates(const mt_code_place *places, int depth, int frame)
{
    const char *method = method_of(&places[frame]);
    return *method && !strcmp(method, next_method(places, depth, frame, -1));
}

/* Rack's middleware is a chain of methods named "call". */
static bool is_inside_rack_chain(const mt_code_place *places, int depth, int frame)
{
    return !strcmp(method_of(&places[frame]), "call") && delegates(places, depth, frame) &&
           !strcmp(next_method(places, depth, frame, 1), "call");
}

int mt_blame(const mt_code_place *places, mt_package *packages, int depth)
{
    int blamed = depth > 0 ? 0 : -1;
    for (int i = 1; i < depth && !is_dispatcher(&places[i - 1], &packages[i - 1]); i++) {
        /* WordPress's own index.php has nothing in its path to tell it by. */
        if (is_script_named(&places[i - 1], "wp-blog-header.php") &&
            is_script_named(&places[i], "index.php")) {
            packages[i] = packages[i - 1];
        }
        /* A module further out only passed the request on, as mod_rewrite does. */
        if (is_module(&places[i], &packages[i]) && packages[i].rank == MT_OWN_CODE &&
            packages[blamed].rank >= MT_FRAMEWORK_CODE) {
            break;
        }
        bool is_plugin =
            !places[i].binary && packages[i].rank == MT_OWN_CODE && !packages[i].is_host;
        bool employs_host = is_plugin && packages[blamed].is_host && !delegates(places, depth, i);
        if ((packages[i].rank > packages[blamed].rank || employs_host) &&
            !is_inside_rack_chain(places, depth, i)) {
            blamed = i;
        }
    }
    return blamed;
}
