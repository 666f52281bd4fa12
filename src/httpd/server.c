#include "httpd/server.h"

const mt_segment *mt_shared;
pid_t mt_parent_pid;

int mt_mpm_number(int query)
{
    int number = 0;
    return ap_mpm_query(query, &number) == APR_SUCCESS ? number : 0;
}
