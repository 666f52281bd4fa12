/* memtrack boot: what each loaded module and library costs a fresh child, and what each gem or
 * package costs a backend's worker. */
#include <string.h>

#include <apr_strings.h>

#include "cli/terminal/listing.h"
#include "cli/input/load_costs.h"
#include "cli/input/mappings.h"
#include "cli/input/snapshots.h"
#include "cli/commands/list.h"
#include "format/json.h"
#include "model/human.h"

typedef struct {
    mt_listing listing;
    mt_source_options source;
} settings;

/* Packages under this are shown as one row. */
enum { SMALL_PACKAGE_BYTES = 128 * MT_KIB };

/* What only the status page knows is absent for a bare pid. */
typedef struct {
    int64_t pid, requests, boot_bytes;
    mt_list *mappings;
    mt_mapping total;
    const mt_list *backends;
} subject;

static error_t connect_children(int key, char *value, struct argp_state *state)
{
    settings *self = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &self->listing;
        state->child_inputs[1] = &self->source;
    }
    return ARGP_ERR_UNKNOWN;
}

static const struct argp argp = {
    .parser = connect_children,
    .args_doc = "STATUS-URL\nPID",
    .doc = "Show what each loaded module and library costs a fresh child, private and shared; and "
           "what each gem or package costs a backend's worker.\v"
           "Run it on the server's machine, after a start or a reload. A URL stands for the child "
           "that has served least, and the parent's PID for its youngest child.",
    .children =
        (const struct argp_child[]){{.argp = &mt_listing_argp}, {.argp = &mt_source_argp}, {0}}};

static subject freshest_child(apr_pool_t *pool, const mt_source_options *options, const char *url)
{
    mt_snapshot snapshot = mt_snapshot_require(pool, options, url, false);
    const mt_child *best = NULL;
    MT_EACH (const mt_child, child, snapshot.children) {
        /* Answering for the status page counts as a connection, and costs memory too. */
        bool is_fresher =
            !best || child->requests < best->requests ||
            (child->requests == best->requests && child->connections < best->connections);
        best = child->generation == snapshot.server.generation && is_fresher ? child : best;
    }
    if (!best || !mt_is_child(pool, snapshot.parent.pid, best->pid)) {
        mt_fail("%s: its children do not run here; run this on the server's machine, or in its "
                "container",
                mt_source_label(pool, url));
    }
    if (best->requests > 0) {
        mt_warn("no child is fresh, so this one has served %s; reload httpd for a fresh one",
                mt_human_some(pool, best->requests, "request", "requests"));
    }
    return (subject){.pid = best->pid,
                     .requests = best->requests,
                     .boot_bytes = mt_boot_bytes(&snapshot),
                     .backends = snapshot.backends};
}

static json_t *mapping_as_json(apr_pool_t *pool, const mt_mapping *mapping)
{
    return json_pack("{s:s, s:s, s:I, s:I, s:I}", "name", mt_printable(pool, mapping->name), "kind",
                     mapping->kind, "private_bytes", (json_int_t)mapping->private_bytes,
                     "shared_bytes", (json_int_t)mapping->shared_bytes, "pss_bytes",
                     (json_int_t)mapping->pss_bytes);
}

/* Those of the first worker that has them: each has loaded the same. */
static mt_list *costs_of(apr_pool_t *pool, const mt_backend *backend)
{
    MT_EACH (const mt_child, worker, backend->workers) {
        mt_list *costs = mt_load_costs_read(pool, worker->pid);
        if (costs) {
            return costs;
        }
    }
    return NULL;
}

static json_t *costs_as_json(apr_pool_t *pool, const mt_list *costs)
{
    json_t *list = costs ? json_array() : json_null();
    MT_EACH (const mt_load_cost, cost, costs) {
        json_array_append_new(list,
                              json_pack("{s:s, s:s, s:I}", "name", mt_printable(pool, cost->name),
                                        "kind", cost->kind, "bytes", (json_int_t)cost->bytes));
    }
    return list;
}

/* These start their workers bare, and run the application's code only for a request. */
static bool boots_without_application(const mt_backend *backend)
{
    return backend->kind &&
           (!strcmp(backend->kind, "php-fpm") || !strcmp(backend->kind, "mod_wsgi"));
}

static json_t *backends_as_json(apr_pool_t *pool, const mt_list *backends)
{
    json_t *list = json_array();
    MT_EACH (const mt_backend, backend, backends) {
        json_array_append_new(list,
                              json_pack("{s:s?, s:s?, s:o, s:b, s:o}", "name", backend->name,
                                        "kind", backend->kind, "boot_bytes",
                                        mt_json_from_number(mt_worker_boot_bytes(backend)),
                                        "before_application", boots_without_application(backend),
                                        "packages", costs_as_json(pool, costs_of(pool, backend))));
    }
    return list;
}

static void write_json(const mt_listing *listing, const subject *child)
{
    json_t *mappings = json_array();
    MT_EACH (const mt_mapping, mapping, child->mappings) {
        json_array_append_new(mappings, mapping_as_json(listing->pool, mapping));
    }
    mt_listing_member(listing, "pid", json_integer(child->pid));
    mt_listing_member(listing, "requests", mt_json_from_number(child->requests));
    mt_listing_member(listing, "boot_bytes", mt_json_from_number(child->boot_bytes));
    mt_listing_member(listing, "total", mapping_as_json(listing->pool, &child->total));
    mt_listing_member(listing, "mappings", mappings);
    mt_listing_member(listing, "packages",
                      costs_as_json(listing->pool, mt_load_costs_read(listing->pool, child->pid)));
    mt_listing_member(listing, "backends", backends_as_json(listing->pool, child->backends));
}

static void add_row(apr_pool_t *pool, mt_grid *table, const mt_mapping *mapping)
{
    mt_listing_row(table, mt_human_bytes(pool, mapping->private_bytes),
                   mt_human_bytes(pool, mapping->shared_bytes),
                   mt_human_bytes(pool, mapping->pss_bytes), mapping->kind, mapping->name, NULL);
}

static void write_costs(const mt_listing *listing, const mt_list *costs, int64_t boot_bytes)
{
    apr_pool_t *pool = listing->pool;
    mt_grid *table = mt_listing_table(listing, (const char *[]){"To load", "<Kind", "<Name", NULL});
    int64_t small = 0, small_bytes = 0, all_bytes = 0;
    MT_EACH (const mt_load_cost, cost, costs) {
        all_bytes += cost->bytes;
        if (cost->bytes >= SMALL_PACKAGE_BYTES) {
            mt_listing_row(table, mt_human_bytes(pool, cost->bytes), cost->kind,
                           mt_printable(pool, cost->name), NULL);
        }
        else {
            small++;
            small_bytes += cost->bytes;
        }
    }
    if (small) {
        mt_listing_row(table, mt_human_bytes(pool, small_bytes), "",
                       apr_psprintf(pool, "[%s smaller]", mt_human_count(pool, small)), NULL);
    }
    if (boot_bytes != MT_ABSENT) {
        mt_listing_row(table, mt_human_bytes(pool, boot_bytes - all_bytes), "",
                       "[the interpreter, the server and the rest]", NULL);
    }
    mt_listing_write(listing, table);
}

static void write_backend(const mt_listing *listing, const mt_backend *backend)
{
    apr_pool_t *pool = listing->pool;
    int64_t boot_bytes = mt_worker_boot_bytes(backend);
    const mt_list *costs = costs_of(pool, backend);
    mt_listing_heading(listing, apr_psprintf(pool, "Backend %s", backend->name));
    if (boot_bytes == MT_ABSENT) {
        mt_listing_say(listing, "Its size at the start is known only to an agent.");
        return;
    }
    if (boots_without_application(backend)) {
        const mt_child *largest = mt_list_item(backend->workers, 0);
        mt_listing_say(listing,
                       "A worker has %s of anonymous memory before it loads the application, "
                       "which %s does later. The largest now has %s, after %s.",
                       mt_human_bytes(pool, boot_bytes), backend->kind,
                       mt_human_bytes(pool, largest->anon_bytes),
                       mt_human_some(pool, largest->requests, "request", "requests"));
        return;
    }
    mt_listing_say(listing, "A worker starts with %s of anonymous memory.",
                   mt_human_bytes(pool, boot_bytes));
    if (costs) {
        write_costs(listing, costs, boot_bytes);
    }
    else {
        mt_listing_say(
            listing,
            "Packages are listed for a server under 'memtrack run', if you are its user or root.");
    }
}

static void write_document(const mt_listing *listing, const subject *child)
{
    mt_grid *table = mt_listing_table(
        listing, (const char *[]){"Private", "Shared", "PSS", "<Kind", "<Name", NULL});
    add_row(listing->pool, table, &child->total);
    MT_EACH (const mt_mapping, mapping, child->mappings) {
        if (mapping->private_bytes || mapping->shared_bytes) {
            add_row(listing->pool, table, mapping);
        }
    }
    if (child->boot_bytes != MT_ABSENT) {
        mt_listing_say(listing,
                       "Boot size, which 'memtrack check' compares: %s of anonymous memory.",
                       mt_human_bytes(listing->pool, child->boot_bytes));
    }
    mt_listing_heading(listing, "Resident memory");
    mt_listing_write(listing, table);
    mt_listing_say(listing, "Every further child costs the private bytes again. What a module "
                            "allocates is in [heap] and [anonymous].");
    const mt_list *costs = mt_load_costs_read(listing->pool, child->pid);
    if (costs) {
        mt_listing_heading(listing, "Gems and packages");
        write_costs(listing, costs, MT_ABSENT);
    }
    MT_EACH (const mt_backend, backend, child->backends) {
        write_backend(listing, backend);
    }
}

int mt_boot_command(apr_pool_t *pool, int argc, char **argv)
{
    settings self = {.listing.pool = pool};
    const char *target =
        APR_ARRAY_IDX(mt_parse_arguments(pool, &argp, argc, argv, &self, 1, 1), 0, const char *);
    subject child = {.requests = MT_ABSENT, .boot_bytes = MT_ABSENT};
    if (mt_source_is_url(target)) {
        child = freshest_child(pool, &self.source, target);
    }
    else if (mt_parse_count(target, &child.pid)) {
        child.pid = mt_youngest_child(pool, child.pid);
    }
    else {
        mt_fail("'%s' is neither a status page's URL nor a pid", target);
    }
    child.mappings = mt_mappings_read(pool, child.pid);
    child.total = (mt_mapping){.name = "[all]", .kind = "total"};
    MT_EACH (const mt_mapping, mapping, child.mappings) {
        child.total.private_bytes += mapping->private_bytes;
        child.total.shared_bytes += mapping->shared_bytes;
        child.total.pss_bytes += mapping->pss_bytes;
    }
    mt_listing_begin(&self.listing,
                     apr_psprintf(pool, "Child %" APR_INT64_T_FMT " has %s to itself and shares %s",
                                  child.pid, mt_human_bytes(pool, child.total.private_bytes),
                                  mt_human_bytes(pool, child.total.shared_bytes)));
    (self.listing.format == MT_LISTING_JSON ? write_json : write_document)(&self.listing, &child);
    mt_listing_end(&self.listing);
    return MT_EXIT_OK;
}
