#include "harness.h"

#include "model/known_routes.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    char route[MT_ROUTE_SIZE], *query = strchr(text, '?');
    if (query) {
        *query++ = '\0';
        mt_route_from_path(route, text, false, NULL, NULL);
        static const char *const special[] = {"S:", NULL};
        static const mt_front_controller wiki = {"/w.php", NULL, "do", "id", special};
        mt_known_name known;
        if (mt_known_route(&known, length % 2 ? &wiki : mt_front_controller_of(text), route,
                           query)) {
            mt_route_rename(route, known.name);
            assert(is_printable(route) && strlen(route) < sizeof route);
        }
    }
}
