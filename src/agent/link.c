#include "agent/link.h"

#include <errno.h>
#include <linux/sockios.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"

enum {
    /* Between attempts to connect while nobody listens, and between checks. */
    PAUSE_MICROS = MT_MICROS_PER_SECOND,
    /* Of unread messages. The kernel lowers it to net.core.wmem_max. */
    QUEUE_BYTES = 1 << 20
};

static struct {
    pthread_mutex_t lock;
    struct sockaddr_un address;
    int socket; /* or -1 */
    dev_t device;
    ino_t inode;
    bool is_introduced;
    int64_t last_failure, last_check;
    mt_word connections;
    mt_process_size size;
    mt_wire_marks marks;
    mt_wire_hello hello; /* its worker is 0 until that is known */
} self = {.socket = -1};

/* An application may close every descriptor, and then open a file of its own under our number. */
MT_WARM static bool is_ours(void)
{
    struct stat status;
    return self.socket >= 0 && !fstat(self.socket, &status) && status.st_ino == self.inode &&
           status.st_dev == self.device;
}

static void hang_up(void)
{
    if (is_ours()) {
        close(self.socket);
    }
    self.socket = -1;
}

/* Also when the clock has been set back. */
static bool has_paused(int64_t since, int64_t now)
{
    return (uint64_t)(now - since) >= PAUSE_MICROS;
}

static bool connect_anew(void)
{
    int64_t now = mt_now();
    if (!has_paused(self.last_failure, now)) {
        return false;
    }
    struct stat status;
    int opened = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened < 0 || fstat(opened, &status) ||
        connect(opened, (struct sockaddr *)&self.address, sizeof self.address)) {
        if (opened >= 0) {
            close(opened);
        }
        self.last_failure = now;
        return false;
    }
    setsockopt(opened, SOL_SOCKET, SO_SNDBUF, &(int){QUEUE_BYTES}, sizeof(int));
    self.socket = opened;
    self.device = status.st_dev;
    self.inode = status.st_ino;
    self.is_introduced = false;
    MT_ADD(self.connections, 1);
    return true;
}

/* If the queue is full, the message is dropped. Any other failure closes the connection. */
MT_WARM static bool transmit(mt_wire_type type, const void *body, size_t size)
{
    mt_wire_head head = {MT_WIRE_MAGIC, MT_WIRE_VERSION, (uint16_t)type, self.size, self.marks};
    struct iovec parts[] = {{&head, sizeof head}, {(void *)body, size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = MT_COUNT_OF(parts)};
    if (sendmsg(self.socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) {
        return true;
    }
    if (errno != EAGAIN && errno != ENOBUFS && errno != ENOMEM) {
        hang_up();
    }
    return false;
}

/* Connects and says hello where that is due. Returns whether other messages may follow. */
MT_WARM static bool get_ready(void)
{
    if (self.socket >= 0 && !is_ours()) {
        self.socket = -1;
        mt_process_open(); /* the application has closed that descriptor too */
    }
    if (!self.hello.worker || (self.socket < 0 && !connect_anew())) {
        return false;
    }
    if (!self.is_introduced) {
        self.is_introduced = transmit(MT_WIRE_HELLO, &self.hello, sizeof self.hello);
    }
    return self.is_introduced;
}

/* The connection must end with the worker, and not with the last of its children. */
static void after_fork(void)
{
    hang_up();
}

void mt_link_start(const char *socket_path)
{
    static bool has_fork_handler;
    if (!has_fork_handler) {
        has_fork_handler = !pthread_atfork(NULL, NULL, after_fork);
    }
    memset(&self, 0, sizeof self);
    pthread_mutex_init(&self.lock, NULL);
    self.socket = -1;
    self.address.sun_family = AF_UNIX;
    if (strlen(socket_path) < sizeof self.address.sun_path) {
        memcpy(self.address.sun_path, socket_path, strlen(socket_path));
    }
    mt_process_open();
    connect_anew();
    self.last_failure = 0;
}

void mt_link_introduce(const mt_wire_hello *hello)
{
    mt_cgroup groups[MT_MOST_CGROUPS];
    bool is_limited = mt_cgroups_of(0, groups) > 0;
    pthread_mutex_lock(&self.lock);
    self.hello = *hello;
    self.hello.cgroup_id = is_limited ? groups[0].id : 0;
    self.hello.cgroup_bytes = is_limited ? groups[0].bytes : 0;
    get_ready();
    self.last_failure = 0; /* httpd may well be up by the first request */
    pthread_mutex_unlock(&self.lock);
}

MT_WARM bool mt_link_check(int64_t now)
{
    pthread_mutex_lock(&self.lock);
    if (has_paused(self.last_check, now)) {
        self.last_check = now;
        /* The collector never writes, so a readable socket means that it has closed. */
        char byte;
        if (is_ours() && (recv(self.socket, &byte, 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN)) {
            hang_up();
        }
        get_ready();
    }
    else if (self.socket < 0) {
        get_ready();
    }
    bool is_connected = self.socket >= 0;
    pthread_mutex_unlock(&self.lock);
    return is_connected;
}

int64_t mt_link_connections(void)
{
    return MT_LOAD(self.connections);
}

MT_WARM mt_process_size mt_link_read_size(void)
{
    mt_process_size size = mt_process_own_size();
    pthread_mutex_lock(&self.lock);
    self.size = size;
    pthread_mutex_unlock(&self.lock);
    return size;
}

/* Only a request that is large, or not measured, can have raised the kernel's mark by much. */
MT_WARM void mt_link_raise_marks(int64_t peak_bytes, int running)
{
    pthread_mutex_lock(&self.lock);
    if (peak_bytes >= MT_MIB || peak_bytes == MT_ABSENT) {
        self.marks.anon_bytes =
            mt_max(self.marks.anon_bytes, mt_process_most_anon_bytes(RUSAGE_SELF, self.size));
    }
    self.marks.request_bytes = mt_max(self.marks.request_bytes, peak_bytes);
    self.marks.running = mt_max(self.marks.running, running);
    pthread_mutex_unlock(&self.lock);
}

MT_WARM bool mt_link_send(mt_wire_type type, const void *body, size_t size)
{
    pthread_mutex_lock(&self.lock);
    bool was_connected = self.socket >= 0;
    bool is_sent = get_ready() && transmit(type, body, size);
    /* The collector has been restarted, and the next one is likely to be there. */
    if (was_connected && self.socket < 0) {
        is_sent = get_ready() && transmit(type, body, size);
    }
    self.hello.requests += type == MT_WIRE_RECORD;
    if (type == MT_WIRE_GOODBYE) {
        self.hello.worker = 0; /* or a late inspection would say hello again, and seem to die */
    }
    pthread_mutex_unlock(&self.lock);
    return is_sent;
}

int mt_link_queue_percent(void)
{
    int used = 0, size = 0;
    pthread_mutex_lock(&self.lock);
    if (!getsockopt(self.socket, SOL_SOCKET, SO_SNDBUF, &size, &(socklen_t){sizeof size})) {
        ioctl(self.socket, SIOCOUTQ, &used);
    }
    pthread_mutex_unlock(&self.lock);
    return size > 0 ? (int)((int64_t)used * 100 / size) : 0;
}

void mt_link_send_unlocked(mt_wire_type type)
{
    if (self.is_introduced && is_ours()) {
        transmit(type, NULL, 0);
    }
}
