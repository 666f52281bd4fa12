#include "cli/profiles/resolve.h"

#include "cli/command.h"
#include "format/debug_info.h"
#include "model/profile_groups.h"
#include "model/profile_lines.h"

/* Lines are not worth asking for in a binary that holds less than this share of the total. */
static const double NOTEWORTHY_SHARE = 0.02;

typedef struct {
    const mt_binary *binary;
    const mt_debug_info *info; /* or NULL, and a problem */
    const char *problem;
    int64_t unresolved[MT_AMOUNT_COUNT]; /* of the sites whose culprit is here and has no line */
} binary_state;

typedef struct {
    apr_pool_t *pool;
    const apr_array_header_t *folders;
    apr_array_header_t *states; /* of binary_state *, in the order met */
    apr_hash_t *state_index;
} resolver;

static binary_state *state_of(resolver *self, const mt_binary *binary)
{
    binary_state *state = apr_hash_get(self->state_index, binary, sizeof *binary);
    if (!state) {
        state = apr_pcalloc(self->pool, sizeof *state);
        state->binary = binary;
        state->info = mt_debug_info_open(self->pool, binary, self->folders, &state->problem);
        apr_hash_set(self->state_index, binary, sizeof *binary, state);
        APR_ARRAY_PUSH(self->states, binary_state *) = state;
    }
    return state;
}

static apr_array_header_t *resolve_frame(void *context, const mt_frame *frame)
{
    const mt_debug_info *info = state_of(context, frame->binary)->info;
    return info ? mt_debug_info_resolve(info, frame) : NULL;
}

static bool is_noteworthy(const binary_state *state, const int64_t totals[MT_AMOUNT_COUNT],
                          mt_amount amount)
{
    return (double)mt_magnitude(state->unresolved[amount]) >
           NOTEWORTHY_SHARE * (double)mt_magnitude(totals[amount]);
}

static void explain(const binary_state *state)
{
    const char *path = state->binary->path;
    if (state->info) {
        mt_warn("%s %s", path, mt_debug_info_advice(state->info));
    }
    else {
        mt_warn("%s %s: run 'memtrack save' on the server, or see --symbols", path, state->problem);
    }
}

mt_profile *mt_resolve_profile(const mt_profile *profile, const apr_array_header_t *folders)
{
    apr_pool_t *pool = profile->pool;
    resolver self = {pool, folders, apr_array_make(pool, 1, sizeof(void *)), apr_hash_make(pool)};
    mt_profile *result = mt_profile_with_lines(profile, resolve_frame, &self);
    for (int i = 0; i < result->sites->nelts; i++) {
        const mt_site *site = mt_profile_site(result, i);
        const mt_frame *culprit = mt_site_culprit(site);
        if (culprit && culprit->binary && !culprit->file) {
            mt_amounts_add(state_of(&self, culprit->binary)->unresolved, site->amounts);
        }
    }
    int64_t totals[MT_AMOUNT_COUNT];
    mt_profile_totals(profile, totals);
    for (int i = 0; i < self.states->nelts; i++) {
        const binary_state *state = APR_ARRAY_IDX(self.states, i, binary_state *);
        if (is_noteworthy(state, totals, MT_ALLOCATED_BYTES) ||
            is_noteworthy(state, totals, MT_RETAINED_BYTES) ||
            is_noteworthy(state, totals, MT_CPU_MICROS)) {
            explain(state);
        }
    }
    return result;
}
