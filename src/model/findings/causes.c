/* Findings about memory for which no route is to blame. The known causes are tried first, and only
 * what they leave is called background or fragmentation. */
#include "model/findings/steps.h"

/* Less than these is what thread stacks, TLS and the allocators' spare blocks take anyway. */
static const int64_t NOTABLE_BACKGROUND_BYTES = 8 * MT_MIB;
static const int64_t NOTABLE_IDLE_BYTES = 16 * MT_MIB;
static const int64_t IDLE_BYTES_PER_THREAD = MT_MIB;

/* Twice what an idle TLS connection takes with its pools; and the fewest connections that can
 * explain a child's size. */
static const int64_t CONNECTION_BYTES = 160 * MT_KIB, CROWD = 100;

/* A prefork child is "held" once one request has run this long. The finding needs FEWEST_HELD of
 * them. */
static const double HELD_SECONDS = 5;
static const int64_t FEWEST_HELD = 4;

/* An allowance for threads that serve no request: the MPM's own, HTTP/2's workers and modules'
 * timers. */
static const int64_t FEW_THREADS = 64;

/* Clamps to 0 .. INT64_MAX / 8, so that a few can be added even if they come from a corrupt
 * source. */
static int64_t positive(int64_t bytes)
{
    return mt_min(mt_max(bytes, 0), INT64_MAX / 8);
}

static int64_t gained_bytes(const mt_child *child)
{
    return mt_subtract(child->anon_bytes, child->birth_bytes);
}

static const mt_running *long_request(const mt_child *child)
{
    MT_EACH (const mt_running, running, child->running) {
        if (running->seconds >= HELD_SECONDS) {
            return running;
        }
    }
    return NULL;
}

static void find_held_children(const mt_inquiry *inquiry)
{
    const mt_snapshot *snapshot = inquiry->snapshot;
    const mt_running *longest = NULL;
    int64_t held = 0, bytes = 0;
    MT_EACH (const mt_child, child, snapshot->children) {
        const mt_running *running = long_request(child);
        if (running) {
            held++;
            bytes = mt_add(bytes, mt_max(child->pss_bytes, gained_bytes(child)));
            longest = longest && longest->seconds >= running->seconds ? longest : running;
        }
    }
    if (snapshot->sizing.threads_per_child != 1 || !longest || held < FEWEST_HELD ||
        held < mt_length(snapshot->children) / 2) {
        return;
    }
    mt_finding *finding =
        mt_add_finding(inquiry, "held",
                       MT_SAY("%s of %s are each held by one long request, such as %s %s.",
                              mt_human_count(inquiry->pool, held),
                              MT_SOME(mt_length(snapshot->children), "child", "children"),
                              longest->method, longest->url));
    finding->bytes = bytes;
    finding->evidence = MT_SAY(
        "Under prefork, each WebSocket, stream or slow download takes a whole child for as long as "
        "it lasts. These children have %s of their own. The longest has run for %s.",
        MT_SIZE(bytes), mt_human_seconds(inquiry->pool, (int64_t)longest->seconds));
    finding->advice = "Serve these requests with the event MPM, where each takes only a thread. If "
                      "mod_php keeps you on prefork, move to php-fpm.";
}

/* The clones' size, capped by where it can lie: in the background and the unseen bytes. */
static int64_t perl_clone_bytes(const mt_child *child)
{
    return mt_min(positive(child->perl_clone_bytes),
                  positive(child->background_bytes) + positive(child->unseen_bytes));
}

static void find_perl_clones(const mt_inquiry *inquiry)
{
    const mt_child *child = mt_highest_child(inquiry, perl_clone_bytes, NOTABLE_BACKGROUND_BYTES);
    if (!child) {
        return;
    }
    mt_finding *finding =
        mt_add_finding(inquiry, "interpreters",
                       MT_SAY("mod_perl has copied its interpreter %s in child %" APR_INT64_T_FMT
                              ", which takes %s.",
                              MT_SOME(child->perl_clones, "time", "times"), child->pid,
                              MT_SIZE(perl_clone_bytes(child))));
    finding->bytes = perl_clone_bytes(child);
    finding->evidence = MT_SAY(
        "Under a threaded MPM, each Perl request that runs at the same time needs a copy of all "
        "that was loaded at start-up: about %s. No route leaks it.",
        MT_SIZE(child->perl_clone_bytes / mt_max(child->perl_clones, 1)));
    finding->advice = "Lower PerlInterpMax, or load less at start-up. Under prefork, children "
                      "share one interpreter's pages.";
}

static int64_t php_cache_bytes(const mt_child *child)
{
    return mt_min(child->php_cache_bytes, child->unseen_bytes);
}

static void find_php_cache(const mt_inquiry *inquiry)
{
    const mt_child *child = mt_highest_child(inquiry, php_cache_bytes, NOTABLE_IDLE_BYTES);
    if (!child) {
        return;
    }
    mt_finding *finding =
        mt_add_finding(inquiry, "php-cache",
                       MT_SAY("PHP holds %s in child %" APR_INT64_T_FMT " for its next requests.",
                              MT_SIZE(php_cache_bytes(child)), child->pid));
    finding->bytes = php_cache_bytes(child);
    finding->evidence = "After each script, PHP's allocator keeps about as much as recent scripts "
                        "needed. Each small script then halves that, but an idle child keeps it.";
    finding->advice = "Lower the peak of the largest script. To have fewer such children idle, "
                      "lower MaxSpareServers.";
}

/* Resident, and held neither by a request nor by an interpreter. */
static int64_t unowned_bytes(const mt_child *child)
{
    int64_t clone_bytes = positive(perl_clone_bytes(child) - positive(child->background_bytes));
    return positive(child->unseen_bytes) - positive(php_cache_bytes(child)) - clone_bytes +
           positive(child->pool_cache_bytes);
}

static int64_t other_background_bytes(const mt_child *child)
{
    return positive(positive(child->background_bytes) - perl_clone_bytes(child));
}

/* A connection's state is made outside any request, and stays in the allocators when it closes. */
static int64_t connection_bytes(const mt_child *child)
{
    int64_t bytes = unowned_bytes(child) + other_background_bytes(child);
    int64_t crowd = child->open_connections_max;
    return crowd >= CROWD && bytes / crowd <= CONNECTION_BYTES ? bytes : 0;
}

static void find_connections(const mt_inquiry *inquiry)
{
    const mt_child *child = mt_highest_child(inquiry, connection_bytes, NOTABLE_BACKGROUND_BYTES);
    if (!child) {
        return;
    }
    mt_finding *finding = mt_add_finding(
        inquiry, "connections",
        MT_SAY("Child %" APR_INT64_T_FMT " has had %s open at once, which took about %s.",
               child->pid, MT_SOME(child->open_connections_max, "connection", "connections"),
               MT_SIZE(connection_bytes(child))));
    finding->bytes = connection_bytes(child);
    finding->evidence =
        MT_SAY("That is %s for each, for its pools and any TLS state. %s open now. What closed "
               "ones had is used again for the next.",
               MT_SIZE(connection_bytes(child) / child->open_connections_max),
               MT_SOME(child->open_connections, "is", "are"));
    finding->advice = "Nothing, if the machine can afford it. Otherwise, lower KeepAliveTimeout so "
                      "that idle connections close sooner.";
}

static int64_t background_bytes(const mt_child *child)
{
    int64_t bytes = other_background_bytes(child);
    return bytes >= gained_bytes(child) / 4 && !connection_bytes(child) ? bytes : 0;
}

static void find_background(const mt_inquiry *inquiry)
{
    const mt_child *child = mt_highest_child(inquiry, background_bytes, NOTABLE_BACKGROUND_BYTES);
    if (!child) {
        return;
    }
    mt_finding *finding =
        mt_add_finding(inquiry, "background",
                       MT_SAY("Child %" APR_INT64_T_FMT " holds %s that no request allocated.",
                              child->pid, MT_SIZE(background_bytes(child))));
    finding->bytes = background_bytes(child);
    finding->evidence = MT_SAY("It is code that was loaded once, or was allocated between requests "
                               "or by a background thread, such as a module's timer.%s",
                               mt_child_outlook(inquiry, child));
    finding->advice = "See whether this child's size levels off. If not, look at the modules and "
                      "applications that start threads. MaxConnectionsPerChild bounds the loss.";
}

/* The unowned bytes, if they are over half of the child's growth and connections do not explain
 * them. */
static int64_t idle_bytes(const mt_child *child)
{
    int64_t bytes = unowned_bytes(child);
    return bytes > gained_bytes(child) / 2 && !connection_bytes(child) ? bytes : 0;
}

bool mt_has_many_threads(const mt_inquiry *inquiry, const mt_child *child)
{
    return child->threads - FEW_THREADS > mt_max(inquiry->snapshot->sizing.threads_per_child, 0);
}

static void add_threads_finding(const mt_inquiry *inquiry, const mt_child *child)
{
    mt_finding *finding =
        mt_add_finding(inquiry, "threads",
                       MT_SAY("Child %" APR_INT64_T_FMT " has %s, whose stacks take up to %s.",
                              child->pid, MT_SOME(child->threads, "thread", "threads"),
                              MT_SIZE(positive(child->unseen_bytes))));
    finding->bytes = positive(child->unseen_bytes);
    finding->evidence = "A module or an application has started most of them. The route that "
                        "starts a thread is charged only for the least that its stack can take.";
    finding->advice = MT_THREADS_ADVICE;
}

static void find_fragmentation(const mt_inquiry *inquiry)
{
    int threads = (int)mt_max(inquiry->snapshot->sizing.threads_per_child, 0);
    const mt_child *child =
        mt_highest_child(inquiry, idle_bytes, NOTABLE_IDLE_BYTES + threads * IDLE_BYTES_PER_THREAD);
    if (!child || inquiry->snapshot->server.probes.heap != MT_PROBE_ON) {
        return;
    }
    if (mt_has_many_threads(inquiry, child)) {
        add_threads_finding(inquiry, child);
        return;
    }
    MT_EACH (const mt_inspection, inspection, inquiry->snapshot->inspections) {
        if (inspection->pid == child->pid && mt_has_much_free_space(inspection)) {
            return; /* it has been measured, and has a finding */
        }
    }
    mt_finding *finding = mt_add_finding(
        inquiry, "fragmentation",
        MT_SAY("Child %" APR_INT64_T_FMT " has grown by %s while its live memory has not "
               "kept pace, which points to fragmentation or allocator caching.",
               child->pid, MT_SIZE(gained_bytes(child))));
    finding->bytes = idle_bytes(child);
    finding->evidence =
        MT_SAY("Routes keep %s of it. APR's free lists and connections hold %s, and %s is in "
               "malloc's free space or out of the probes' sight.%s",
               MT_SIZE(child->kept_bytes), MT_SIZE(child->pool_cache_bytes),
               MT_SIZE(mt_max(child->unseen_bytes, 0)), mt_child_outlook(inquiry, child));
    finding->advice = "Lower MaxMemFree, which caps each of APR's free lists (0 means no cap). For "
                      "malloc, start httpd with MALLOC_ARENA_MAX=2. Both fill up after high peaks, "
                      "so lowering those helps most.";
}

void mt_find_other_causes(const mt_inquiry *inquiry)
{
    find_held_children(inquiry);
    find_perl_clones(inquiry);
    find_php_cache(inquiry);
    find_connections(inquiry);
    find_background(inquiry);
    find_fragmentation(inquiry);
}
