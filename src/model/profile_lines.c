#include "model/profile_lines.h"

typedef struct {
    mt_profile *result;
    mt_frame_resolver *resolve;
    void *context;
    apr_hash_t *answers; /* by frame: a list of the result's frames */
} resolving;

static const apr_array_header_t *resolve_frame(resolving *self, const mt_frame *frame)
{
    apr_array_header_t *frames = apr_hash_get(self->answers, frame, sizeof *frame);
    if (frames) {
        return frames;
    }
    frames = apr_array_make(self->result->pool, 1, sizeof(mt_frame *));
    apr_hash_set(self->answers, frame, sizeof *frame, frames);
    const apr_array_header_t *found =
        frame->binary && !frame->file ? self->resolve(self->context, frame) : NULL;
    if (!found) {
        APR_ARRAY_PUSH(frames, const mt_frame *) = frame;
    }
    for (int i = 0; found && i < found->nelts; i++) {
        APR_ARRAY_PUSH(frames, const mt_frame *) =
            mt_profile_frame(self->result, &APR_ARRAY_IDX(found, i, mt_frame));
    }
    return frames;
}

static void resolve_site(resolving *self, const mt_site *site)
{
    mt_site resolved;
    mt_site_copy(&resolved, site);
    resolved.depth = 0;
    for (int i = 0; i < site->depth; i++) {
        const apr_array_header_t *frames = resolve_frame(self, site->frames[i]);
        for (int j = 0; j < frames->nelts && resolved.depth < MT_PROFILE_DEPTH; j++) {
            resolved.frames[resolved.depth++] = APR_ARRAY_IDX(frames, j, const mt_frame *);
        }
    }
    mt_profile_add(self->result, &resolved);
}

mt_profile *mt_profile_with_lines(const mt_profile *profile, mt_frame_resolver *resolve,
                                  void *context)
{
    resolving self = {mt_profile_like(profile), resolve, context, apr_hash_make(profile->pool)};
    for (int i = 0; i < profile->sites->nelts; i++) {
        resolve_site(&self, mt_profile_site(profile, i));
    }
    return self.result;
}
