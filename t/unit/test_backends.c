#include "unit.h"

#include <stdlib.h>
#include <time.h>

#include <stdio.h>

#include "backend_rig.h"
#include "collector/backends/routes.h"
#include "collector/state.h"
#include "model/php_error.h"

static const int64_t PEAK_BYTES = 50 * MT_MIB, KEPT_BYTES = 3 * MT_MIB;

/* The worker's own row 1 keeps something. */
static mt_wire_message record_for(mt_ticket_id ticket, const char *name)
{
    mt_wire_message message = rig_message(MT_WIRE_RECORD);
    mt_wire_record *record = &message.record;
    record->ticket = ticket;
    record->values[MT_PEAK_BYTES] = PEAK_BYTES;
    record->row = (mt_row_id){1, 1};
    record->balance_count = 1;
    record->balances[0].place = 1;
    record->balances[0].balance.route = record->row;
    record->balances[0].balance.bytes[MT_KEPT_HEAP] = KEPT_BYTES;
    apr_cpystrn(record->route, name, sizeof record->route);
    return message;
}

static void send_record(const mt_collector *rig, mt_agent *agent, mt_wire_message message)
{
    mt_agent_receive(rig, agent, &message, mt_wire_record_size(1));
}

static void send_running(const mt_collector *rig, mt_agent *agent, mt_ticket_id ticket)
{
    mt_wire_message message = rig_message(MT_WIRE_RUNNING);
    message.running = (mt_wire_running){ticket, rig->now, PEAK_BYTES, false};
    mt_agent_receive(rig, agent, &message,
                     offsetof(mt_wire_message, running) + sizeof message.running);
}

static mt_route route_of(const mt_collector *rig, const char *name)
{
    mt_snapshot snapshot = rig_snapshot(rig);
    MT_EACH (const mt_route, route, snapshot.routes) {
        if (!strcmp(route->route, name)) {
            return *route;
        }
    }
    return (mt_route){0};
}

static void assert_counted_once_in_full(const mt_collector *rig, const char *name)
{
    mt_route route = route_of(rig, name);
    assert_int_equal(rig_snapshot(rig).server.requests, 1);
    assert_int_equal(route.max[MT_PEAK_BYTES], PEAK_BYTES);
    assert_int_equal(route.kept_bytes, KEPT_BYTES);
    assert_int_equal(route.external_requests, 0);
    assert_string_equal(route.backend, "shop");
}

static void the_record_can_come_before_httpd_ends(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_agent agent = rig_greet(rig, "shop", 1);
    mt_ticket_place *ticket = rig_issue(rig, "a", "/orders/{id}", 11);
    send_record(rig, &agent, record_for(ticket->id, "orders#show"));
    rig_wait(rig, 100);
    assert_int_equal(rig_snapshot(rig).server.requests, 0);
    rig_park(rig, ticket);
    rig_wait(rig, 0);
    assert_counted_once_in_full(rig, "orders#show");
}

static void a_corrupt_parked_record_is_bounded_for_the_logs(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_ticket_place *ticket = rig_issue(rig, "a", "/orders/{id}", 11), copy;
    rig_park(rig, ticket);
    ticket->parked.record.time = INT64_MAX;
    ticket->parked.record.pid = -5;
    assert_true(mt_ticket_take(rig->segment->tickets, ticket, &copy));
    assert_int_equal(copy.parked.record.time, MT_LATEST_RECORD_TIME);
    assert_true(copy.parked.record.pid > 0);
}

static void the_record_can_come_long_after(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_agent agent = rig_greet(rig, "shop", 1);
    mt_ticket_place *ticket = rig_issue(rig, "a", "/cron.php", 11);
    mt_wire_message record = record_for(ticket->id, "?job=mail");
    send_running(rig, &agent, ticket->id);
    rig_park(rig, ticket);
    rig_wait(rig, 900);
    send_record(rig, &agent, record);
    send_record(rig, &agent, record);
    assert_counted_once_in_full(rig, "/cron.php?job=mail");
    assert_int_equal(rig_snapshot(rig).server.agent_messages_refused, 1);
}

static void the_record_may_never_come(void **state)
{
    mt_collector *rig = rig_open(*state);
    rig_park(rig, rig_issue(rig, "a", "/plain", 11));
    rig_wait(rig, 2);
    assert_int_equal(route_of(rig, "/plain").verdict, MT_EXTERNAL);
    assert_int_equal(route_of(rig, "/plain").requests, 1);
}

static int running_count(const mt_collector *rig)
{
    const mt_backend *backend = &APR_ARRAY_IDX(rig_snapshot(rig).backends, 0, mt_backend);
    return mt_length(APR_ARRAY_IDX(backend->workers, 0, mt_child).running);
}

static void the_next_record_of_a_sole_thread_tells_that_one_was_lost(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_agent agent = rig_greet(rig, "shop", 1);
    mt_ticket_place *lost = rig_issue(rig, "a", "/export", 11);
    send_running(rig, &agent, lost->id);
    rig_park(rig, lost);
    send_record(rig, &agent, record_for(rig_issue(rig, "a", "/cart", 13)->id, ""));
    rig_wait(rig, 0);
    assert_int_equal(route_of(rig, "/export").requests, 1);
    assert_int_equal(running_count(rig), 0);
}

static void a_request_that_went_on_to_another_backend_is_running_no_more(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_agent agent = rig_greet(rig, "shop", 1);
    mt_ticket_place *ticket = rig_issue(rig, "a", "/export", 11);
    send_running(rig, &agent, ticket->id);
    mt_unlist_dropped(rig);
    assert_int_equal(running_count(rig), 1);
    mt_ticket_free(rig->segment->tickets, ticket);
    mt_unlist_dropped(rig);
    assert_int_equal(running_count(rig), 0);
}

static void a_process_is_one_worker_however_often_it_says_hello(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_wire_message message = rig_message(MT_WIRE_HELLO);
    strcpy(message.hello.kind, "newcomer");
    for (message.hello.worker = 1; message.hello.worker < 4; message.hello.worker++) {
        mt_agent agent = {.pid = getpid()};
        assert_true(mt_agent_receive(rig, &agent, &message,
                                     offsetof(mt_wire_message, hello) + sizeof message.hello));
        mt_agent_leave(rig, &agent);
    }
    const mt_backend *backend = &APR_ARRAY_IDX(rig_snapshot(rig).backends, 0, mt_backend);
    assert_int_equal(mt_length(backend->workers), 1);
    assert_string_equal(backend->kind, "newcomer");
}

static void a_configured_name_wins(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_agent agent = rig_greet(rig, "shop", 1);
    mt_ticket_place *ticket = rig_issue(rig, "a", "checkout", 11);
    ticket->hashes.stem = 0;
    ticket->parked.is_renamed = true;
    rig_park(rig, ticket);
    send_record(rig, &agent, record_for(ticket->id, "orders#show"));
    assert_counted_once_in_full(rig, "checkout");
}

static void a_death_has_its_story_and_a_goodbye_has_none(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_agent killed = rig_greet(rig, "shop", 1), recycled = rig_greet(rig, "shop", 2);
    mt_ticket_place *ticket = rig_issue(rig, "a", "/export", 11);
    mt_wire_message goodbye = rig_message(MT_WIRE_GOODBYE);
    send_running(rig, &killed, ticket->id);
    mt_agent_receive(rig, &recycled, &goodbye, sizeof goodbye.head);
    mt_agent_leave(rig, &recycled);
    mt_agent_leave(rig, &killed);
    rig_park(rig, ticket);
    rig_wait(rig, 1);

    mt_snapshot snapshot = rig_snapshot(rig);
    assert_int_equal(mt_length(snapshot.deaths), 1);
    const mt_death *death = &APR_ARRAY_IDX(snapshot.deaths, 0, mt_death);
    assert_string_equal(death->backend, "shop");
    assert_string_equal(APR_ARRAY_IDX(death->running, 0, mt_running).url, "/export");
    assert_int_equal(mt_length(APR_ARRAY_IDX(snapshot.backends, 0, mt_backend).workers), 0);
    assert_int_equal(route_of(rig, "/export").max[MT_PEAK_BYTES], PEAK_BYTES);
}

static void a_worker_is_found_again_after_a_reload(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_agent agent = rig_greet(rig, "shop", 1);
    mt_ticket_place *ticket = rig_issue(rig, "a", "/export", 11);
    send_running(rig, &agent, ticket->id);
    rig_park(rig, ticket);
    agent.is_dismissed = true;
    mt_agent_leave(rig, &agent);
    rig_wait(rig, 5);
    agent = rig_greet(rig, "shop", 1);
    send_record(rig, &agent, record_for(ticket->id, ""));
    assert_counted_once_in_full(rig, "/export");
    assert_int_equal(mt_length(rig_snapshot(rig).deaths), 0);
}

static void a_tenant_cannot_write_to_another_s_route(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_agent tenant = rig_greet(rig, "tenant", 2);
    rig_park(rig, rig_issue(rig, "victim", "/cart", 11));
    rig_wait(rig, 2);
    mt_route victim = route_of(rig, "/cart");

    mt_ticket_place *theirs = rig_issue(rig, "victim", "/cart", 13);
    mt_ticket_place *own = rig_issue(rig, "tenant", "/own", 15);
    rig_park(rig, theirs);
    rig_park(rig, own);
    send_record(rig, &tenant, record_for((mt_ticket_id){theirs->id.request, own->id.proof}, ""));
    send_record(rig, &tenant, record_for((mt_ticket_id){MT_TICKETS + 1, 0}, ""));
    mt_wire_message record = record_for(own->id, "/cart");
    record.record.row.row = 2;
    record.record.balances[0].balance.route = (mt_row_id){(uint32_t)victim.row, victim.epoch};
    send_record(rig, &tenant, record);
    rig_wait(rig, 2);

    mt_snapshot snapshot = rig_snapshot(rig);
    const mt_route *after = mt_route_find(snapshot.routes, victim.id);
    assert_int_equal(snapshot.server.agent_messages_refused, 2);
    assert_int_equal(after->requests, 2);
    assert_int_equal(after->max[MT_PEAK_BYTES], MT_KIB);
    assert_int_equal(after->kept_bytes, 0);
}

static void an_application_s_names_are_bounded(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_agent agent = rig_greet(rig, "shop", 1);
    for (int i = 0; i < 3000; i++) {
        mt_ticket_place *ticket = rig_issue(rig, "a", "/any", (uint64_t)i + 1);
        rig_park(rig, ticket);
        send_record(rig, &agent, record_for(ticket->id, apr_psprintf(*state, "name\n%d", i)));
    }
    assert_int_equal(route_of(rig, "name%0A0").requests, 1);
    assert_int_equal(route_of(rig, "/any").requests, 3000 - 512);
}

static void nonsense_is_refused_and_counted(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_agent stranger = {0}, agent = rig_greet(rig, "shop", 1);
    mt_ticket_place *ticket = rig_issue(rig, "a", "/cart", 11);
    mt_wire_message record = record_for(ticket->id, "");
    assert_false(mt_agent_receive(rig, &stranger, &record, mt_wire_record_size(1)));
    assert_true(mt_agent_receive(rig, &agent, &record, mt_wire_record_size(1) - 1));
    assert_true(mt_agent_receive(rig, &agent, &record, sizeof record + 1));
    record.record.balances[0].place = MT_ROUTE_BALANCES;
    send_record(rig, &agent, record);
    record = record_for(ticket->id, "");
    record.head.version = 1;
    send_record(rig, &agent, record);
    assert_false(mt_ticket_is_claimed(ticket));

    mt_server server = rig_snapshot(rig).server;
    assert_int_equal(server.agent_messages_refused, 5);
    assert_non_null(
        strstr(APR_ARRAY_IDX(server.notices, 0, mt_notice).text, "Restart that backend"));
}

#define OUT_OF_MEMORY                                                                             \
    "PHP Fatal error:  Allowed memory size of 1000 bytes exhausted (tried to allocate 24 bytes) " \
    "in /a b/c.php on line 12"

static bool shows_death(const char *text, bool has_output, int status, mt_php_error *error)
{
    char message[BUFSIZ];
    mt_php_log log = {0};
    (void)snprintf(message, sizeof message, "AH01071: Got error 'PHP message: %s'", text);
    mt_php_log_read(&log, message, has_output, error);
    return mt_php_log_shows_death(&log, status);
}

static void php_s_error_gives_its_line(void **state)
{
    mt_php_error error;
    assert_true(shows_death("PHP Warning:  x; PHP message: " OUT_OF_MEMORY, false, 500, &error));
    assert_string_equal(error.file, "/a b/c.php");
    assert_int_equal(error.line, 12);
    assert_int_equal(error.held_bytes, 976);
    assert_true(shows_death(OUT_OF_MEMORY, true, 200, &error));
    assert_false(shows_death(OUT_OF_MEMORY, false, 200, &error));
    assert_false(shows_death("user x; PHP message: " OUT_OF_MEMORY, true, 200, &error));
    assert_false(shows_death("PHP Fatal error:  Uncaught x\\n" OUT_OF_MEMORY, false, 500, &error));
    assert_false(
        shows_death("PHP Fatal error:  Allowed memory size of 9 bytes", false, 500, &error));
}

/* A greedy request of the worker's row 1. */
static void serve(const mt_collector *rig, mt_agent *agent, const char *path, const char *name)
{
    static uint64_t proof;
    mt_ticket_place *ticket = rig_issue(rig, "a", path, ++proof);
    rig_park(rig, ticket);
    send_record(rig, agent, record_for(ticket->id, name));
}

static void what_a_folder_of_greedy_pages_keeps_is_not_one_page_s(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_agent agent = rig_greet(rig, "shop", 1);
    for (int i = 0; i < MT_NAMES_PER_FOLDER; i++) {
        rig_park(rig, rig_issue(rig, "a", apr_psprintf(*state, "/blog/old%d", i), 11));
        rig_wait(rig, 2);
    }
    for (int i = 0; i < 20; i++) {
        serve(rig, &agent, apr_psprintf(*state, "/blog/new%d", i), "");
        assert_int_equal(route_of(rig, "/blog/{name}").kept_bytes, KEPT_BYTES);
    }
    assert_int_equal(route_of(rig, "/blog/new0").requests, 1);
    assert_int_equal(route_of(rig, "/blog/new0").kept_bytes, 0);

    mt_row_id alias;
    assert_true(
        mt_alias_find(rig->segment->tickets, rig_issue(rig, "a", "/blog/next", 11), &alias));
    assert_int_equal(alias.row, route_of(rig, "/blog/{name}").row);
}

static void a_route_that_always_spikes_is_known_to_the_children(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_agent agent = rig_greet(rig, "shop", 1);
    serve(rig, &agent, "/export", "");
    mt_row_id alias;
    assert_true(mt_alias_find(rig->segment->tickets, rig_issue(rig, "a", "/export", 11), &alias));
    assert_int_equal(alias.row, route_of(rig, "/export").row);
}

static void a_route_is_settled_while_httpd_still_sends_the_response(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_agent agent = rig_greet(rig, "shop", 1);
    mt_wire_message message =
        record_for(rig_issue(rig, "a", "/orders/{id}", 11)->id, "orders#show");
    message.record.flags = MT_WIRE_SAMPLED;
    send_record(rig, &agent, message);
    assert_false(mt_agent_must_wait(rig, &agent));
    mt_row_id row = mt_worker_route(agent.worker, mt_row_number(message.record.row));
    assert_string_equal(rig->segment->table.rows[row.row].key.route, "orders#show");
    assert_int_equal(mt_worker_route(agent.worker, mt_row_number((mt_row_id){1, 2})).row,
                     MT_OTHER_ROW);
}

static void samples_wait_only_a_moment_for_a_name_from_the_response(void **state)
{
    for (int is_slow = 0; is_slow < 2; is_slow++) {
        mt_collector *rig = rig_open(*state);
        mt_agent agent = rig_greet(rig, "shop", 1);
        mt_ticket_place *ticket = rig_issue(rig, "a", "/graphql", 11);
        mt_wire_message message = record_for(ticket->id, "");
        ticket->may_be_renamed = ticket->parked.is_renamed = true;
        apr_cpystrn(ticket->parked.record.key.route, "search", MT_ROUTE_SIZE);
        message.record.flags = MT_WIRE_SAMPLED;
        send_record(rig, &agent, message);
        assert_true(mt_agent_must_wait(rig, &agent));
        if (is_slow) {
            rig_wait(rig, 1);
        }
        else {
            rig_park(rig, ticket);
        }
        assert_false(mt_agent_must_wait(rig, &agent));
        assert_string_equal(rig->segment->table.rows[agent.worker->latest_row.row].key.route,
                            is_slow ? "/graphql" : "search");
    }
}

static void a_contradicted_ledger_is_heard_from_an_agent_too(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_agent agent = rig_greet(rig, "shop", 1);
    serve(rig, &agent, "/cart", "");
    assert_false(MT_LOAD(rig->segment->header->is_ledger_contradicted));
    mt_ticket_place *ticket = rig_issue(rig, "a", "/cart", 1001);
    mt_wire_message message = record_for(ticket->id, "");
    message.record.kept_status.is_contradicted = true;
    rig_park(rig, ticket);
    send_record(rig, &agent, message);
    assert_true(MT_LOAD(rig->segment->header->is_ledger_contradicted));
}

static void one_ticket_at_a_time_lets_a_worker_retire(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_backends *all = rig->segment->backends;
    const mt_destination *way = all->destinations.places;
    mt_agent agent = rig_greet(rig, "shop", 1);
    serve(rig, &agent, "/cart", "");
    assert_true(mt_backend_take_permit(all, way, rig->now));
    assert_false(mt_backend_take_permit(all, way, rig->now));
    assert_false(mt_backend_take_permit(all, way, rig->now - 1));

    rig_wait(rig, 2); /* its holder has died, or is slow */
    for (int round = 0; round < 2; round++) {
        assert_true(mt_backend_take_permit(all, way, rig->now));
        serve(rig, &agent, "/without-the-limit", "");
        assert_false(mt_backend_take_permit(all, way, rig->now));
        mt_ticket_place *ticket = rig_issue(rig, "a", "/cart", 1001 + (uint64_t)round);
        ticket->permit_time = rig->now;
        mt_wire_message message = record_for(ticket->id, "");
        message.record.flags = round ? MT_WIRE_RETIRING : 0;
        send_record(rig, &agent, message);
    }
    assert_false(mt_backend_take_permit(all, way, rig->now));
    rig_wait(rig, 2);
    assert_true(mt_backend_take_permit(all, way, rig->now));
}

static void replicas_in_containers_all_speak_for_their_route(void **state)
{
    enum { ROUNDS = 3, STRETCH = 4 };
    static const char *const second_names[] = {"shop", "shop-2"};
    for (size_t i = 0; i < MT_COUNT_OF(second_names); i++) {
        mt_collector *rig = rig_open(*state);
        mt_agent agents[] = {rig_greet_release(rig, "shop", 1, 1, 100),
                             rig_greet_release(rig, second_names[i], 2, 2, 200)};
        for (int turn = 0; turn < 2 * ROUNDS; turn++) {
            mt_ticket_place *ticket = rig_issue(rig, "a", "/cart", (uint64_t)turn + 1);
            mt_wire_message message = record_for(ticket->id, "");
            message.record.kept_status.gains = (mt_gains){
                .requests = STRETCH, .age = (int64_t)STRETCH * (turn / 2 + 1), .counted = STRETCH};
            rig_park(rig, ticket);
            send_record(rig, &agents[turn % 2], message);
        }
        const mt_row *row = &rig->segment->table.rows[route_of(rig, "/cart").row];
        assert_int_equal(mt_growth_answer_of(&row->backend_growth).requests, 2 * ROUNDS * STRETCH);
    }
}

static void containers_are_apart_and_a_new_one_succeeds_an_ended_one(void **state)
{
    mt_collector *rig = rig_open(*state);
    mt_wire_message goodbye = rig_message(MT_WIRE_GOODBYE);
    rig_greet_release(rig, "app", 1, 1, 100);
    mt_agent second = rig_greet_release(rig, "app", 2, 2, 200);
    mt_agent_receive(rig, &second, &goodbye, sizeof goodbye.head);
    mt_agent third = rig_greet_release(rig, "app", 3, 3, 300);
    serve(rig, &third, "/cart", "");
    assert_int_equal(mt_length(rig_snapshot(rig).backends), 2);
    assert_string_equal(route_of(rig, "/cart").backend, "app (2)");
}

/* Each reading of the segment takes 10 ms by this, so the usual pause is ten seconds. */
clock_t clock(void)
{
    static clock_t ticks;
    return ticks += CLOCKS_PER_SEC / 100;
}

static void a_large_request_in_a_backend_is_saved_at_once(void **state)
{
    char path[] = "/tmp/memtrack-state-XXXXXX";
    mt_state_place place = {{mkdtemp(path), -1}, "state", "hours", 1, 1};
    mt_collector *rig = rig_open(*state);
    mt_agent agent = rig_greet(rig, "shop", 1);
    mt_state = &place;
    mt_state_duty.start(rig);
    send_running(rig, &agent, rig_issue(rig, "a", "/export", 11)->id);
    rig_wait(rig, 1);
    mt_state_duty.tick(rig);
    mt_state_duty.flush(rig);

    mt_list *runs;
    const char *problem;
    int folder = mt_folder_open(&place.folder);
    place.pid = place.since = 2;
    assert_int_equal(mt_state_load(&place, folder, *state, &runs, &problem), APR_SUCCESS);
    unlinkat(folder, place.name, 0);
    unlinkat(folder, place.hours_name, 0);
    close(folder);
    rmdir(path);
    assert_int_equal(mt_length(APR_ARRAY_IDX(runs, 0, mt_run).running), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MT_POOL_TEST(the_record_can_come_before_httpd_ends),
        MT_POOL_TEST(the_record_can_come_long_after),
        MT_POOL_TEST(the_record_may_never_come),
        MT_POOL_TEST(a_corrupt_parked_record_is_bounded_for_the_logs),
        MT_POOL_TEST(the_next_record_of_a_sole_thread_tells_that_one_was_lost),
        MT_POOL_TEST(a_request_that_went_on_to_another_backend_is_running_no_more),
        MT_POOL_TEST(a_process_is_one_worker_however_often_it_says_hello),
        MT_POOL_TEST(a_configured_name_wins),
        MT_POOL_TEST(a_death_has_its_story_and_a_goodbye_has_none),
        MT_POOL_TEST(a_worker_is_found_again_after_a_reload),
        MT_POOL_TEST(a_tenant_cannot_write_to_another_s_route),
        MT_POOL_TEST(an_application_s_names_are_bounded),
        MT_POOL_TEST(nonsense_is_refused_and_counted),
        MT_POOL_TEST(php_s_error_gives_its_line),
        MT_POOL_TEST(what_a_folder_of_greedy_pages_keeps_is_not_one_page_s),
        MT_POOL_TEST(a_route_that_always_spikes_is_known_to_the_children),
        MT_POOL_TEST(a_route_is_settled_while_httpd_still_sends_the_response),
        MT_POOL_TEST(samples_wait_only_a_moment_for_a_name_from_the_response),
        MT_POOL_TEST(a_contradicted_ledger_is_heard_from_an_agent_too),
        MT_POOL_TEST(one_ticket_at_a_time_lets_a_worker_retire),
        MT_POOL_TEST(containers_are_apart_and_a_new_one_succeeds_an_ended_one),
        MT_POOL_TEST(replicas_in_containers_all_speak_for_their_route),
        MT_POOL_TEST(a_large_request_in_a_backend_is_saved_at_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
