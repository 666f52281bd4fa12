#include "collector/backends/connections.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "collector/backends/counting.h"
#include "collector/backends/deaths.h"
#include "collector/backends/intake.h"

enum {
    /* Messages are read in batches, since a wakeup costs more than a message. After a round that
     * found some, it pauses until the busiest connection should have this many: a third of what a
     * socket can queue. */
    GATHERED_MESSAGES = 48,
    MESSAGE_BYTES = 2048, /* a larger one, such as a deep stack, counts as several */
    SHORTEST_REST_MILLIS = 5,
    FIRST_REST_MILLIS = 20,
    LONGEST_REST_MILLIS = 150,
    /* These bound the CPU time that agents can cause. Other messages wait, or their sender drops
     * them. */
    MESSAGES_PER_CONNECTION = 256,
    MESSAGES_PER_ROUND = 4096,
    ACCEPTS_PER_ROUND = 256,
    /* No one user can take all connections. */
    CONNECTIONS = MT_WORKERS,
    CONNECTIONS_PER_USER = CONNECTIONS * 3 / 4,
    HELLO_SECONDS = 30
};

typedef struct {
    bool is_open;
    int descriptor;
    apr_time_t since;
    mt_agent agent;
} connection;

static struct {
    int inputs, timer; /* an epoll set of all sockets; the timerfd that ends a pause */
    int rest_millis;   /* 0 unless it is pausing */
    int used;          /* high-water mark of the indexes in use */
    connection places[CONNECTIONS];
} agents = {.inputs = -1};

static bool watch(int descriptor, connection *own)
{
    return !epoll_ctl(agents.inputs, EPOLL_CTL_ADD, descriptor,
                      &(struct epoll_event){EPOLLIN, {.ptr = own}});
}

static void start(const mt_collector *collector)
{
    struct rlimit files;
    if (mt_agents_listener < 0) {
        return;
    }
    if (!getrlimit(RLIMIT_NOFILE, &files)) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    }
    agents.timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    agents.inputs = agents.timer < 0 ? -1 : epoll_create1(EPOLL_CLOEXEC);
    if (agents.inputs < 0 || !watch(mt_agents_listener, NULL)) {
        collector->say(MT_SAY_WARNING, errno, "cannot listen to agents");
    }
}

/* NULL if there is no room for that user. */
static connection *free_place(uid_t user)
{
    connection *found = NULL;
    int own = 0;
    for (connection *place = agents.places; place < agents.places + agents.used; place++) {
        own += place->is_open && place->agent.user == user;
        found = found || place->is_open ? found : place;
    }
    if (own >= CONNECTIONS_PER_USER) {
        return NULL;
    }
    return found || agents.used == CONNECTIONS ? found : &agents.places[agents.used++];
}

static void hang_up(const mt_collector *collector, connection *own)
{
    own->is_open = false;
    mt_agent_leave(collector, &own->agent); /* first, since `memtrack run` waits for the close */
    epoll_ctl(agents.inputs, EPOLL_CTL_DEL, own->descriptor, NULL);
    close(own->descriptor);
}

/* Returns how many it took, or MESSAGES_PER_CONNECTION if it has left some. */
static int take_messages(const mt_collector *collector, connection *own)
{
    for (int count = 0; count < MESSAGES_PER_CONNECTION; count++) {
        static mt_wire_message message;
        if (mt_agent_must_wait(collector, &own->agent)) {
            break;
        }
        ssize_t size = recv(own->descriptor, &message, sizeof message, MSG_DONTWAIT | MSG_TRUNC);
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
            own->agent.waiting_since = 0;
            return count;
        }
        if (size <= 0 || !mt_agent_receive(collector, &own->agent, &message, (size_t)size)) {
            hang_up(collector, own);
            return count + 1;
        }
        count += (int)(size / MESSAGE_BYTES);
    }
    return MESSAGES_PER_CONNECTION;
}

/* Returns true if every pending connection was accepted and read to its end. */
static bool accept_all(const mt_collector *collector)
{
    bool has_read_all = true;
    for (int count = 0; count < ACCEPTS_PER_ROUND; count++) {
        int descriptor = accept4(mt_agents_listener, NULL, NULL, SOCK_CLOEXEC);
        if (descriptor < 0) {
            return has_read_all;
        }
        struct ucred peer;
        connection *own =
            getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer})
                ? NULL
                : free_place(peer.uid);
        if (own && watch(descriptor, own)) {
            *own =
                (connection){true, descriptor, collector->now, {.pid = peer.pid, .user = peer.uid}};
            has_read_all &= take_messages(collector, own) < MESSAGES_PER_CONNECTION;
        }
        else {
            MT_ADD(collector->segment->backends->refused, 1);
            close(descriptor);
        }
    }
    return false;
}

static void rest(int millis)
{
    struct itimerspec once = {.it_value.tv_nsec = millis * 1000000L};
    agents.rest_millis = timerfd_settime(agents.timer, 0, &once, NULL) ? 0 : millis;
}

/* Scales the last pause by GATHERED_MESSAGES / `most`, at most doubling it. It is also kept so
 * short that `all` unread messages tie up at most a third of the tickets. */
static int next_rest(int most, int all)
{
    int64_t busiest = mt_max(most, all * GATHERED_MESSAGES / (MT_TICKETS / 3));
    int64_t last = agents.rest_millis ? agents.rest_millis : FIRST_REST_MILLIS / 2;
    int64_t millis = last * GATHERED_MESSAGES / mt_max(busiest, GATHERED_MESSAGES / 2);
    return (int)mt_min(mt_max(millis, SHORTEST_REST_MILLIS), LONGEST_REST_MILLIS);
}

static void drain(const mt_collector *collector)
{
    static struct epoll_event events[CONNECTIONS + 1];
    static int first; /* rotates, so that a round that is cut short starves nobody */
    int count = agents.inputs < 0 ? 0 : epoll_wait(agents.inputs, events, MT_COUNT_OF(events), 0);
    int taken = 0, most = 0, served = 0;
    bool has_newcomers = false;
    for (; served < count && taken < MESSAGES_PER_ROUND; served++) {
        connection *own = events[(first + served) % count].data.ptr;
        int messages = own ? take_messages(collector, own) : 0;
        has_newcomers |= !own;
        taken += messages;
        most = messages > most ? messages : most;
    }
    first = (first + served) % (CONNECTIONS + 1);
    bool has_read_all = served >= count && most < MESSAGES_PER_CONNECTION;
    if ((!has_newcomers || accept_all(collector)) && has_read_all) {
        mt_deaths_settle(collector);
    }
    if (count > 0 || agents.rest_millis) {
        rest(count <= 0 ? 0 : next_rest(most, taken));
    }
    mt_count_finished(collector, has_read_all);
}

static int descriptor(void)
{
    return agents.rest_millis ? agents.timer : agents.inputs;
}

static void drain_unless_resting(const mt_collector *collector)
{
    if (!agents.rest_millis) {
        drain(collector);
    }
}

static void tick(const mt_collector *collector)
{
    for (connection *own = agents.places; own < agents.places + agents.used; own++) {
        if (own->is_open && !own->agent.worker &&
            llabs(collector->now - own->since) > apr_time_from_sec(HELLO_SECONDS)) {
            hang_up(collector, own);
        }
    }
    mt_free_orphaned_tickets(collector);
    mt_unlist_dropped(collector);
}

/* After shutdown(), a sender gets an error and reconnects to the next collector, so this last read
 * loses nothing. Closing these connections must not count as deaths. */
static void finish(const mt_collector *collector, bool is_last)
{
    for (connection *own = agents.places; own < agents.places + agents.used; own++) {
        if (own->is_open) {
            shutdown(own->descriptor, SHUT_RD);
            own->agent.is_dismissed = true;
            take_messages(collector, own);
        }
    }
    mt_count_finished(collector, false);
    if (is_last) {
        mt_count_all(collector);
    }
}

const mt_duty mt_agents_duty = {.start = start,
                                .descriptor = descriptor,
                                .read = drain,
                                .tick_interval = 10 * APR_USEC_PER_SEC,
                                .tick = tick,
                                .flush = drain_unless_resting,
                                .finish = finish};
