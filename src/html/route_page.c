/* The page of one route. */
#include "html/sections.h"

#include <string.h>

#include "html/chart.h"

/* Its own finding, or the one that covers every route with its verdict. */
static const mt_finding *finding_for(const mt_snapshot *snapshot, const mt_route *route)
{
    const char *shared_kind = route->verdict == MT_GROWING    ? "module"
                              : route->verdict == MT_EXTERNAL ? "external"
                                                              : "probes";
    const mt_finding *shared = NULL;
    MT_EACH (const mt_finding, finding, snapshot->findings) {
        if (finding->route_id && !strcmp(finding->route_id, route->id)) {
            return finding;
        }
        shared = strcmp(finding->kind, shared_kind) != 0 ? shared : finding;
    }
    return route->verdict == MT_SPIKE ? NULL : shared;
}

static void write_kept(const mt_output *out, const mt_route *route, int64_t now)
{
    mt_html_section(out, "kept", "Kept", "still held after its requests ended");
    mt_puts(out, "<div class=card><dl class=tiles>\n");
    mt_html_tile(
        out, "In all", MT_AS_BYTES(route->kept_bytes),
        apr_psprintf(out->pool, "%s in one worker", MT_AS_BYTES(route->kept_child_max_bytes)));
    int64_t growth = mt_known_growth(route, route->growth_bytes_per_request);
    mt_html_tile(out, "Per request", mt_human(out->pool, MT_SIGNED_BYTES, growth),
                 growth == MT_ABSENT
                     ? "not known"
                     : MT_AS_TEXT("%s an hour", mt_human(out->pool, MT_SIGNED_BYTES,
                                                         route->growth_bytes_per_hour)));
    mt_html_tile(out, "Heap", MT_AS_BYTES(route->kept_heap_bytes), "malloc");
    mt_html_tile(out, "Pools", MT_AS_BYTES(route->kept_pool_bytes), "long-lived");
    mt_html_tile(out, "Mappings", MT_AS_BYTES(route->kept_mapped_bytes), "mmap");
    mt_puts(out, "</dl>\n");
    mt_chart_line kept = {"kept, over all workers", mt_verdict_names[route->verdict],
                          &route->kept_history, route->kept_bytes};
    if (route->kept_bytes == 0 && !mt_length(route->kept_history.bytes)) {
        mt_puts(out, "<p class=empty>It keeps nothing.</p>\n");
    }
    else {
        mt_html_chart(out, &kept, 1, now);
    }
    mt_puts(out, "</div></section>\n");
}

/* Empty buckets keep their places, so that the axis is evenly logarithmic. */
static void write_distribution(const mt_output *out, const mt_route *route)
{
    enum { MARGIN = 4 };
    mt_column columns[MT_PEAK_BUCKETS];
    for (int bucket = 0; bucket < MT_PEAK_BUCKETS; bucket++) {
        columns[bucket] = (mt_column){MT_AS_BYTES(mt_peak_bucket_limit(bucket)), 0};
    }
    columns[MT_PEAK_BUCKETS - 1].label = "more";
    int first = MT_PEAK_BUCKETS - 1, last = 0;
    MT_EACH (const mt_peak, peak, route->peaks) {
        int bucket = mt_peak_bucket(peak->up_to_bytes);
        columns[bucket].value = peak->requests;
        first = (int)mt_min(first, mt_max(bucket - MARGIN, 0));
        last = (int)mt_min(bucket + MARGIN, MT_PEAK_BUCKETS - 1);
    }
    mt_html_columns(out, columns + first, last - first + 1, MT_COUNT,
                    "Number of requests, by the size that they peaked at or below");
}

static void write_peaks(const mt_output *out, const mt_route *route, const char *period)
{
    mt_html_section(out, "peaks", "Peaks", "how many requests went how high");
    mt_puts(out, "<div class=card><dl class=tiles>\n");
    mt_html_tile(out, "Requests", MT_AS_COUNT(route->requests), period);
    mt_html_tile(out, "Median", MT_AS_BYTES(route->peak_bytes_p50), "or a little less");
    mt_html_tile(out, "99th percentile", MT_AS_BYTES(route->peak_bytes_p99), "or a little less");
    mt_html_tile(out, "Highest", MT_AS_BYTES(route->max[MT_PEAK_BYTES]),
                 MT_AS_SOME(route->spikes, "spike", "spikes"));
    mt_puts(out, "</dl>\n");
    write_distribution(out, route);
    mt_puts(out, "</div></section>\n");
}

static const char *calm_sentence(const mt_route *route)
{
    if (route->verdict == MT_EXTERNAL) {
        return "This route does its work in another process.";
    }
    return route->judged && !route->suspected
               ? "This route has shown no steady growth so far, and has had no spike."
               : "This route has had no spike.";
}

/* For a spiking route without a finding of its own, because one finding covers the whole site. */
static void write_spike(const mt_output *out, const mt_page *page)
{
    const mt_route *route = page->route;
    mt_html_open_answer(out, mt_html_badge_word(route),
                        MT_AS_TEXT("This route takes up to %s in one request.",
                                   MT_AS_BYTES(mt_need_bytes(route->max))));
    if (mt_length(route->culprits)) {
        mt_html_culprit(out, mt_list_item(route->culprits, 0), true);
    }
    mt_html(out, "<p>%s of %s reached MemTrackGreedy.</p>\n", MT_AS_COUNT(route->spikes),
            MT_AS_SOME(route->requests, "request", "requests"));
    mt_html_progress(out, page);
    mt_puts(out, "</div>\n");
}

static void write_answer(const mt_output *out, const mt_page *page)
{
    const mt_route *route = page->route;
    const mt_finding *finding = finding_for(page->snapshot, route);
    if (!finding && route->spikes > 0) {
        write_spike(out, page);
        return;
    }
    mt_html_open_answer(out, finding ? finding->kind : mt_html_badge_word(route),
                        finding && route->verdict != MT_EXTERNAL ? finding->text
                                                                 : calm_sentence(route));
    if (finding) {
        mt_html_reasons(out, page, finding);
    }
    else {
        mt_html_progress(out, page);
    }
    mt_puts(out, "</div>\n");
}

static void write_other_culprits(const mt_output *out, const mt_route *route)
{
    mt_list others = mt_html_slice(route->culprits, 1, mt_length(route->culprits));
    if (!others.nelts) {
        return;
    }
    mt_html_section(out, "culprits", "Other lines", "that make or hold a part of it");
    mt_puts(out, "<div class=card>");
    for (int i = 0; i < others.nelts; i++) {
        mt_html_culprit(out, mt_list_item(&others, i), false);
    }
    mt_puts(out, "</div></section>\n");
}

static void write_measures(const mt_output *out, const mt_route *route, const char *period)
{
    mt_html_section(out, "measures", "Measures", MT_AS_TEXT("for one request, %s", period));
    mt_html_table(out, "Measures");
    mt_puts(out, "<thead><tr><th class=text>Measure<th>At most<th>Mean"
                 "<th class=\"text name\">Meaning</thead>\n");
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        const mt_measure_info *info = &mt_measures[measure];
        if (route->max[measure] != MT_ABSENT) {
            mt_html(out, "<tr><td class=text>%s<td>", info->title);
            mt_html_figure(out, info->unit, route->max[measure]);
            mt_puts(out, "<td>");
            mt_html_mean(out, info->unit, route->mean[measure]);
            mt_html(out, "<td class=\"text muted\">%s\n", info->meaning);
        }
    }
    MT_EACH (const mt_gauge, gauge, route->gauges) {
        mt_html(out,
                "<tr><td class=text>%s<td colspan=2>%s"
                "<td class=\"text muted\">The latest value of the application's or the "
                "interpreter's gauge\n",
                gauge->name, mt_html_gauge(out->pool, gauge));
    }
    mt_puts(out, "</table></div></section>\n");
}

void mt_html_route_page(const mt_output *out, const mt_page *page)
{
    const mt_route *route = page->route;
    const char *period = mt_html_period(out->pool, page);
    mt_html(out, "<div class=actions><a class=back href=\"%s#routes\">Routes</a><p class=subject>",
            mt_html_route_link(out->pool, page, NULL));
    mt_html_request(out, NULL, route->method, route->route, NULL);
    mt_html(out, " <small>%s on %s", route->handler, route->vhost);
    if (route->backend) {
        mt_html(out, ", in the backend %s", route->backend);
    }
    mt_puts(out, "</small></p></div>\n");
    if (page->is_route_past) {
        mt_html_open_answer(out, "waiting", "This route is known only from an earlier run.");
        mt_puts(out,
                "<p>It has had no recent request. Its page fills with the next one.</p></div>\n");
        mt_html_route_runs(out, page);
        return;
    }
    write_answer(out, page);
    mt_html_route_holders(out, route);
    write_other_culprits(out, route);
    mt_puts(out, "<div class=halves>\n");
    write_kept(out, route, page->snapshot->server.time);
    write_peaks(out, route, period);
    mt_puts(out, "</div>\n");
    mt_html_hours(out, page);
    mt_html_route_runs(out, page);
    mt_html_worst(out, page, route->worst);
    mt_html_traces(out, page);
    mt_html_profile(out, page);
    write_measures(out, route, period);
}
