#include "httpd/forked.h"

#include <unistd.h>

#include "httpd/child.h"
#include "runtime/core.h"

/* The slot's values for the waiting child, which are restored at the end. */
static struct {
    mt_process_size size;
    int64_t pool_block_bytes;
} waiting;

/* The child has served no request, so none of its accounts and routes has an entry to lose. */
void mt_forked_start(void)
{
    mt_child_slot *slot = mt_self.slot;
    waiting.size = mt_process_own_size();
    waiting.pool_block_bytes = MT_LOAD(slot->pool_block_bytes);
    MT_STORE(slot->forked_pid, getpid());
    mt_core_restart(NULL);
    mt_process_open();
    mt_child_read_size(apr_time_now());
}

void mt_forked_end(void)
{
    mt_child_slot *slot = mt_self.slot;
    mt_accounts_stop();
    memset(slot->balances, 0, sizeof slot->balances);
    MT_STORE(slot->pool_block_bytes, waiting.pool_block_bytes);
    MT_STORE(slot->forked_pid, 0);
    mt_child_set_size(slot, waiting.size);
}
