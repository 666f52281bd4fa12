/* A route's past, hour by hour and through restarts. */
#include "html/sections.h"

#include "html/chart.h"

enum { HOUR_SECONDS = 3600, DAY_HOURS = 24, MOST_HOURS = 31 * DAY_HOURS };

bool mt_html_has_hours(const mt_route *route)
{
    return mt_length(route->hours) > 1;
}

/* One column for each hour up to the present one. The file lags by up to a minute, so that hour's
 * is at least `present_bytes`. */
static void write_chart(const mt_output *out, const mt_page *page, const char *caption,
                        size_t offset, int64_t present_bytes)
{
    const mt_list *hours = page->route->hours;
    int64_t now = page->snapshot->server.time;
    const mt_hour *first = mt_list_item(hours, 0);
    int oldest = (int)mt_min(mt_max(mt_subtract(now, first->time) / HOUR_SECONDS, 0), MOST_HOURS);
    mt_column *columns = apr_palloc(out->pool, (size_t)(oldest + 1) * sizeof *columns);
    columns[oldest] = (mt_column){"this hour", mt_max(present_bytes, 0)};
    for (int age = 1; age <= oldest; age++) {
        const char *label = age < 2 * DAY_HOURS ? MT_AS_TEXT("%d h ago", age)
                                                : MT_AS_TEXT("%.1f d ago", (double)age / DAY_HOURS);
        columns[oldest - age] = (mt_column){label, 0};
    }
    MT_EACH (const mt_hour, hour, hours) {
        int64_t age = mt_subtract(now, hour->time) / HOUR_SECONDS;
        if (age >= 0 && age <= oldest) {
            mt_column *column = &columns[oldest - age];
            column->value = mt_max(column->value, *(const int64_t *)((const char *)hour + offset));
        }
    }
    mt_html(out, "<div class=\"card %s\">", mt_verdict_names[page->route->verdict]);
    mt_html_columns(out, columns, oldest + 1, MT_BYTES, caption);
    mt_puts(out, "</div>");
}

void mt_html_hours(const mt_output *out, const mt_page *page)
{
    if (mt_html_has_hours(page->route)) {
        mt_html_section(out, "history", "History",
                        "for up to 30 days, through restarts; an hour without requests is empty");
        mt_puts(out, "<div class=halves>");
        write_chart(out, page, "The most kept in each hour", offsetof(mt_hour, kept_bytes),
                    page->route->kept_bytes);
        write_chart(out, page, "The mean peak in each hour", offsetof(mt_hour, peak_bytes_mean), 0);
        mt_puts(out, "</div></section>\n");
    }
}
