/* A tenant's two workers send anything, while another tenant's request is under way. The input is
 * a series of steps: what to do, a size in two bytes, and a message of that size. */
#include "harness.h"

#include "../../unit/backend_rig.h"

enum { STEP_HEAD = 3, MOST_STEPS = 24 };
enum { SEND_RAW, SEND_WITH_TICKET, PARK, WAIT, LEAVE, GREET, ACTIONS };

typedef struct {
    mt_collector *rig;
    mt_agent agents[2];
    mt_ticket_place *ticket;
    int64_t parked;
} scene;

/* Left to itself, the fuzzer would seldom get past the head, the ticket and the size. */
static size_t make_plausible(mt_wire_message *message, size_t size, mt_ticket_id ticket)
{
    message->head.magic = MT_WIRE_MAGIC;
    message->head.version = MT_WIRE_VERSION;
    switch (message->head.type %= MT_WIRE_GOODBYE + 1) {
    case MT_WIRE_HELLO:
        message->hello.way %= MT_WAYS + 1;
        return offsetof(mt_wire_message, hello) + sizeof message->hello;
    case MT_WIRE_RUNNING:
        message->running.ticket = ticket;
        return offsetof(mt_wire_message, running) + sizeof message->running;
    case MT_WIRE_RECORD:
        message->record.ticket = ticket;
        message->record.row.row %= MT_WIRE_ROWS + 1;
        for (int i = 0; i < MT_WIRE_SHARES; i++) {
            message->record.shares[i].place %= MT_ROUTE_SHARES + 1;
        }
        return mt_wire_record_size(message->record.share_count %= MT_WIRE_SHARES + 1);
    default:
        return size;
    }
}

static void step(scene *now, unsigned char code, const char *bytes, size_t size)
{
    mt_agent *agent = &now->agents[code / ACTIONS % 2];
    mt_wire_message message = rig_message(0);
    memcpy(&message, bytes, size < sizeof message ? size : sizeof message);
    switch (code % ACTIONS) {
    case PARK:
        rig_park(now->rig, now->ticket);
        now->ticket = rig_issue(now->rig, "tenant", "/own", (uint64_t)++now->parked + 99);
        break;
    case WAIT:
        rig_wait(now->rig, code);
        break;
    case LEAVE:
    case GREET:
        mt_agent_leave(now->rig, agent);
        *agent = code % ACTIONS == GREET ? rig_greet(now->rig, "tenant", code) : (mt_agent){0};
        break;
    default:
        size = code % ACTIONS == SEND_RAW ? size : make_plausible(&message, size, now->ticket->id);
        mt_agent_receive(now->rig, agent, &message, size);
    }
}

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    mt_collector *rig = rig_open(pool);
    /* The fuzzer learns the values that are compared, and would learn this proof too. */
    mt_ticket_place *victim = rig_issue(rig, "victim", "/cart", mt_hash(1, text, length));
    scene now = {rig, {rig_greet(rig, "tenant", 1)}, rig_issue(rig, "tenant", "/own", 99), 0};
    for (int steps = 0; length >= STEP_HEAD && steps < MOST_STEPS; steps++) {
        const unsigned char *head = (const unsigned char *)text;
        size_t size = (size_t)mt_min(head[1] | head[2] << 8, (int64_t)length - STEP_HEAD);
        step(&now, *head, text + STEP_HEAD, size);
        text += STEP_HEAD + size;
        length -= STEP_HEAD + size;
    }
    rig_park(rig, victim);
    mt_count_all(rig);

    mt_snapshot snapshot = rig_snapshot(rig);
    assert(snapshot.server.requests == now.parked + 1);
    MT_EACH (const mt_route, route, snapshot.routes) {
        assert(is_printable(route->route));
        assert(strcmp(route->vhost, "victim") != 0 ||
               (route->max[MT_PEAK_BYTES] == MT_KIB && !route->kept_bytes && !route->backend));
    }
    MT_EACH (const mt_backend, backend, snapshot.backends) {
        assert(is_printable(backend->name));
    }
}
