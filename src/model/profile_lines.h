/* Gives a profile's C frames their functions and lines. */
#ifndef MEMTRACK_MODEL_PROFILE_LINES_H
#define MEMTRACK_MODEL_PROFILE_LINES_H

#include "model/profile.h"

/* What is known about a frame in a binary, as one or more mt_frame: inlined calls first. NULL
 * leaves it as it is. */
typedef apr_array_header_t *mt_frame_resolver(void *context, const mt_frame *frame);

/* A copy in the same pool. `resolve` is asked once for each frame that has no line. */
mt_profile *mt_profile_with_lines(const mt_profile *profile, mt_frame_resolver *resolve,
                                  void *context);

#endif
