#include "format/folded.h"

#include <string.h>

#include "model/profile_stacks.h"
#include "model/route_key.h"

/* Room for a C++ function with its arguments, and for the line after it. */
enum { TITLE_SIZE = 1024 };

static void write_frame(const mt_output *out, apr_pool_t *scratch, const mt_frame *frame)
{
    char title[TITLE_SIZE];
    mt_store_text(title, sizeof title, mt_frame_title(scratch, frame));
    for (char *separator = title; (separator = strchr(separator, ';'));) {
        *separator = ':';
    }
    mt_puts(out, title);
}

void mt_folded_write(const mt_output *out, const mt_profile *profile, mt_amount amount)
{
    apr_pool_t *scratch = NULL;
    apr_pool_create(&scratch, out->pool);
    for (const mt_stack_total *at = mt_profile_stacks(out->pool, profile, amount); at->site; at++) {
        for (int level = 0; level < at->site->depth; level++) {
            mt_puts(out, level ? ";" : "");
            write_frame(out, scratch, mt_frame_at_level(at->site, level));
        }
        mt_printf(out, "%s %.0f\n", at->site->depth ? "" : "(unknown)", at->amount);
        apr_pool_clear(scratch);
    }
    apr_pool_destroy(scratch);
}
