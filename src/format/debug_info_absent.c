/* Takes the place of debug_info.c in a build without libdw's headers. */
#include "format/debug_info.h"

mt_debug_info *mt_debug_info_open(apr_pool_t *pool, const mt_binary *binary,
                                  const apr_array_header_t *folders, const char **problem)
{
    *problem = "is not read, because mod_memtrack was built without libdw";
    return NULL;
}

bool mt_debug_info_has_lines(const mt_debug_info *info)
{
    return false;
}

const char *mt_debug_info_advice(const mt_debug_info *info)
{
    return NULL;
}

apr_array_header_t *mt_debug_info_resolve(const mt_debug_info *info, const mt_frame *frame)
{
    return NULL;
}
