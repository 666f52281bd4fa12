#include "cli/run.h"

#include <argp.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/numbers.h"
#include "cli/program.h"

#define RUBY_ENTRY "memtrack_servers.rb"

enum { OPTION_SOCKET = MT_FIRST_LONG_OPTION };
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 }; /* as a shell's */

typedef struct {
    const char *socket_path;
    char **command;
} settings;

/* Stops at the command: what follows is its own. */
static error_t parse_option(int key, char *value, struct argp_state *state)
{
    settings *self = state->input;
    switch (key) {
    case OPTION_SOCKET:
        self->socket_path = value;
        return 0;
    case ARGP_KEY_ARG:
        self->command = state->argv + state->next - 1;
        state->next = state->argc;
        return 0;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "no command to run");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options =
        (const struct argp_option[]){{"socket", OPTION_SOCKET, "PATH", 0,
                                      "What MemTrackAgents names (" MT_DEFAULT_SOCKET ")", 0},
                                     {0}},
    .parser = parse_option,
    .args_doc = "-- COMMAND [ARGUMENT...]",
    .doc = "Run gunicorn, uvicorn, uWSGI, puma or unicorn so that httpd's status page shows what "
           "its requests use.\v"
           "The command takes this one's place, with its pid, signals and exit status. The "
           "application needs no change."};

/* The three texts as one, which the caller frees. */
static char *joined(const char *first, const char *second, const char *third)
{
    char *text = NULL;
    if (asprintf(&text, "%s%s%s", first, second, third) < 0) {
        mt_fail("out of memory");
    }
    return text;
}

static bool has_agent(const char *folder)
{
    char *path = joined(folder, "/", "memtrack_agent.so");
    bool is_there = !access(path, R_OK);
    free(path);
    return is_there;
}

/* A build leaves it beside the command. NULL if it is not there or installed. */
static const char *agent_folder(void)
{
    static const char IN_BUILD[] = "/.libs/agent";
    static char beside[PATH_MAX + sizeof IN_BUILD];
    char *slash = readlink("/proc/self/exe", beside, PATH_MAX) > 0 ? strrchr(beside, '/') : NULL;
    if (slash) {
        memcpy(slash, IN_BUILD, sizeof IN_BUILD);
    }
    return slash && has_agent(beside)   ? beside
           : has_agent(MT_AGENT_FOLDER) ? MT_AGENT_FOLDER
                                        : NULL;
}

static void put_first(const char *name, const char *ours, const char *separator)
{
    const char *theirs = getenv(name);
    char *all = theirs && *theirs ? joined(ours, separator, theirs) : joined(ours, "", "");
    setenv(name, all, true);
    free(all);
}

static bool names_a_server(char **command)
{
    static const char *const servers[] = {"gunicorn", "uvicorn", "uwsgi", "fastapi",
                                          "puma",     "unicorn", "rails", "rackup"};
    for (; *command; command++) {
        for (size_t i = 0; i < MT_COUNT_OF(servers); i++) {
            if (strstr(basename(*command), servers[i])) {
                return true;
            }
        }
    }
    return false;
}

/* httpd gives a proxied server tickets only once some agent has connected, so this connects once.
 * The collector hangs up when it has noted that, and some servers listen within milliseconds, so
 * this waits for it. It is no error if httpd is not up yet, since the workers keep trying. */
static void knock(const struct sockaddr_un *address, bool is_server)
{
    enum { LONGEST_WAIT_MILLIS = 1000 };
    int knocker = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (knocker < 0) {
        return;
    }
    if (!connect(knocker, (const struct sockaddr *)address, sizeof *address)) {
        shutdown(knocker, SHUT_WR);
        poll(&(struct pollfd){knocker, POLLIN, 0}, 1, LONGEST_WAIT_MILLIS);
    }
    else if (errno == EACCES || (errno == ENOENT && is_server)) {
        mt_warn(errno == EACCES
                    ? "this user may not write to %s, so nothing is measured; admit its group with "
                      "MemTrackAgents in httpd's configuration, and reload httpd"
                    : "there is no socket at %s, so nothing is measured until httpd makes it; if "
                      "httpd's is elsewhere, give --socket",
                address->sun_path);
    }
    close(knocker);
}

/* Ruby does not start unless it finds what RUBYOPT names, and a script may replace RUBYLIB. So the
 * file has its whole path, unless Ruby would split that at a space. */
static void add_ruby_agent(const char *folder)
{
    bool has_space = strpbrk(folder, " \t\n") != NULL;
    char *option = joined("-r", has_space ? "" : folder, has_space ? RUBY_ENTRY : "/" RUBY_ENTRY);
    put_first("RUBYOPT", option, " ");
    free(option);
    if (has_space) {
        put_first("RUBYLIB", folder, ":");
    }
}

static void add_agent(const struct sockaddr_un *address, bool is_server)
{
    const char *folder = agent_folder();
    if (!folder || strchr(folder, ':')) {
        mt_warn(folder ? "nothing is measured: a search path cannot hold %s, which has a colon"
                       : "nothing is measured: the agent is missing from %s",
                folder ? folder : MT_AGENT_FOLDER);
        return;
    }
    setenv("MEMTRACK_SOCKET", address->sun_path, true);
    put_first("PYTHONPATH", folder, ":");
    add_ruby_agent(folder);
    knock(address, is_server);
}

/* Servers change their folder, so the path is made absolute. */
static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int room = sizeof address.sun_path;
    char folder[PATH_MAX] = "";
    if (*path != '/' && !getcwd(folder, sizeof folder)) {
        mt_fail("cannot find the current folder for --socket: %s", strerror(errno));
    }
    if (!*path ||
        snprintf(address.sun_path, room, "%s%s%s", folder, *folder ? "/" : "", path) >= room) {
        mt_fail("--socket takes a path of 1 to %d bytes", room - 1);
    }
    return address;
}

int mt_run(int argc, char **argv)
{
    settings self = {.socket_path = MT_DEFAULT_SOCKET};
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &self);
    const struct sockaddr_un address = address_of(self.socket_path);
    bool is_server = names_a_server(self.command);
    if (!is_server) {
        mt_warn("%s is not gunicorn, uvicorn, uWSGI, puma or unicorn, so its requests are not "
                "measured unless it starts one of them",
                self.command[0]);
    }
    add_agent(&address, is_server);
    execvp(self.command[0], self.command);
    int error = errno;
    mt_warn("cannot run %s: %s", self.command[0], strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
