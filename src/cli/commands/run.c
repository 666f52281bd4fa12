/* memtrack run: becomes gunicorn or puma, with the agent in its environment. Whatever is wrong with
 * the agent, the command still runs. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <apr_file_info.h>
#include <apr_lib.h>
#include <apr_strings.h>

#include "cli/commands/list.h"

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
    .doc = "Run gunicorn or puma so that httpd's status page shows what its requests use.\v"
           "The command takes this one's place, with its pid, signals and exit status. The "
           "application needs no change."};

/* A build leaves it beside the command. NULL if it is not there or installed. */
static const char *agent_folder(apr_pool_t *pool)
{
    char program[PATH_MAX] = "";
    ssize_t length = readlink("/proc/self/exe", program, sizeof program - 1);
    int folder_length = length > 0 ? (int)(apr_filepath_name_get(program) - program) : 0;
    const char *folders[] = {apr_psprintf(pool, "%.*s.libs/agent", folder_length, program),
                             MT_AGENT_FOLDER};
    for (size_t i = length > 0 ? 0 : 1; i < MT_COUNT_OF(folders); i++) {
        if (!access(apr_pstrcat(pool, folders[i], "/memtrack_agent.so", NULL), R_OK)) {
            return folders[i];
        }
    }
    return NULL;
}

static void put_first(apr_pool_t *pool, const char *name, const char *ours, const char *separator)
{
    const char *theirs = getenv(name);
    setenv(name, theirs && *theirs ? apr_pstrcat(pool, ours, separator, theirs, NULL) : ours, true);
}

static bool names_a_server(char **command)
{
    static const char *const servers[] = {"gunicorn", "puma", "rails", "rackup"};
    for (; *command; command++) {
        for (size_t i = 0; i < MT_COUNT_OF(servers); i++) {
            if (strstr(apr_filepath_name_get(*command), servers[i])) {
                return true;
            }
        }
    }
    return false;
}

/* httpd gives a proxied server tickets only once it has heard that an agent is about. That httpd is
 * not up yet is nothing to speak of, since the workers go on trying. */
static void knock(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    apr_cpystrn(address.sun_path, path, sizeof address.sun_path);
    int knocker = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (knocker >= 0 && connect(knocker, (struct sockaddr *)&address, sizeof address) &&
        errno == EACCES) {
        mt_warn("this user may not write to %s, so nothing is measured; see MemTrackAgents", path);
    }
    if (knocker >= 0) {
        close(knocker);
    }
}

static void add_agent(apr_pool_t *pool, const char *socket_path)
{
    const char *folder = agent_folder(pool);
    if (!folder || strchr(folder, ':')) {
        mt_warn(folder ? "nothing is measured: a search path cannot hold %s, which has a colon"
                       : "nothing is measured: the agent is missing from %s",
                folder ? folder : MT_AGENT_FOLDER);
        return;
    }
    setenv("MEMTRACK_SOCKET", socket_path, true);
    put_first(pool, "PYTHONPATH", folder, ":");
    put_first(pool, "RUBYLIB", folder, ":");
    put_first(pool, "RUBYOPT", "-rmemtrack_puma", " ");
    knock(socket_path);
}

int mt_run_command(apr_pool_t *pool, int argc, char **argv)
{
    settings self = {.socket_path = MT_DEFAULT_SOCKET};
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &self);

    /* Servers change their folder. */
    char *socket_path = NULL;
    const size_t room = sizeof((struct sockaddr_un *)NULL)->sun_path;
    if (!*self.socket_path || apr_filepath_merge(&socket_path, NULL, self.socket_path, 0, pool) ||
        strlen(socket_path) >= room) {
        mt_fail("--socket takes a path of 1 to %d bytes", (int)room - 1);
    }
    if (!names_a_server(self.command)) {
        mt_warn("%s is not gunicorn or puma, so its requests are not measured unless it starts one "
                "of them",
                self.command[0]);
    }
    add_agent(pool, socket_path);
    execvp(self.command[0], self.command);
    int error = errno;
    mt_warn("cannot run %s: %s", self.command[0], strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
