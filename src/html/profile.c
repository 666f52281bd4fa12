#include "html/profile.h"

#include "html/flame.h"
#include "html/parts.h"
#include "model/profile_groups.h"

enum { ROUTE_ROWS = 20, OVERVIEW_ROWS = 5 };

typedef struct {
    const mt_profile *profile;
    int64_t totals[MT_AMOUNT_COUNT];
    int rows;
} tables;

static void write_amount(const mt_output *out, const tables *self, const mt_group *group,
                         mt_amount bytes, mt_amount count)
{
    mt_html(out, "<td title=\"%s\">",
            MT_AS_SOME(group->amounts[count], "allocation", "allocations"));
    mt_html_figure(out, MT_BYTES, group->amounts[bytes]);
    mt_html_bar(out, group->amounts[bytes], self->totals[bytes]);
}

static void write_table(const mt_output *out, const tables *self, mt_breakdown by)
{
    const apr_array_header_t *groups = mt_profile_groups(self->profile, &by, MT_RETAINED_BYTES);
    if (!groups->nelts) {
        return;
    }
    mt_puts(out, "<div class=scroll><table><tr>");
    for (int part = 0; part < by.count; part++) {
        mt_html(out, "<th class=text>%s", mt_facet_titles[by.facets[part]]);
    }
    bool counts_copies = by.facets[0] == MT_FACET_STRING;
    mt_puts(out, counts_copies ? "<th>Copies" : "");
    mt_puts(out, "<th>Retained<th>Allocated\n");
    for (int i = 0; i < groups->nelts && i < self->rows; i++) {
        const mt_group *group = &APR_ARRAY_IDX(groups, i, mt_group);
        mt_puts(out, "<tr>");
        for (int part = 0; part < by.count; part++) {
            mt_html(out, "<td class=text><code>%s</code>", group->parts[part]);
        }
        if (counts_copies) {
            mt_html(out, "<td>%s", MT_AS_COUNT(group->amounts[MT_ALLOCATED_COUNT]));
        }
        write_amount(out, self, group, MT_RETAINED_BYTES, MT_RETAINED_COUNT);
        write_amount(out, self, group, MT_ALLOCATED_BYTES, MT_ALLOCATED_COUNT);
        mt_puts(out, "\n");
    }
    if (groups->nelts > self->rows) {
        mt_html(out, "<tr><td class=\"text muted\" colspan=%d>and %d more\n",
                by.count + counts_copies + 2, groups->nelts - self->rows);
    }
    mt_puts(out, "</table></div>\n");
}

static void write_flame(const mt_output *out, const tables *self, mt_amount amount, bool is_open)
{
    const char *name = amount == MT_RETAINED_BYTES ? "retained" : "allocated";
    if (self->totals[amount]) {
        mt_html(out, "<details id=flame-%s %s><summary>Flame graph of %s bytes</summary>\n", name,
                is_open ? "open" : "", name);
        mt_flame_write(out, self->profile, amount);
        mt_puts(out, "</details>\n");
    }
}

/* What found no room in the table has no stack. */
static int64_t unplaced_bytes(const mt_profile *profile)
{
    int64_t bytes = 0;
    for (int i = 0; i < profile->sites->nelts; i++) {
        const mt_site *site = mt_profile_site(profile, i);
        bytes = mt_add(bytes, site->depth ? 0 : site->amounts[MT_ALLOCATED_BYTES]);
    }
    return bytes;
}

static void write_summary(const mt_output *out, const tables *self,
                          const mt_profile_section *section)
{
    const mt_profile *profile = self->profile;
    mt_html(out,
            "<p>About <b>%s</b> is retained, of %s allocated since %s. "
            "These are estimates, from one sample for every %s.</p>\n",
            MT_AS_BYTES(self->totals[MT_RETAINED_BYTES]),
            MT_AS_BYTES(self->totals[MT_ALLOCATED_BYTES]),
            mt_html_time(out->pool, apr_time_sec(profile->start)), MT_AS_BYTES(profile->interval));
    if (unplaced_bytes(profile)) {
        mt_html(out,
                "<p>%s of it shows as (unknown): its stacks could not be stored, most likely "
                "because the table is full. Resetting the statistics empties it.</p>\n",
                MT_AS_BYTES(unplaced_bytes(profile)));
    }
    mt_html(out,
            "<p>For files and lines, run <code class=command>memtrack report '%s%s'</code> "
            "on the server, or <a href=\"%s\">download the profile</a>.</p>\n",
            section->address, section->pprof_query, section->pprof_query);
}

static void write_samples(const mt_output *out, const mt_page *page,
                          const mt_profile_section *section)
{
    tables self = {.profile = section->profile, .rows = page->route ? ROUTE_ROWS : OVERVIEW_ROWS};
    mt_profile_totals(self.profile, self.totals);
    write_summary(out, &self, section);
    mt_puts(out, "<div class=sources>\n");
    write_table(out, &self, (mt_breakdown){1, {MT_FACET_MODULE}});
    write_table(out, &self, (mt_breakdown){1, {MT_FACET_FUNCTION}});
    if (!page->route) {
        write_table(out, &self, (mt_breakdown){1, {MT_FACET_ROUTE}});
        mt_puts(out, "</div>\n");
        return;
    }
    write_table(out, &self, (mt_breakdown){2, {MT_FACET_KIND, MT_FACET_SIZE}});
    mt_puts(out, "</div>\n");
    bool is_about_leak = page->route->verdict == MT_GROWING || page->route->verdict == MT_PLATEAU;
    is_about_leak &= self.totals[MT_RETAINED_BYTES] > 0;
    write_flame(out, &self, MT_RETAINED_BYTES, is_about_leak);
    write_flame(out, &self, MT_ALLOCATED_BYTES, !is_about_leak);
    write_table(out, &self, (mt_breakdown){2, {MT_FACET_STRING, MT_FACET_FUNCTION}});
}

void mt_html_profile(const mt_output *out, const mt_page *page, const mt_profile_section *section)
{
    bool has_samples = section->profile->sites->nelts > 0;
    if (!has_samples && !section->seconds_left && !page->route) {
        return;
    }
    mt_html_section(out, "profile", "Profile", "which code allocated the memory");
    if (section->seconds_left) {
        mt_html(out, "<p class=card role=status>A profile of %s is running, for another %s.</p>\n",
                section->demanded, MT_AS_SECONDS(section->seconds_left));
    }
    if (has_samples) {
        write_samples(out, page, section);
    }
    else if (!section->seconds_left) {
        mt_html(out,
                "<p class=muted>No allocation of this route has been sampled. %s, or set "
                "<code>MemTrackProfile On</code> for its location.</p>\n",
                page->is_admin ? "Press the button above"
                               : "Set MemTrackAdmin On to get a button that starts a profile");
    }
    mt_puts(out, "</section>\n");
}
