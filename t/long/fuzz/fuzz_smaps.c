#include "harness.h"

#include <unistd.h>

#include "cli/input/mappings.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    const mt_list *mappings = mt_mappings_read(pool, getpid());
    MT_EACH (const mt_mapping, mapping, mappings) {
        assert(*mapping->name && mapping->kind);
    }
    mt_youngest_child(pool, getpid());
}
