/* The finding for a WordPress site that autoloads too many options in every request. */
#include "model/findings/steps.h"

/* The size from which WordPress's own Site Health warns of them. */
enum { HEAVY_BYTES = 800000 };

static const char *name_largest(const mt_inquiry *inquiry, const mt_route *route)
{
    const char *text = "";
    MT_EACH (const mt_option, option, route->autoloaded) {
        text = MT_SAY("%s%s%s (%s)", text, *text ? ", " : "", option->name, MT_SIZE(option->bytes));
    }
    return text;
}

static void add_finding(const mt_inquiry *inquiry, const mt_route *route)
{
    const mt_option *largest = mt_list_item(route->autoloaded, 0);
    mt_finding *finding = mt_add_finding(
        inquiry, "autoload",
        MT_SAY("WordPress%s loads %s of autoloaded options for every request, and the largest is "
               "%s, with %s.",
               inquiry->has_many_vhosts ? MT_SAY(" on %s", route->vhost) : "",
               MT_SIZE(route->autoload_bytes), largest->name, MT_SIZE(largest->bytes)));
    finding->route_id = route->id;
    finding->evidence =
        MT_SAY("The largest in the latest request of %s were %s. Those are their stored sizes; an "
               "option that is read takes more again.",
               mt_route_subject(inquiry, route), name_largest(inquiry, route));
    finding->advice = "Turn autoload off for those that most pages do not need, with \"wp option "
                      "set-autoload NAME off\" or in the table wp_options, and delete those of "
                      "plugins that are gone.";
}

/* Each site is judged by its busiest route, since a rare one may still show a size from before a
 * fix. */
void mt_find_autoloaded_options(const mt_inquiry *inquiry)
{
    apr_hash_t *busiest = apr_hash_make(inquiry->pool);
    MT_EACH (const mt_route, route, inquiry->snapshot->routes) {
        const mt_route *other = apr_hash_get(busiest, route->vhost, APR_HASH_KEY_STRING);
        if (mt_length(route->autoloaded) && (!other || route->requests > other->requests)) {
            apr_hash_set(busiest, route->vhost, APR_HASH_KEY_STRING, route);
        }
    }
    MT_EACH (const mt_route, route, inquiry->snapshot->routes) {
        if (route->autoload_bytes >= HEAVY_BYTES &&
            apr_hash_get(busiest, route->vhost, APR_HASH_KEY_STRING) == route) {
            add_finding(inquiry, route);
        }
    }
}
