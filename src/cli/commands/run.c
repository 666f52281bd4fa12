/* memtrack run. Its work is in cli/run.c, which builds without APR. */
#include "cli/run.h"
#include "cli/commands/list.h"

int mt_run_command(apr_pool_t *pool, int argc, char **argv)
{
    return mt_run(argc, argv);
}
