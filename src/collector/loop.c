#include "collector/loop.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    /* While there is work, it polls the ring this often, so that no child has to wake it. */
    NAP_MILLIS = 280,
    /* After this long without work, it sleeps until woken or for LONGEST_SLEEP_MILLIS. */
    LINGER_MILLIS = 3000,
    LONGEST_SLEEP_MILLIS = 10000,
    /* After this many, the other duties run. */
    MESSAGES_PER_ROUND = 4096
};

/* Indexes in `inputs`. The duties' descriptors follow. */
enum { SIGNALS, DOORBELL, OWN_INPUTS };

typedef struct {
    mt_collector *collector;
    const mt_duty *const *duties;
    int duty_count;
    struct pollfd *inputs;
    apr_time_t *tick_times;
    apr_time_t work_time;
    mt_ring_reader reader;
    mt_message message;
} loop_state;

/* Returns whether more may be waiting. */
static bool deliver_messages(loop_state *loop, int most)
{
    const mt_collector *collector = loop->collector;
    mt_message *message = &loop->message;
    int count = 0;
    for (; count < most && mt_ring_take(&loop->reader, message, collector->now); count++) {
        loop->work_time = collector->now;
        for (const mt_duty *const *duty = loop->duties; *duty; duty++) {
            if ((*duty)->receive && (*duty)->message_type == message->type) {
                (*duty)->receive(collector, message->bytes, message->size);
            }
        }
    }
    return count == most;
}

/* The clock can be set back. */
static bool has_passed(apr_interval_time_t interval, apr_time_t since, apr_time_t now)
{
    return now - since >= interval || now < since;
}

static bool run_round(loop_state *loop, int most_messages)
{
    mt_collector *collector = loop->collector;
    collector->now = apr_time_now();
    bool has_more = deliver_messages(loop, most_messages);
    for (int i = 0; i < loop->duty_count; i++) {
        const mt_duty *duty = loop->duties[i];
        if (loop->inputs[OWN_INPUTS + i].revents) {
            loop->inputs[OWN_INPUTS + i].revents = 0;
            loop->work_time = collector->now;
            duty->read(collector);
        }
        if (duty->tick && has_passed(duty->tick_interval, loop->tick_times[i], collector->now)) {
            loop->tick_times[i] = collector->now;
            duty->tick(collector);
        }
    }
    for (const mt_duty *const *duty = loop->duties; *duty; duty++) {
        if ((*duty)->flush) {
            (*duty)->flush(collector);
        }
    }
    apr_pool_clear(collector->scratch);
    return has_more;
}

static void wait_for_work(loop_state *loop, bool has_more)
{
    for (int i = 0; i < loop->duty_count; i++) {
        const mt_duty *duty = loop->duties[i];
        loop->inputs[OWN_INPUTS + i] =
            (struct pollfd){duty->descriptor ? duty->descriptor() : -1, POLLIN, 0};
    }
    bool is_idle =
        has_passed(apr_time_from_msec(LINGER_MILLIS), loop->work_time, loop->collector->now);
    bool is_empty = mt_ring_rest(loop->reader.ring, is_idle);
    int millis = is_idle && is_empty ? LONGEST_SLEEP_MILLIS : NAP_MILLIS;
    poll(loop->inputs, (nfds_t)OWN_INPUTS + (nfds_t)loop->duty_count, has_more ? 0 : millis);
    if (loop->inputs[DOORBELL].revents) {
        eventfd_t rings;
        eventfd_read(loop->inputs[DOORBELL].fd, &rings);
    }
}

/* The signal that ends the loop, or 0. A SIGTERM from the parent is ignored. */
static int ending_signal(const loop_state *loop)
{
    const struct pollfd *input = &loop->inputs[SIGNALS];
    struct signalfd_siginfo info;
    if (!input->revents || read(input->fd, &info, sizeof info) != sizeof info) {
        return 0;
    }
    return info.ssi_signo == SIGTERM && (pid_t)info.ssi_pid == getppid() ? 0 : (int)info.ssi_signo;
}

static int open_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, MT_SIGNAL_HAND_OVER);
    sigaddset(&signals, MT_SIGNAL_STOP);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

apr_status_t mt_collector_loop(mt_collector *collector, const mt_duty *const *duties, int doorbell)
{
    int signals = open_signals();
    if (signals < 0) {
        return errno;
    }
    collector->now = apr_time_now();
    loop_state loop = {.collector = collector,
                       .duties = duties,
                       .work_time = collector->now,
                       .reader.ring = collector->segment->ring};
    for (; duties[loop.duty_count]; loop.duty_count++) {
        if (duties[loop.duty_count]->start) {
            duties[loop.duty_count]->start(collector);
        }
    }
    size_t count = (size_t)loop.duty_count;
    loop.tick_times = apr_pcalloc(collector->pool, count * sizeof *loop.tick_times);
    loop.inputs = apr_pcalloc(collector->pool, (OWN_INPUTS + count) * sizeof *loop.inputs);
    loop.inputs[SIGNALS] = (struct pollfd){signals, POLLIN, 0};
    loop.inputs[DOORBELL] = (struct pollfd){doorbell, POLLIN, 0};

    int ending;
    while (!(ending = ending_signal(&loop))) {
        wait_for_work(&loop, run_round(&loop, MESSAGES_PER_ROUND));
    }
    run_round(&loop, MT_RING_CELLS);
    for (; *duties; duties++) {
        if ((*duties)->finish) {
            (*duties)->finish(collector, ending == MT_SIGNAL_STOP);
        }
    }
    return APR_SUCCESS;
}
