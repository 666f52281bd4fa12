/* Whose code a path is, and which frame gets the blame. */
#include "unit.h"

#include "base/numbers.h"
#include "model/packages.h"

static void expect(apr_pool_t *pool, const char *binary, const char *source, const char *name,
                   mt_code_rank rank)
{
    mt_package package = mt_package_of(&(mt_code_place){binary, .source = source}, NULL, pool);
    assert_string_equal(package.name ? package.name : "(none)", name ? name : "(none)");
    assert_int_equal(package.rank, rank);
}

static void scripts_are_known_by_their_folders(void **state)
{
    static const struct {
        const char *path, *name;
        mt_code_rank rank;
    } cases[] = {
        {"/srv/shop/cart.php", NULL, MT_OWN_CODE},
        {"/srv/w/wp-content/plugins/shop-reports/export.php", "shop-reports", MT_OWN_CODE},
        {"/srv/w/wp-content/plugins/hello.php", "hello", MT_OWN_CODE},
        {"/srv/w/wp-content/plugins/rack/rack.php", "rack", MT_OWN_CODE},
        {"/srv/w/wp-content/plugins/x/vendor/acme/orm/src/Query.php", "acme/orm", MT_LIBRARY_CODE},
        {"/srv/redmine/plugins/dump/app/models/dump.rb", "dump", MT_OWN_CODE},
        {"/srv/redmine/lib/plugins/acts_as_event/lib/acts_as_event.rb", NULL, MT_OWN_CODE},
        {"/srv/dokuwiki/lib/plugins/gallery/syntax.php", "gallery", MT_OWN_CODE},
        {"/var/lib/mediawiki/extensions/Cite/src/Cite.php", "Cite", MT_OWN_CODE},
        {"/srv/mediawiki/includes/skins/components/Logo.php", NULL, MT_OWN_CODE},
        {"/srv/shop/app/extensions/string.rb", NULL, MT_OWN_CODE},
        {"/usr/lib/python3/dist-packages/mailman/plugins/x/y.py", "mailman", MT_LIBRARY_CODE},
        {"/srv/w/wp-content/object-cache.php", NULL, MT_OWN_CODE},
        {"/usr/share/wordpress/wp-includes/class-wpdb.php", "wordpress", MT_FRAMEWORK_CODE},
        {"/usr/share/wordpress/wp-settings.php", "wordpress", MT_FRAMEWORK_CODE},
        {"/srv/wp-sites/shop/cart.php", NULL, MT_OWN_CODE},
        {"/srv/a/vendor/symfony/console/Table.php", "symfony/console", MT_FRAMEWORK_CODE},
        {"/srv/a/vendor/autoload.php", NULL, MT_OWN_CODE},
        {"/usr/lib/python3/dist-packages/django/db/models/query.py", "django", MT_FRAMEWORK_CODE},
        {"/srv/venv/lib/python3.11/site-packages/six.py", "six", MT_LIBRARY_CODE},
        {"/usr/lib/python3.11/json/decoder.py", "python", MT_PLATFORM_CODE},
        {"<frozen importlib._bootstrap>", NULL, MT_PLATFORM_CODE},
        {"/a/vendor/bundle/ruby/3.1.0/gems/net-http-0.3.2/lib/x.rb", "net-http", MT_LIBRARY_CODE},
        {"/usr/lib/ruby/3.1.0/set.rb", "ruby", MT_PLATFORM_CODE},
        {"/usr/lib/x86_64-linux-gnu/perl5/5.36/ModPerl/Registry.pm", "ModPerl", MT_FRAMEWORK_CODE},
        {"/usr/share/perl5/Template/Stash.pm", "Template", MT_LIBRARY_CODE},
        {"/usr/share/perl/5.36/Carp.pm", "perl", MT_PLATFORM_CODE},
        {"", NULL, MT_PLATFORM_CODE}};
    for (size_t i = 0; i < MT_COUNT_OF(cases); i++) {
        expect(*state, NULL, cases[i].path, cases[i].name, cases[i].rank);
    }
}

static void binaries_are_known_by_their_names_and_folders(void **state)
{
    expect(*state, "/usr/lib/apache2/modules/mod_ssl.so", NULL, "mod_ssl.so", MT_OWN_CODE);
    expect(*state, "/usr/lib/apache2/modules/mod_wsgi.so-3.11", NULL, "mod_wsgi.so-3.11",
           MT_FRAMEWORK_CODE);
    expect(*state, "/usr/lib/x86_64-linux-gnu/libxml2.so.2", NULL, "libxml2.so.2",
           MT_PLATFORM_CODE);
    expect(*state, "/opt/httpd/lib/libapr-1.so.0", NULL, "libapr-1.so.0", MT_PLATFORM_CODE);
    expect(*state, "/opt/shop/libprices.so", NULL, "libprices.so", MT_OWN_CODE);
    expect(*state, "/usr/sbin/apache2", NULL, "apache2", MT_SERVER_CODE);
    expect(*state, "/opt/mod_a.so", "/usr/include/c++/12/vector", "mod_a.so", MT_PLATFORM_CODE);
}

static int blamed(apr_pool_t *pool, const mt_code_place *places, int depth, const char *own_path)
{
    mt_package packages[8];
    apr_array_header_t *own = apr_array_make(pool, 1, sizeof own_path);
    APR_ARRAY_PUSH(own, const char *) = own_path;
    for (int i = 0; i < depth; i++) {
        packages[i] = mt_package_of(&places[i], own_path ? own : NULL, pool);
    }
    return mt_blame(places, packages, depth);
}

static void the_innermost_own_frame_is_blamed_unless_the_operator_says_otherwise(void **state)
{
    const mt_code_place stack[] = {{.binary = "/lib/libc.so.6"},
                                   {.source = "/srv/a/vendor/acme/orm/Query.php"},
                                   {.source = "/srv/a/db/rows.php"},
                                   {.source = "/srv/a/export.php"},
                                   {.binary = "/usr/sbin/apache2"}};
    assert_int_equal(blamed(*state, stack, 5, NULL), 2);
    assert_int_equal(blamed(*state, stack, 5, "/srv/a/vendor/acme"), 1);
    assert_int_equal(blamed(*state, stack, 5, "/srv/a/vendor/ac"), 2);
    assert_int_equal(blamed(*state, stack, 5, "!/srv/a/db/"), 3);
    assert_int_equal(blamed(*state, stack, 2, NULL), 1);
    assert_int_equal(blamed(*state, stack, 0, NULL), -1);
}

static void the_front_page_of_wordpress_is_not_the_users(void **state)
{
    const mt_code_place stack[] = {{.source = "/srv/w/wp-includes/class-wpdb.php"},
                                   {.source = "/srv/w/wp-blog-header.php"},
                                   {.source = "/srv/w/index.php"}};
    assert_int_equal(blamed(*state, stack, 3, NULL), 0);
}

static void a_module_that_only_passed_the_request_on_is_not_blamed(void **state)
{
    const mt_code_place stack[] = {{.binary = "/usr/lib/libpython3.11.so"},
                                   {.binary = "/opt/mod_wsgi.so"},
                                   {.binary = "/usr/sbin/apache2"},
                                   {.binary = "/opt/mod_rewrite.so"}};
    assert_int_equal(blamed(*state, stack, 4, NULL), 1);
    assert_int_equal(blamed(*state, stack + 2, 2, NULL), 1);
}

static void a_plugin_outranks_the_host_that_works_for_it(void **state)
{
    mt_code_place stack[] = {{"/opt/shop/libprices.so", NULL, "look_up"},
                             {NULL, "/srv/wiki/includes/db/Database.php", "Database::query"},
                             {NULL, "/srv/wiki/extensions/Stats/Hooks.php", "Hooks::onInfo"},
                             {NULL, "/srv/wiki/includes/HookContainer.php", "HookContainer::run"},
                             {NULL, "/srv/wiki/skins/Plain/Skin.php", "Skin::show"}};
    assert_int_equal(blamed(*state, stack + 1, 4, NULL), 1);
    assert_int_equal(blamed(*state, stack + 1, 4, "/srv/wiki/includes/db"), 0);
    assert_int_equal(blamed(*state, stack, 5, NULL), 0);
    stack[2].function = "LoggedDatabase::query"; /* it only calls the method that it replaces */
    assert_int_equal(blamed(*state, stack + 1, 3, NULL), 0);
}

static void middleware_is_blamed_only_for_what_it_does_itself(void **state)
{
#define DJANGO "/venv/site-packages/django/"
    const mt_code_place django[] = {
        {NULL, DJANGO "middleware/gzip.py", "GZipMiddleware.process_response"},
        {NULL, DJANGO "core/handlers/exception.py", "convert_exception_to_response.<locals>.inner"},
        {NULL, "/srv/a/stamp.py", "Stamp.__call__"}};
    const mt_code_place body[] = {
        {NULL, DJANGO "core/handlers/wsgi.py", "LimitedStream.read"}, django[2], django[1]};
    assert_int_equal(blamed(*state, django, 3, NULL), 0);
    assert_int_equal(blamed(*state, body, 3, NULL), 1);

    const mt_code_place rack[] = {{NULL, "/gems/squeeze-1.0/lib/squeeze.rb", "Squeeze#call"},
                                  {"/usr/lib/libruby.so", NULL, "rb_vm_exec"},
                                  {NULL, "/srv/a/stamp.rb", "Stamp#call"},
                                  {NULL, "/gems/puma-6.0/lib/puma/configuration.rb", "call"}};
    const mt_code_place client[] = {rack[0],
                                    rack[0],
                                    rack[0],
                                    {NULL, "/srv/a/fetch.rb", "call"},
                                    {NULL, "/srv/a/orders_controller.rb", "show"}};
    const mt_code_place link[] = {
        {NULL, "/gems/actionpack-7.0/lib/action_dispatch/routing/route_set.rb", "call"},
        {NULL, "/srv/a/show.html.erb", "_show"}};
    assert_int_equal(blamed(*state, link, 2, NULL), 1);
    assert_int_equal(blamed(*state, rack, 4, NULL), 0);
    assert_int_equal(blamed(*state, client, 5, NULL), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MT_POOL_TEST(scripts_are_known_by_their_folders),
        MT_POOL_TEST(binaries_are_known_by_their_names_and_folders),
        MT_POOL_TEST(the_innermost_own_frame_is_blamed_unless_the_operator_says_otherwise),
        MT_POOL_TEST(a_module_that_only_passed_the_request_on_is_not_blamed),
        MT_POOL_TEST(a_plugin_outranks_the_host_that_works_for_it),
        MT_POOL_TEST(middleware_is_blamed_only_for_what_it_does_itself),
        MT_POOL_TEST(the_front_page_of_wordpress_is_not_the_users)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
