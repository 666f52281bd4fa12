/* Findings about what an inspected worker has that is no leak: free space, garbage, and what its
 * threads hold on to. */
#include "model/findings/steps.h"

#include <string.h>

#include "model/holders.h"

enum { NOTABLE_BYTES = 32 << 20, NOTABLE_PART = 6, ADVISED_ARENAS = 2 };

static bool is_notable(const mt_inspection *inspection, int64_t bytes)
{
    return bytes >= NOTABLE_BYTES && bytes >= inspection->anon_bytes / NOTABLE_PART;
}

/* malloc also counts free pages that it has given back, or never touched. */
int64_t mt_resident_free_bytes(const mt_inspection *inspection)
{
    int64_t used_bytes = mt_add(inspection->reachable_bytes, inspection->garbage_bytes);
    int64_t rest_bytes = mt_subtract(inspection->anon_bytes, used_bytes);
    return mt_max(mt_min(inspection->free_bytes, rest_bytes), 0);
}

bool mt_has_much_free_space(const mt_inspection *inspection)
{
    return is_notable(inspection, mt_resident_free_bytes(inspection));
}

static mt_finding *add(const mt_inquiry *inquiry, const mt_inspection *inspection, const char *kind,
                       int64_t bytes, const char *what)
{
    mt_finding *finding = mt_add_finding(
        inquiry, kind,
        MT_SAY("Of the %s in a worker of %s, %s is %s.", MT_SIZE(inspection->anon_bytes),
               inspection->backend ? inspection->backend : "httpd", MT_SIZE(bytes), what));
    finding->bytes = bytes;
    return finding;
}

static void add_free_space_finding(const mt_inquiry *inquiry, const mt_inspection *inspection)
{
    int64_t bytes = mt_resident_free_bytes(inspection);
    int64_t arenas = mt_concurrency_of(inquiry, inspection->backend);
    mt_finding *finding =
        add(inquiry, inspection, "fragmentation", bytes, "free space that malloc has not returned");
    if (arenas <= ADVISED_ARENAS) {
        finding->evidence = "That is no leak. It is left from the worker's highest peak, and later "
                            "requests use it again.";
        finding->advice = "Lower the highest peak, or let MemTrackRetire replace such a worker.";
        return;
    }
    finding->evidence = MT_SAY("That is no leak. malloc gives each thread an arena, whose free "
                               "space no other can use, and %s have run at once.",
                               MT_SOME(arenas, "request", "requests"));
    finding->advice = MT_SAY("Unless it is set already, start it with MALLOC_ARENA_MAX=%d in its "
                             "environment. That can save up to about %s in each worker.",
                             ADVISED_ARENAS, MT_SIZE(bytes / arenas * (arenas - ADVISED_ARENAS)));
}

static void find_garbage(const mt_inquiry *inquiry, const mt_inspection *inspection)
{
    if (!is_notable(inspection, inspection->garbage_bytes)) {
        return;
    }
    MT_EACH (const mt_route, route, inquiry->suspects) {
        if (route->garbage_bytes > inspection->garbage_bytes / 2) {
            return; /* its own finding says so */
        }
    }
    mt_finding *finding = add(inquiry, inspection, "garbage", inspection->garbage_bytes,
                              "garbage that waits for the collector");
    finding->evidence =
        "That is no leak: in the worker that was inspected, nothing could reach it.";
    finding->advice = MT_GARBAGE_ADVICE;
}

static void find_thread_holder(const mt_inquiry *inquiry, const mt_inspection *inspection,
                               const mt_holder *holder)
{
    if (holder->trend != MT_HOLDER_LEVEL || !is_notable(inspection, holder->bytes) ||
        strncmp(holder->name, "Thread.current", strlen("Thread.current")) != 0) {
        return;
    }
    mt_finding *finding = add(inquiry, inspection, "threads", holder->bytes,
                              MT_SAY("held by its threads, in %s", holder->name));
    finding->evidence = "It is not growing. A thread holds what its running request has made, and "
                        "often its last response until the next.";
    finding->advice = MT_PER_THREAD_ADVICE;
}

void mt_find_idle_heap(const mt_inquiry *inquiry)
{
    MT_EACH (const mt_inspection, inspection, inquiry->snapshot->inspections) {
        if (!mt_has_worker(inquiry->snapshot, inspection->pid)) {
            continue;
        }
        if (mt_has_much_free_space(inspection)) {
            add_free_space_finding(inquiry, inspection);
        }
        find_garbage(inquiry, inspection);
        MT_EACH (const mt_holder, holder, inspection->holders) {
            find_thread_holder(inquiry, inspection, holder);
        }
    }
}
