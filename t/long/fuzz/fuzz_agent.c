/* A tenant's two workers send anything, while another tenant's request is under way. The input is
 * a series of steps: what to do, the kind of message, a size in one byte, and that many bytes.
 *
 * Left to itself, the fuzzer would seldom get past a message's head, ticket and size. So most steps
 * send a sound message, and their bytes are changes to it: a place in two bytes, and a word. */
#include "harness.h"

#include "../../unit/backend_rig.h"
#include "collector/inspections.h"
#include "collector/samples.h"
#include "format/auto.h"
#include "format/json.h"
#include "format/pprof.h"
#include "format/prometheus.h"
#include "html/page.h"

enum { STEP_HEAD = 3, CHANGE_SIZE = 2 + sizeof(int64_t), MOST_STEPS = 40, HOLDER = 7 };
enum { SEND, SEND_AS_CHILD, SEND_RAW, PARK, WAIT, LEAVE, GREET, ACTIONS };
enum {
    RUNNING,
    RECORD,
    FIRST_SAMPLE,
    FIRST_PART = FIRST_SAMPLE + MT_SAMPLE_KINDS,
    HELLO = FIRST_PART + MT_PART_KINDS,
    DISMISSAL,
    GOODBYE,
    KINDS
};

#define SIZE_WITH(body) (offsetof(mt_wire_message, body) + sizeof(((mt_wire_message *)0)->body))

static const mt_row_id OWN_ROW = {1, 1};

typedef struct {
    mt_collector *rig;
    mt_agent agents[2];
    mt_ticket_place *ticket;
    int64_t parked;
} scene;

static void fill_stack(mt_stack *stack)
{
    static const char FILE_NAME[] = "/srv/shop/views.py", FUNCTION[] = "track";
    mt_stack_empty(stack);
    int file = mt_stack_add_text(stack, FILE_NAME, strlen(FILE_NAME));
    mt_stack_add_frame(stack, true, file, mt_stack_add_text(stack, FUNCTION, strlen(FUNCTION)), 3);
}

static void fill_record(mt_wire_record *record, mt_ticket_id ticket)
{
    *record = (mt_wire_record){.ticket = ticket,
                               .status = 200,
                               .autoload = {MT_MIB, {{"cache", MT_KIB}}},
                               .row = OWN_ROW,
                               .kept_status = {.kept_bytes = MT_MIB, .is_inspectable = true},
                               .balance_count = 1,
                               .balances = {{1, {OWN_ROW, {MT_MIB}}}}};
    record->values[MT_PEAK_BYTES] = (int64_t)2 * RIG_GREEDY_BYTES;
}

static void fill_sample(mt_sample *sample, int kind, uint64_t route)
{
    *sample = (mt_sample){.route = route,
                          .kind = kind,
                          .weight = MT_MIB,
                          .batch = {.id = 1, .total_bytes = MT_MIB, .blocks = 30},
                          .reasons = UINT16_MAX,
                          .interval = MT_KIB,
                          .count = 1,
                          .retained = {.site = 1, .bytes = MT_KIB},
                          .class_name = "Cart",
                          .string = "1f 20:start"};
    fill_stack(&sample->stack);
}

static void fill_part(mt_inspection_part *part, int kind, uint64_t route)
{
    part->kind = kind;
    if (kind == MT_HOLDER_PART) {
        part->holder = (mt_holder_note){.id = HOLDER,
                                        .name = "Shop.@seen",
                                        .class_name = "Array",
                                        .path = "Shop\0@seen",
                                        .trend = MT_HOLDER_GROWING,
                                        .bytes = MT_MIB,
                                        .bytes_per_request = MT_KIB,
                                        .shares = {{route, MT_MIB, MT_KIB}}};
    }
    else if (kind == MT_LINE_PART) {
        part->line.holder = HOLDER;
        fill_stack(&part->line.stack);
    }
    else if (kind == MT_ROUTES_PART) {
        part->routes[0] = (mt_route_note){route, MT_ROUTE_GROWING, MT_KIB, .suspect_bytes = MT_MIB};
    }
    else if (kind == MT_HEAP_PART) {
        part->heap = (mt_heap_note){.anon_bytes = MT_MIB, .classes = {{"Array", 1, MT_MIB}}};
    }
    else {
        part->turn = (mt_turn_note){MT_WHOEVER_SERVES + 1, MT_MIB};
    }
}

/* Returns its size. */
static size_t make_sound(mt_wire_message *message, int kind, mt_ticket_id ticket, uint64_t route)
{
    if (kind == RUNNING) {
        *message = rig_message(MT_WIRE_RUNNING);
        message->running = (mt_wire_running){ticket, .bytes = MT_MIB};
        return SIZE_WITH(running);
    }
    if (kind == RECORD) {
        *message = rig_message(MT_WIRE_RECORD);
        fill_record(&message->record, ticket);
        return mt_wire_record_size(message->record.balance_count);
    }
    if (kind < FIRST_PART) {
        *message = rig_message(MT_WIRE_SAMPLE);
        fill_sample(&message->sample, kind - FIRST_SAMPLE, route);
        return offsetof(mt_wire_message, sample) + mt_sample_size(&message->sample);
    }
    if (kind < HELLO) {
        *message = rig_message(MT_WIRE_INSPECTION);
        fill_part(&message->inspection, kind - FIRST_PART, route);
        return offsetof(mt_wire_message, inspection) +
               mt_inspection_part_size(&message->inspection);
    }
    if (kind == HELLO) {
        *message = rig_message(MT_WIRE_HELLO);
        message->hello = (mt_wire_hello){.worker = 2, .kind = "puma", .shortfall = "No heap."};
        return SIZE_WITH(hello);
    }
    *message = rig_message(kind == DISMISSAL ? MT_WIRE_DISMISSAL : MT_WIRE_GOODBYE);
    return SIZE_WITH(dismissal);
}

static void send_changed(scene *now, mt_agent *agent, int kind, const char *changes, size_t length)
{
    mt_wire_message message;
    uint64_t route =
        mt_row_number(agent || !now->agents->worker ? OWN_ROW : now->agents->worker->latest_row);
    size_t size = make_sound(&message, kind, now->ticket->id, route);
    for (; length >= CHANGE_SIZE; length -= CHANGE_SIZE, changes += CHANGE_SIZE) {
        uint16_t place;
        memcpy(&place, changes, sizeof place);
        size_t offset = place * sizeof(uint32_t) % (size - sizeof(uint32_t)) & ~(size_t)3;
        memcpy((char *)&message + offset, changes + sizeof place, sizeof(int64_t));
    }
    if (agent) {
        mt_agent_receive(now->rig, agent, &message, size);
    }
    else {
        /* A child's messages lack the head, and come through the ring. */
        (kind < FIRST_PART ? &mt_samples_duty : &mt_inspections_duty)
            ->receive(now->rig, &message.sample, size - offsetof(mt_wire_message, sample));
    }
}

static void step(scene *now, unsigned char code, int kind, const char *bytes, size_t size)
{
    mt_agent *agent = &now->agents[code / ACTIONS % 2];
    mt_wire_message raw = rig_message(0);
    switch (code % ACTIONS) {
    case PARK:
        rig_park(now->rig, now->ticket);
        now->ticket = rig_issue(now->rig, "tenant", "/own", (uint64_t)++now->parked + 99);
        break;
    case WAIT:
        rig_wait(now->rig, code);
        mt_samples_duty.tick(now->rig);
        mt_inspections_duty.tick(now->rig);
        break;
    case LEAVE:
    case GREET:
        mt_agent_leave(now->rig, agent);
        *agent = code % ACTIONS == GREET ? rig_greet(now->rig, "tenant", code) : (mt_agent){0};
        break;
    case SEND_RAW:
        mt_agent_receive(now->rig, agent, memcpy(&raw, bytes, size), size);
        break;
    default:
        send_changed(now, code % ACTIONS == SEND ? agent : NULL, kind % KINDS, bytes, size);
    }
}

/* Fails if the messages above are no longer sound, and so would test nothing. */
static void send_each_unchanged(scene *now)
{
    for (int kind = 0; kind < HELLO; kind++) {
        step(now, SEND, kind, "", 0);
    }
    step(now, PARK, 0, "", 0);
    assert(!now->rig->segment->backends->refused && now->rig->segment->inspections->versions[0]);
}

static void show(const mt_collector *rig, const mt_snapshot *snapshot)
{
    mt_output out = discarding_output(rig->pool);
    mt_page page = {.snapshot = snapshot, .url = "/"};
    page.profile =
        mt_profile_table_read(rig->pool, rig->segment->profile, MT_ALLOCATION_PROFILE, 0);
    page.cpu_profile = mt_profile_table_read(rig->pool, rig->segment->profile, MT_CPU_PROFILE, 0);
    mt_json_write(&out, snapshot);
    mt_auto_write(&out, snapshot);
    mt_prometheus_write(&out, snapshot, 0);
    mt_pprof_write(&out, page.profile);
    mt_html_page(&out, &page);
    MT_EACH (const mt_route, route, snapshot->routes) {
        page.route = route;
        page.address.route_id = route->id;
        mt_html_page(&out, &page);
    }
}

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    mt_collector *rig = rig_open(pool);
    /* The fuzzer learns the values that are compared, and would learn this proof too. */
    mt_ticket_place *victim = rig_issue(rig, "victim", "/cart", mt_hash(1, text, length));
    scene now = {rig, {rig_greet(rig, "tenant", 1)}, rig_issue(rig, "tenant", "/own", 99), 0};
    send_each_unchanged(&now);
    for (int steps = 0; length >= STEP_HEAD && steps < MOST_STEPS; steps++) {
        const unsigned char *head = (const unsigned char *)text;
        size_t size = (size_t)mt_min(head[2], (int64_t)length - STEP_HEAD);
        step(&now, head[0], head[1], text + STEP_HEAD, size);
        text += STEP_HEAD + size;
        length -= STEP_HEAD + size;
    }
    rig_park(rig, victim);
    mt_count_all(rig);

    mt_snapshot snapshot = rig_snapshot(rig);
    mt_server *server = &snapshot.server;
    server->host = server->version = server->httpd = server->mpm = "any";
    assert(server->requests == now.parked + 1);
    MT_EACH (const mt_route, route, snapshot.routes) {
        assert(is_printable(route->route));
        assert(strcmp(route->vhost, "victim") != 0 ||
               (route->max[MT_PEAK_BYTES] == MT_KIB && !route->kept_bytes && !route->backend));
    }
    MT_EACH (const mt_backend, backend, snapshot.backends) {
        assert(is_printable(backend->name));
    }
    MT_EACH (const mt_inspection, inspection, snapshot.inspections) {
        MT_EACH (const mt_holder, holder, inspection->holders) {
            assert(is_printable(holder->name));
        }
    }
    show(rig, &snapshot);
}
