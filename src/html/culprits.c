/* The line that is behind a leak or a peak, and the calls around it. */
#include "html/sections.h"

#include <string.h>

const char *mt_html_short_location(const char *location)
{
    const char *tail = location, *name = location;
    for (const char *slash = location; (slash = strchr(slash, '/')); slash++) {
        tail = name;
        name = slash + 1;
    }
    return tail;
}

static void write_package(const mt_output *out, const mt_culprit *culprit)
{
    if (culprit->package) {
        mt_html(out, "%s <b>%s</b>", culprit->package_kind ? culprit->package_kind : "package",
                culprit->package);
    }
    else {
        mt_puts(out, "the application's own code");
    }
}

void mt_html_culprit_line(const mt_output *out, const mt_culprit *culprit)
{
    mt_html_code(out, culprit->location ? mt_html_short_location(culprit->location) : NULL);
    mt_puts(out, "<small>");
    if (culprit->holder) {
        mt_puts(out, "into ");
        mt_html_code(out, culprit->holder);
    }
    else {
        write_package(out, culprit);
    }
    mt_puts(out, "</small>");
}

static bool is_at(const mt_call *call, const char *location)
{
    return call->location && location && !strcmp(call->location, location);
}

/* Without a line, the location is "binary:function", or a nameless function's own place. The other
 * two columns say that already. */
static bool repeats_function(const mt_call *call)
{
    const char *colon = call->location ? strchr(call->location, ':') : NULL;
    return call->function && call->package &&
           (is_at(call, call->function) || (colon && !strcmp(colon + 1, call->function)));
}

static void write_stack(const mt_output *out, const mt_culprit *culprit, bool is_open)
{
    mt_html(out, "<details%s><summary>How it got there: %s, innermost first</summary><ol>\n",
            is_open ? " open" : "", MT_AS_SOME(mt_length(culprit->stack), "call", "calls"));
    bool is_found = false;
    MT_EACH (const mt_call, call, culprit->stack) {
        bool is_own = !is_found && is_at(call, culprit->location);
        is_found |= is_own;
        mt_puts(out, is_own ? "<li class=own><span>" : "<li><span>");
        mt_html_code(out, call->function);
        mt_puts(out, is_own ? " <mark>this line</mark></span> " : "</span> ");
        mt_html_code(out, repeats_function(call) ? "" : call->location);
        mt_html(out, " <small>%s</small>\n", call->package ? call->package : "");
    }
    mt_puts(out, "</ol></details>");
}

static void write_share(const mt_output *out, const mt_culprit *culprit)
{
    if (culprit->holder) {
        mt_puts(out,
                culprit->stores ? ". It stores into " : ". It makes objects that are held by ");
        mt_html_code(out, culprit->holder);
        mt_puts(out, ".</p>\n");
    }
    else if (culprit->percent == MT_ABSENT) {
        mt_puts(out, ". It allocates memory that no object refers to.</p>\n");
    }
    else {
        mt_html(out,
                culprit->kind == MT_KEPT
                    ? ". It keeps about %s: %s %% of the samples.</p>\n"
                    : ". The samples found %s here: %s %% of the route's highest peak.</p>\n",
                MT_AS_BYTES(culprit->bytes), MT_AS_COUNT(culprit->percent));
    }
}

void mt_html_culprit(const mt_output *out, const mt_culprit *culprit, bool is_stack_open)
{
    mt_puts(out, "<div class=culprit><p class=location>");
    mt_html_code(out, culprit->location);
    mt_puts(out, "</p><p class=muted>In ");
    if (culprit->function) {
        mt_html_code(out, culprit->function);
        mt_puts(out, ", in ");
    }
    mt_puts(out, culprit->package ? "the " : "");
    write_package(out, culprit);
    write_share(out, culprit);
    if (culprit->advice) {
        mt_html(out, "<p class=muted>%s</p>\n", culprit->advice);
    }
    if (mt_length(culprit->stack) > 1) {
        write_stack(out, culprit, is_stack_open);
    }
    mt_puts(out, "</div>\n");
}
