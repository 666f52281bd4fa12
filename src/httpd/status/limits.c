#include "httpd/status/limits.h"

#include "base/limits.h"
#include "model/schema.h"
#include "store/shared.h"

enum { HTTPD = -1 }; /* in place of a backend's number */

static void admit(mt_limit *limit, int member, apr_pool_t *pool)
{
    if (member == HTTPD) {
        limit->holds_httpd = true;
        return;
    }
    limit->backends = limit->backends ? limit->backends : apr_array_make(pool, 1, sizeof(int));
    APR_ARRAY_PUSH(limit->backends, int) = member;
}

/* An agent's figures are not trusted, so a group is shared only by those with the same id and the
 * same limit. */
static mt_limit *find_or_add(mt_sizing *sizing, uint64_t id, int64_t bytes, apr_pool_t *pool)
{
    MT_EACH (mt_limit, limit, sizing->limits) {
        if (id && limit->id == id && limit->limit_bytes == bytes) {
            return limit;
        }
    }
    mt_limit *limit = mt_list_add(pool, &sizing->limits, &mt_limit_schema);
    limit->source = "cgroup";
    limit->id = id;
    limit->limit_bytes = bytes;
    return limit;
}

static void add_cgroups(mt_sizing *sizing, pid_t pid, int member, apr_pool_t *pool)
{
    mt_cgroup groups[MT_MOST_CGROUPS];
    int count = mt_cgroups_of(pid, groups);
    for (const mt_cgroup *group = groups; group < groups + count; group++) {
        mt_limit *limit = find_or_add(sizing, group->id, group->bytes, pool);
        if (!limit->path) {
            limit->path = *group->path ? MT_SHARED_TEXT(pool, group->path) : "/";
            limit->used_bytes = mt_cgroup_used_bytes(group);
        }
        admit(limit, member, pool);
    }
}

static bool is_held_by(const mt_sizing *sizing, uint64_t id, int member)
{
    MT_EACH (const mt_limit, limit, sizing->limits) {
        MT_EACH (const int, held, limit->id == id ? limit->backends : NULL) {
            if (*held == member) {
                return true;
            }
        }
    }
    return false;
}

void mt_gather_limits(mt_snapshot *snapshot, apr_pool_t *pool)
{
    mt_sizing *sizing = &snapshot->sizing;
    mt_limit *machine = mt_list_add(pool, &sizing->limits, &mt_limit_schema);
    machine->source = "machine";
    machine->limit_bytes = mt_machine_bytes();
    machine->used_bytes = mt_machine_used_bytes();
    for (int member = HTTPD; member < mt_length(snapshot->backends); member++) {
        admit(machine, member, pool);
    }
    add_cgroups(sizing, 0, HTTPD, pool);
    for (int i = 0; i < mt_length(snapshot->backends); i++) {
        const mt_backend_sizing *own = &APR_ARRAY_IDX(snapshot->backends, i, mt_backend).sizing;
        if (own->local_pid > 0 && own->local_pid <= INT_MAX) {
            add_cgroups(sizing, (pid_t)own->local_pid, i, pool);
        }
        /* Only its agent sees the group of a backend in another container. */
        if (own->limit_bytes > 0 && !is_held_by(sizing, own->cgroup_id, i)) {
            admit(find_or_add(sizing, own->cgroup_id, own->limit_bytes, pool), i, pool);
        }
    }
}
