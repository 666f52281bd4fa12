#include "httpd/backends/socket.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <apr_user.h>
#include <unixd.h>

#include "collector/backends/connections.h"
#include "collector/backends/processes.h"
#include "httpd/backends/passenger.h"
#include "httpd/settings.h"
#include "model/schema.h"

#define DEFAULT_NAME "memtrack.sock"

static struct {
    struct sockaddr_un address; /* its path is empty while there is no socket */
    ino_t inode;
    pid_t parent;
    const char *notice;
} agents;

static bool parse_option(const char *word, mt_agents_setting *setting, apr_pool_t *pool)
{
    if (!strcasecmp(word, "everyone")) {
        setting->admits_everyone = true;
        return true;
    }
    const char *name = strncasecmp(word, "group=", strlen("group=")) ? "" : word + strlen("group=");
    setting->has_group = *name && apr_gid_get(&setting->group, name, pool) == APR_SUCCESS;
    return setting->has_group;
}

const char *mt_agents_configure(cmd_parms *cmd, void *scope, int count, char *const words[])
{
    mt_agents_setting *setting = &mt_global.agents;
    const char *path = count ? words[0] : "";
    *setting = (mt_agents_setting){.is_off = !strcasecmp(path, "off"), .path = path};
    const char *wrong = !*path || path[strlen(path) - 1] == '/' || !strcasecmp(path, "on") ||
                                parse_option(path, setting, cmd->temp_pool)
                            ? path
                            : NULL;
    for (int i = 1; !wrong && i < count; i++) {
        wrong =
            setting->is_off || !parse_option(words[i], setting, cmd->temp_pool) ? words[i] : NULL;
    }
    if (wrong) {
        return apr_psprintf(cmd->pool,
                            "%s cannot be \"%s\"; it takes off, or a socket's path and then "
                            "everyone or group=NAME, of a group that exists",
                            cmd->cmd->name, wrong);
    }
    if (strlen(path) >= sizeof agents.address.sun_path) {
        return apr_psprintf(cmd->pool, "%s takes a path of at most %d bytes", cmd->cmd->name,
                            (int)sizeof agents.address.sun_path - 1);
    }
    return ap_check_cmd_context(cmd, GLOBAL_ONLY);
}

static bool is_still_ours(void)
{
    struct stat info;
    return *agents.address.sun_path && !lstat(agents.address.sun_path, &info) &&
           S_ISSOCK(info.st_mode) && info.st_ino == agents.inode;
}

void mt_agents_socket_close(void)
{
    if (mt_agents_listener >= 0) {
        close(mt_agents_listener);
        mt_agents_listener = -1;
    }
}

static apr_status_t remove_socket(void *unused)
{
    if (getpid() == agents.parent) {
        if (is_still_ours()) {
            unlink(agents.address.sun_path);
        }
        mt_agents_socket_close();
        *agents.address.sun_path = '\0';
    }
    return APR_SUCCESS;
}

/* What a killed httpd left is removed. The socket of one that runs, or any other file, is not. */
static apr_status_t clear_path(const struct sockaddr_un *address)
{
    struct stat info;
    if (lstat(address->sun_path, &info)) {
        return APR_SUCCESS;
    }
    if (!S_ISSOCK(info.st_mode)) {
        return EEXIST;
    }
    struct ucred peer = {0};
    int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int error = connect(probe, (const struct sockaddr *)address, sizeof *address) ? errno : 0;
    getsockopt(probe, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    close(probe);
    bool is_orphan = !error && peer.pid > 0 && kill(peer.pid, 0) && errno == ESRCH;
    if (error != ECONNREFUSED && !is_orphan) {
        return EADDRINUSE;
    }
    return unlink(address->sun_path) ? errno : APR_SUCCESS;
}

/* The mode comes from the umask, since chmod would follow a link that was put in its place. */
static apr_status_t listen_at(const struct sockaddr_un *address, mode_t mode)
{
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    mode_t mask = umask(~mode & ACCESSPERMS);
    struct stat info;
    bool is_open = listener >= 0 &&
                   !bind(listener, (const struct sockaddr *)address, sizeof *address) &&
                   !listen(listener, SOMAXCONN) && !lstat(address->sun_path, &info);
    apr_status_t status = is_open ? APR_SUCCESS : errno;
    umask(mask);
    if (is_open) {
        mt_agents_listener = listener;
        agents.address = *address;
        agents.inode = info.st_ino;
    }
    else if (listener >= 0) {
        close(listener);
    }
    return status;
}

static apr_status_t open_socket(const char *path, const mt_agents_setting *setting)
{
    static mode_t present_mode;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    mode_t mode = setting->admits_everyone ? 0666 : setting->has_group ? 0660 : 0600;
    if (!is_still_ours() || strcmp(path, agents.address.sun_path) != 0 || mode != present_mode) {
        remove_socket(NULL);
        if (strlen(path) >= sizeof address.sun_path) {
            return ENAMETOOLONG;
        }
        apr_cpystrn(address.sun_path, path, sizeof address.sun_path);
        apr_status_t status = clear_path(&address);
        if (status || (status = listen_at(&address, mode))) {
            return status;
        }
        present_mode = mode;
    }
    bool is_root = !geteuid();
    gid_t group = setting->has_group ? setting->group
                  : is_root          ? ap_unixd_config.group_id
                                     : (gid_t)-1;
    return lchown(path, is_root ? ap_unixd_config.user_id : (uid_t)-1, group) ? errno : APR_SUCCESS;
}

int mt_agents_socket_open(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp, server_rec *s)
{
    const mt_agents_setting *setting = &mt_global.agents;
    agents.notice = NULL;
    if (ap_state_query(AP_SQ_MAIN_STATE) == AP_SQ_MS_CREATE_PRE_CONFIG) {
        return OK;
    }
    if (agents.parent != getpid()) {
        agents.parent = getpid();
        apr_pool_cleanup_register(s->process->pool, NULL, remove_socket, apr_pool_cleanup_null);
    }
    const char *path = ap_runtime_dir_relative(pconf, setting->path ? setting->path : DEFAULT_NAME);
    apr_status_t status = setting->is_off ? APR_SUCCESS
                          : path          ? open_socket(path, setting)
                                          : EINVAL;
    if (status || setting->is_off) {
        remove_socket(NULL);
    }
    if (status) {
        agents.notice = apr_psprintf(pconf,
                                     "Agents cannot report: cannot listen at %s (%pm). Give "
                                     "MemTrackAgents another path, or off.",
                                     path ? path : DEFAULT_NAME, &status);
        ap_log_error(APLOG_MARK, setting->path ? APLOG_WARNING : APLOG_NOTICE, 0, s, "%s",
                     agents.notice);
    }
    mt_passenger_watch(mt_agents_socket_path(), pconf);
    return OK;
}

MT_WARM const char *mt_agents_socket_path(void)
{
    return *agents.address.sun_path ? agents.address.sun_path : NULL;
}

/* NULL if that process may write to the socket, or cannot be seen. */
static const char *admission_for(const char *name, pid_t pid, apr_pool_t *pool)
{
    const mt_agents_setting *setting = &mt_global.agents;
    uid_t user = mt_process_user(pid, 0);
    if (!user || user == geteuid() || setting->admits_everyone ||
        (setting->has_group && mt_process_is_in_group(pid, setting->group))) {
        return NULL;
    }
    char *user_name = NULL, *group_name = NULL;
    apr_uid_name_get(&user_name, user, pool);
    /* The directive takes one group, and another backend may need the one that it has. */
    if (!setting->has_group) {
        apr_gid_name_get(&group_name, mt_process_group(pid), pool);
    }
    const char *text =
        apr_psprintf(pool,
                     "The agents' socket refuses the backend %s, which runs as %s. Put "
                     "\"MemTrackAgents %s %s%s\" in "
                     "httpd's configuration, and reload.",
                     name, user_name ? user_name : apr_psprintf(pool, "user %u", (unsigned)user),
                     setting->path ? setting->path : DEFAULT_NAME,
                     group_name ? "group=" : "everyone", group_name ? group_name : "");
    return mt_shared_text(pool, text, strlen(text) + 1);
}

void mt_agents_socket_explain(mt_list *backends, apr_pool_t *pool)
{
    MT_EACH (mt_backend, backend, backends) {
        if (!backend->agent && mt_length(backend->workers) && mt_agents_socket_path()) {
            const mt_child *worker = mt_list_item(backend->workers, 0);
            backend->admission = admission_for(backend->name, (pid_t)worker->pid, pool);
        }
    }
}

void mt_agents_socket_add_notices(mt_list **notices, apr_pool_t *pool)
{
    const char *notice = agents.notice ? agents.notice : mt_passenger_notice();
    if (notice) {
        mt_notice_add(pool, notices, "agents", mt_shared_text(pool, notice, strlen(notice) + 1));
    }
}
