#include "agent/dismissal.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int connection = -1;

void mt_dismissal_hang_up(void)
{
    if (connection >= 0) {
        close(connection);
        connection = -1;
    }
}

static bool connect_anew(const char *socket_path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    mt_dismissal_hang_up();
    if (strlen(socket_path) >= sizeof address.sun_path) {
        return false;
    }
    memcpy(address.sun_path, socket_path, strlen(socket_path));
    connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return connection >= 0 && !connect(connection, (struct sockaddr *)&address, sizeof address);
}

static bool transmit(mt_wire_dismissal dismissal)
{
    struct {
        mt_wire_head head;
        mt_wire_dismissal body;
    } message = {{.magic = MT_WIRE_MAGIC, .version = MT_WIRE_VERSION, .type = MT_WIRE_DISMISSAL},
                 dismissal};
    return connection >= 0 && send(connection, &message, sizeof message, MSG_NOSIGNAL) >= 0;
}

/* A large pool fills the queue of one connection. The next has its own. */
void mt_dismissal_send(const char *socket_path, mt_wire_dismissal dismissal)
{
    int saved = errno;
    if (!transmit(dismissal) && !(connect_anew(socket_path) && transmit(dismissal))) {
        mt_dismissal_hang_up();
    }
    errno = saved;
}
