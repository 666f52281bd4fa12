#include "harness.h"

#include "../../unit/scene.h"
#include "html/page.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    mt_snapshot *scene = scene_open(pool);
    scene_route(scene, "/spike", 3, 100 * MT_MIB);
    mt_route *leak = scene_leak(scene, "/leak/%C3%A9", 1000, 4096);
    *(mt_gauge *)mt_list_add(pool, &leak->gauges, &mt_gauge_schema) = (mt_gauge){"a", 1};
    scene_conclude(scene);
    mt_page page = {.snapshot = scene};
    while (text) {
        char *value = strsep(&text, "&"), *name = strsep(&value, "=");
        if (mt_view_set(&page.address.view, pool, name, apr_pstrdup(pool, value ? value : ""))) {
            return;
        }
    }
    mt_output out = discarding_output(pool);
    mt_html_page(&out, &page);
}
