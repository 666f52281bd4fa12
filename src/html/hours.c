/* A route's past, hour by hour and through restarts. */
#include "html/sections.h"

#include "html/chart.h"

enum { HOUR_SECONDS = 3600, MOST_HOURS = 31 * 24 };

bool mt_html_has_hours(const mt_route *route)
{
    return mt_length(route->hours) > 1;
}

/* An hour without requests is a gap. */
static void write_chart(const mt_output *out, const mt_page *page, const char *name, size_t offset)
{
    const mt_route *route = page->route;
    int64_t now = page->snapshot->server.time;
    const mt_hour *first = mt_list_item(route->hours, 0);
    mt_history history = {first->time, HOUR_SECONDS, apr_array_make(out->pool, 1, sizeof(int64_t))};
    int64_t bytes = MT_ABSENT;
    MT_EACH (const mt_hour, hour, route->hours) {
        int64_t index = mt_min(mt_subtract(hour->time, first->time) / HOUR_SECONDS, MOST_HOURS);
        while (history.bytes->nelts < index) {
            APR_ARRAY_PUSH(history.bytes, int64_t) = MT_ABSENT;
        }
        APR_ARRAY_PUSH(history.bytes, int64_t) = *(const int64_t *)((const char *)hour + offset);
        bytes = mt_subtract(now, hour->time) < HOUR_SECONDS
                    ? APR_ARRAY_IDX(history.bytes, history.bytes->nelts - 1, int64_t)
                    : MT_ABSENT;
    }
    mt_puts(out, "<div class=card>");
    mt_html_chart(out, &(mt_curve){name, mt_verdict_names[route->verdict], &history, bytes}, 1,
                  now);
    mt_puts(out, "</div>");
}

void mt_html_hours(const mt_output *out, const mt_page *page)
{
    if (mt_html_has_hours(page->route)) {
        mt_html_section(out, "history", "History", "for up to 30 days, through restarts");
        mt_puts(out, "<div class=halves>");
        write_chart(out, page, "the most kept in each hour", offsetof(mt_hour, kept_bytes));
        write_chart(out, page, "the mean peak in each hour", offsetof(mt_hour, peak_bytes_mean));
        mt_puts(out, "</div></section>\n");
    }
}
