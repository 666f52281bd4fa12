#include "collector/backends/listeners.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <apr_strings.h>

#include "collector/backends/processes.h"

enum {
    LISTEN_STATE = 0x0a,
    /* A server opens its socket early, so it is among the first of its descriptors. */
    MOST_DESCRIPTORS = 1024,
    /* A search scans the descriptors of all of a user's processes. So a failed one is retried only
     * after this long, and the parent makes only a few at a time. */
    RETRY_SECONDS = 300,
    SEARCHES_PER_CALL = 4
};

/* IPv4 addresses are in their IPv6 form. */
typedef struct {
    struct in6_addr host;
    unsigned port;
} endpoint;

typedef struct {
    endpoint at;
    uid_t user;
    uint64_t inode;
} listening_socket;

/* The parent's own record of each destination's last search. */
static struct {
    uint64_t inode;
    int64_t time;
    mt_process found; /* zeroed if none was */
} searches[MT_DESTINATIONS];

static struct in6_addr from_ipv4(uint32_t address)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), address}};
}

/* A line is "0: HOST:PORT HOST:PORT STATE SENT:RECEIVED TIMER:DUE RETRIES UID TIMEOUT INODE ...",
 * with hosts as 32-bit words in hexadecimal. False unless its socket listens. */
static bool parse_socket(char *line, listening_socket *socket)
{
    enum { HOST = 1, PORT = 2, STATE = 5, USER = 11, INODE = 13, WORDS = 14, DIGITS = 8 };
    char *words[WORDS], *rest;
    for (int i = 0; i < WORDS; i++) {
        if (!(words[i] = apr_strtok(i ? NULL : line, " :", &rest))) {
            return false;
        }
    }
    size_t count = strlen(words[HOST]) / DIGITS;
    *socket = (listening_socket){.at.port = (unsigned)strtoul(words[PORT], NULL, 16),
                                 .user = (uid_t)strtoul(words[USER], NULL, 10),
                                 .inode = strtoull(words[INODE], NULL, 10)};
    uint32_t *host = socket->at.host.s6_addr32;
    for (size_t i = 0; i < count && i < MT_COUNT_OF(socket->at.host.s6_addr32); i++) {
        char digits[DIGITS + 1];
        apr_cpystrn(digits, words[HOST] + i * DIGITS, sizeof digits);
        host[i] = (uint32_t)strtoul(digits, NULL, 16);
    }
    if (count == 1 && *host) {
        socket->at.host = from_ipv4(*host);
    }
    return strtoul(words[STATE], NULL, 16) == LISTEN_STATE;
}

/* Reads the listening sockets. The kernel lists them first, so it stops at the first connection. */
static mt_list *read_sockets(apr_pool_t *pool)
{
    static const char *const paths[] = {"/proc/self/net/tcp", "/proc/self/net/tcp6"};
    mt_list *sockets = apr_array_make(pool, 1, sizeof(listening_socket));
    for (size_t i = 0; i < MT_COUNT_OF(paths); i++) {
        FILE *file = fopen(paths[i], "re");
        char line[256];
        listening_socket socket;
        if (!file) {
            continue;
        }
        bool has_heading = fgets(line, sizeof line, file) != NULL;
        while (has_heading && fgets(line, sizeof line, file) && parse_socket(line, &socket)) {
            APR_ARRAY_PUSH(sockets, listening_socket) = socket;
        }
        (void)fclose(file);
    }
    return sockets;
}

/* Takes a numeric address or "localhost", and does no DNS lookup. */
static bool parse_address(char *address, endpoint *to)
{
    char *colon = strrchr(address, ':');
    struct in_addr four;
    if (!colon) {
        return false;
    }
    *colon = '\0';
    to->port = (unsigned)strtoul(colon + 1, NULL, 10);
    if (inet_pton(AF_INET, strcasecmp(address, "localhost") ? address : "127.0.0.1", &four) == 1) {
        to->host = from_ipv4(four.s_addr);
        return true;
    }
    return inet_pton(AF_INET6, address, &to->host) == 1;
}

/* Only a loopback address is sure to lead to a socket that listens on all addresses. */
static const listening_socket *socket_at(const mt_list *sockets, const endpoint *to)
{
    bool is_loopback = IN6_IS_ADDR_LOOPBACK(&to->host) ||
                       (IN6_IS_ADDR_V4MAPPED(&to->host) && to->host.s6_addr[12] == IN_LOOPBACKNET);
    const listening_socket *on_all = NULL;
    MT_EACH (const listening_socket, socket, sockets) {
        if (socket->at.port == to->port && IN6_ARE_ADDR_EQUAL(&socket->at.host, &to->host)) {
            return socket;
        }
        if (socket->at.port == to->port && IN6_IS_ADDR_UNSPECIFIED(&socket->at.host)) {
            on_all = socket;
        }
    }
    return is_loopback ? on_all : NULL;
}

static bool has_socket(pid_t pid, uint64_t inode)
{
    char path[32], wanted[32], link[32];
    apr_snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    int length = apr_snprintf(wanted, sizeof wanted, "socket:[%" APR_UINT64_T_FMT "]", inode);
    DIR *folder = opendir(path);
    if (!folder) {
        return false;
    }
    bool is_found = false;
    const struct dirent *entry;
    for (int seen = 0; !is_found && seen < MOST_DESCRIPTORS && (entry = readdir(folder)); seen++) {
        is_found = readlinkat(dirfd(folder), entry->d_name, link, sizeof link) == length &&
                   !memcmp(link, wanted, (size_t)length);
    }
    closedir(folder);
    return is_found;
}

/* Workers inherit the socket, so the oldest process that has it is their master. The service
 * manager and Docker's relay are no part of the application, and nor is httpd itself. */
static mt_process find_owner(const listening_socket *socket, apr_pool_t *pool)
{
    mt_process oldest = {0};
    const mt_list *processes = mt_processes_read(pool);
    MT_EACH (const mt_process, process, processes) {
        bool is_older = !oldest.pid || process->birth_tick < oldest.birth_tick;
        if (is_older && strcmp(process->command, "systemd") != 0 &&
            (!socket->user || mt_process_user(process->pid, 0) == socket->user) &&
            has_socket(process->pid, socket->inode)) {
            oldest = *process;
        }
    }
    bool is_relay = oldest.pid == getpid() || !strcmp(oldest.command, "docker-proxy");
    return is_relay ? (mt_process){0} : oldest;
}

static bool is_alive(const mt_process *known)
{
    mt_process now;
    return mt_process_read(known->pid, &now) && now.birth_tick == known->birth_tick;
}

void mt_find_tcp_listeners(mt_destinations *all, apr_time_t now, apr_pool_t *pool)
{
    const mt_list *sockets = NULL;
    int searches_left = SEARCHES_PER_CALL;
    for (int i = 0; i < MT_DESTINATIONS; i++) {
        mt_destination *destination = &all->places[i];
        endpoint to;
        if (!MT_LOAD(destination->hash) || MT_LOAD(destination->backend) ||
            !parse_address(apr_pstrdup(pool, MT_SHARED_TEXT(pool, destination->address)), &to)) {
            continue;
        }
        sockets = sockets ? sockets : read_sockets(pool);
        const listening_socket *socket = socket_at(sockets, &to);
        bool is_known =
            socket && socket->inode == searches[i].inode &&
            (searches[i].found.pid ? is_alive(&searches[i].found)
                                   : llabs(apr_time_sec(now) - searches[i].time) < RETRY_SECONDS);
        if (socket && !is_known && searches_left-- > 0) {
            searches[i].inode = socket->inode;
            searches[i].time = apr_time_sec(now);
            searches[i].found = find_owner(socket, pool);
            is_known = true;
        }
        pid_t pid = is_known ? searches[i].found.pid : 0;
        MT_STORE(destination->listener_pid, pid);
        if (!pid) {
            MT_STORE(destination->unlisted, MT_UNLISTED_TCP);
        }
    }
}
