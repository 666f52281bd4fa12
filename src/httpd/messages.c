#include "httpd/messages.h"

#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hints.h"
#include "httpd/server.h"

static int doorbell = -1;

int mt_doorbell(void)
{
    if (doorbell < 0) {
        doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    }
    return doorbell;
}

MT_HOT bool mt_send(mt_message_type type, const void *message, size_t size)
{
    mt_put_result result = mt_ring_put(mt_shared->ring, type, message, size);
    /* Samples for culprits and inspections are rare, and the next requests' orders depend on them.
     */
    if (MT_UNLIKELY(result == MT_PUT_WAKE_READER || type >= MT_MESSAGE_SAMPLE)) {
        int program_errno = errno;
        syscall(SYS_write, doorbell, &(eventfd_t){1}, sizeof(eventfd_t)); /* not cancellable */
        errno = program_errno;
    }
    return result != MT_PUT_DROPPED;
}

MT_WARM void mt_wake_collector(void)
{
    if (mt_ring_is_empty(mt_shared->ring)) {
        mt_send(MT_MESSAGE_WAKE, "", 0);
    }
}
