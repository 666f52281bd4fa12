#include "httpd/request.h"

#include "httpd/child.h"

void mt_request_ignore(mt_request *request)
{
    request->progress.is_ignored = true;
    mt_request_unlist(request);
    if (mt_bound_request() == request) {
        mt_request_bind(NULL);
    }
}

void mt_request_catch_up(mt_request *request)
{
    enum { RELEASES_PER_READING = 128 };
    mt_pooled_account *account = &request->pooled;
    if (mt_self.probes.states.pools == MT_PROBE_PARTIAL &&
        (account->walk_debt -= RELEASES_PER_READING) <= 0) {
        mt_pools_measure(account);
    }
}
