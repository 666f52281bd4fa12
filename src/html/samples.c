/* A profile's result: what it amounts to, its tables and its flame graphs. */
#include "html/sections.h"

#include <string.h>

#include "html/flame.h"
#include "model/profile_groups.h"
#include "model/route.h"

enum { ROUTE_ROWS = 10, OVERVIEW_ROWS = 5 };

/* With fewer samples, a row with a quarter of them has an error above 1 / sqrt(25) = 20 %. */
enum { FEW_SAMPLES = 100 };

typedef struct {
    const mt_page *page;
    const mt_profile *profile;
    int64_t totals[MT_AMOUNT_COUNT];
    mt_amount shown[MT_AMOUNT_COUNT]; /* the first ranks the tables */
    int shown_count;
} result;

/* The amount that explains the route's verdict comes first. Those without samples are left out. */
static void choose_amounts(result *self)
{
    static const mt_amount for_leak[] = {MT_RETAINED_BYTES, MT_AT_PEAK_BYTES, MT_ALLOCATED_BYTES,
                                         MT_CPU_MICROS, MT_GC_MICROS};
    static const mt_amount for_peak[] = {MT_AT_PEAK_BYTES, MT_ALLOCATED_BYTES, MT_RETAINED_BYTES,
                                         MT_CPU_MICROS, MT_GC_MICROS};
    const mt_route *route = self->page->route;
    bool is_about_leak = !route || route->verdict == MT_GROWING || route->verdict == MT_PLATEAU;
    for (size_t i = 0; i < MT_COUNT_OF(for_leak); i++) {
        mt_amount amount = is_about_leak ? for_leak[i] : for_peak[i];
        if (self->totals[amount] > 0) {
            self->shown[self->shown_count++] = amount;
        }
    }
}

/* The id of the one route that has that title. With several, or none, it is NULL. */
static const char *route_id_of(const mt_output *out, const mt_page *page, const char *title)
{
    const char *id = NULL;
    int found = 0;
    MT_EACH (const mt_route, route, page->snapshot->routes) {
        if (strstr(title, route->route) && !strcmp(mt_route_title(out->pool, route), title)) {
            id = route->id;
            found++;
        }
    }
    return found == 1 ? id : NULL;
}

/* A title that several hosts or handlers share leads to the rows that have it. */
static void write_route(const mt_output *out, const mt_page *page, const char *title)
{
    const char *id = route_id_of(out, page, title);
    mt_address rows = page->address;
    rows.view = (mt_view){.filter = title, .all_time = rows.view.all_time};
    mt_html(out, id ? "<a href=\"%s#profile\">" : "<a class=elsewhere href=\"%s#routes\">",
            id ? mt_html_route_link(out->pool, page, id) : mt_html_link(out->pool, rows));
    mt_html_code(out, title);
    mt_puts(out, "</a>");
}

static void write_group(const mt_output *out, const result *self, const mt_breakdown *by,
                        const mt_group *group)
{
    /* Code without symbols has the same text as its function and its location. */
    bool is_twice = by->count == 2 && !strcmp(group->parts[0], group->parts[1]);
    mt_puts(out, "<tr>");
    for (int part = is_twice; part < by->count; part++) {
        mt_puts(out, is_twice ? "<td class=text colspan=2>" : "<td class=text>");
        if (by->facets[part] == MT_FACET_ROUTE) {
            write_route(out, self->page, group->parts[part]);
        }
        else {
            mt_html_code(out, group->parts[part]);
        }
    }
    if (by->facets[0] == MT_FACET_STRING) {
        mt_html(out, "<td>%s", MT_AS_COUNT(group->amounts[MT_ALLOCATED_COUNT]));
    }
    for (int i = 0; i < self->shown_count; i++) {
        mt_amount amount = self->shown[i];
        mt_puts(out, "<td class=amount>");
        mt_html_figure(out, mt_amounts[amount].unit, group->amounts[amount]);
        mt_html_bar(out, group->amounts[amount], self->totals[amount]);
    }
    mt_puts(out, "\n");
}

static void write_table(const mt_output *out, const result *self, mt_breakdown by)
{
    const mt_list *groups = mt_profile_groups(self->profile, &by, self->shown[0]);
    if (!groups->nelts) {
        return;
    }
    const char *id =
        MT_AS_TEXT("%s-by-%s", self->profile->kind == MT_CPU_PROFILE ? "cpu" : "memory",
                   mt_facet_names[by.facets[0]]);
    mt_html(out, "<div id=%s>", id);
    mt_html_table(out, mt_facet_titles[by.facets[0]]);
    mt_puts(out, "<thead><tr>");
    for (int part = 0; part < by.count; part++) {
        mt_html(out, "<th class=text>%s", mt_facet_titles[by.facets[part]]);
    }
    mt_puts(out, by.facets[0] == MT_FACET_STRING ? "<th>Copies" : "");
    for (int i = 0; i < self->shown_count; i++) {
        const mt_amount_info *info = &mt_amounts[self->shown[i]];
        mt_html(out, "<th title=\"%s\"%s>%s", info->meaning, i ? "" : " aria-sort=descending",
                info->title);
    }
    mt_puts(out, "</thead>\n");
    int rows = mt_html_shown(self->page, id, groups->nelts,
                             self->page->route ? ROUTE_ROWS : OVERVIEW_ROWS);
    for (int i = 0; i < rows; i++) {
        write_group(out, self, &by, mt_list_item(groups, i));
    }
    mt_puts(out, "</table></div>");
    mt_html_show_all(out, self->page, id, rows, groups->nelts);
    mt_puts(out, "</div>\n");
}

/* What found no room in the table has no stack. */
static int64_t unplaced(const mt_profile *profile, mt_amount amount)
{
    int64_t sum = 0;
    for (int i = 0; i < profile->sites->nelts; i++) {
        const mt_site *site = mt_profile_site(profile, i);
        sum = mt_add(sum, site->depth ? 0 : site->amounts[amount]);
    }
    return sum;
}

static void write_memory_summary(const mt_output *out, const result *self)
{
    mt_html(out, "requests allocated about <b>%s</b>. ",
            MT_AS_BYTES(self->totals[MT_ALLOCATED_BYTES]));
    if (self->totals[MT_RETAINED_BYTES] > 0) {
        mt_html(out, "About <b>%s</b> of it is still held.",
                MT_AS_BYTES(self->totals[MT_RETAINED_BYTES]));
    }
    else {
        mt_puts(out, "None of it is held now: it was freed, or the workers that held it have "
                     "exited, as they do at a reload.");
    }
}

/* Without this, a backend's leak would read as memory that was all given back. */
static const char *what_is_left_out(const result *self)
{
    const mt_route *route = self->page->route;
    if (route && mt_route_is_external(route)) {
        return "This is only httpd's share. The route's own work runs in another process.";
    }
    MT_EACH (const mt_backend, backend, route ? NULL : self->page->snapshot->backends) {
        if (!backend->agent) {
            return "Of a backend that has no agent, this has only httpd's share.";
        }
    }
    return NULL;
}

static void write_summary(const mt_output *out, const result *self)
{
    const mt_profile *profile = self->profile;
    bool is_cpu = profile->kind == MT_CPU_PROFILE;
    mt_amount whole = is_cpu ? MT_CPU_MICROS : MT_ALLOCATED_BYTES;
    mt_unit unit = mt_amounts[whole].unit;
    const char *left_out = what_is_left_out(self);
    if (left_out) {
        mt_html(out, "<p><b>%s</b></p>\n", left_out);
    }
    mt_puts(out, "<p>While sampled, ");
    if (profile->start) {
        mt_html(out, "between %s and %s, ", MT_AS_TIME(apr_time_sec(profile->start)),
                MT_AS_TIME(apr_time_sec(mt_max(profile->start, profile->end))));
    }
    if (is_cpu) {
        mt_html(out, "requests used about <b>%s</b> of CPU time.",
                mt_human(out->pool, unit, self->totals[whole]));
    }
    else {
        write_memory_summary(out, self);
    }
    mt_html(out,
            "</p>\n<p class=muted>These are estimates, from one sample for every %s. Profiles "
            "add up until the statistics are reset.",
            mt_human(out->pool, unit, profile->interval));
    if (profile->interval > 1 && self->totals[whole] / FEW_SAMPLES < profile->interval) {
        mt_puts(out, " There are few samples so far, so the order of the rows may be chance.");
    }
    if (unplaced(profile, whole) > 0) {
        mt_html(out, " %s shows as (unknown), most likely because the table of stacks is full.",
                mt_human(out->pool, unit, unplaced(profile, whole)));
    }
    mt_puts(out, "</p>\n");
}

/* The command ranks as the tables do. */
static void write_command(const mt_output *out, const result *self)
{
    static const char *const flags[MT_AMOUNT_COUNT] = {
        [MT_AT_PEAK_BYTES] = "--peak ", [MT_ALLOCATED_BYTES] = "--all "};
    const mt_route *route = self->page->route;
    const char *flag = flags[self->shown[0]];
    const char *query =
        MT_AS_TEXT("?pprof%s%s%s", self->profile->kind == MT_CPU_PROFILE ? "&kind=cpu" : "",
                   route ? "&route=" : "", route ? route->id : "");
    mt_html(out,
            "<p class=muted>%sFor more, run <code class=command>memtrack report %s'%s%s'</code> on "
            "the server, or <a href=\"%s\" download>download the profile</a>.</p>\n",
            route ? "" : "Each route's page has its flame graphs. ", flag ? flag : "",
            self->page->url, query, query);
}

static void write_flames(const mt_output *out, const result *self)
{
    for (int i = 0; i < self->shown_count; i++) {
        const mt_amount_info *info = &mt_amounts[self->shown[i]];
        mt_html(out, "<details id=flame-%s%s><summary>Flame graph of %s</summary>\n", info->name,
                i ? "" : " open", info->meaning);
        mt_flame_write(out, self->profile, self->shown[i]);
        mt_puts(out, "</details>\n");
    }
}

void mt_html_samples(const mt_output *out, const mt_page *page, const mt_profile *profile)
{
    result self = {.page = page, .profile = profile};
    mt_profile_totals(profile, self.totals);
    choose_amounts(&self);
    write_summary(out, &self);
    mt_puts(out, "<div class=sources>\n");
    write_table(out, &self, (mt_breakdown){1, {MT_FACET_PACKAGE}});
    write_table(out, &self, (mt_breakdown){2, {MT_FACET_FUNCTION, MT_FACET_LOCATION}});
    if (!page->route) {
        write_table(out, &self, (mt_breakdown){1, {MT_FACET_ROUTE}});
    }
    else if (profile->kind == MT_ALLOCATION_PROFILE) {
        write_table(out, &self, (mt_breakdown){1, {MT_FACET_CLASS}});
        write_table(out, &self, (mt_breakdown){2, {MT_FACET_KIND, MT_FACET_SIZE}});
        write_table(out, &self, (mt_breakdown){2, {MT_FACET_STRING, MT_FACET_FUNCTION}});
    }
    mt_puts(out, "</div>\n");
    if (page->route) {
        write_flames(out, &self);
    }
    write_command(out, &self);
}
