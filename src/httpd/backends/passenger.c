#include "httpd/backends/passenger.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <apr_strings.h>
#include <util_cfgtree.h>

#include "httpd/settings.h"
#include "probe/rebind_one.h"

#define RUBY_ENTRY "memtrack_servers.rb"
#define DEFAULT_POOL_SIZE "6" /* Passenger's */

typedef struct {
    const char *name, *ours, *separator;
} search_path;

static struct {
    apr_pool_t *pool; /* NULL unless this generation's applications get an agent */
    search_path paths[2];
    const char *socket_path, *pool_size, *notice;
} self;

static pid_t (*real_fork)(void);

static const char *with_ours(apr_pool_t *pool, const search_path *path, const char *theirs)
{
    return theirs && *theirs ? apr_pstrcat(pool, path->ours, path->separator, theirs, NULL)
                             : path->ours;
}

/* mod_passenger forks only to start its watchdog, from the parent. */
static pid_t wrap_fork(void)
{
    pid_t child = real_fork();
    if (!child && self.pool) {
        for (size_t i = 0; i < MT_COUNT_OF(self.paths); i++) {
            const search_path *path = &self.paths[i];
            setenv(path->name, with_ours(self.pool, path, getenv(path->name)), true);
        }
        setenv("MEMTRACK_SOCKET", self.socket_path, true);
        setenv("MEMTRACK_PASSENGER_POOL", self.pool_size, true);
    }
    return child;
}

/* An application can run as any user, and Ruby does not start if it cannot read what RUBYOPT
 * names. Nor can those variables hold a space or a colon. */
static bool serves_everyone(const char *folder, apr_pool_t *pool)
{
    char *path = apr_pstrcat(pool, folder, "/" RUBY_ENTRY, NULL);
    struct stat info;
    bool serves =
        *path == '/' && !strpbrk(path, " \t\n:") && !stat(path, &info) && info.st_mode & S_IROTH;
    for (char *slash; serves && (slash = strrchr(path, '/')) != path;) {
        *slash = '\0';
        serves = !stat(path, &info) && info.st_mode & S_IXOTH;
    }
    return serves;
}

/* A build leaves it beside the module. */
static const char *agent_folder(apr_pool_t *pool)
{
    Dl_info own;
    const char *beside =
        dladdr(&self, &own)
            ? apr_pstrcat(pool, ap_make_dirstr_parent(pool, own.dli_fname), "agent", NULL)
            : "";
    return access(apr_pstrcat(pool, beside, "/" RUBY_ENTRY, NULL), F_OK) ? MT_AGENT_FOLDER : beside;
}

/* PassengerMaxPoolSize is valid only at the top level. <IfModule> and the like have been resolved
 * by now. */
static const char *pool_size(apr_pool_t *pool)
{
    const char *size = DEFAULT_POOL_SIZE;
    for (const ap_directive_t *directive = ap_conftree; directive; directive = directive->next) {
        const char *words = directive->args;
        if (!strcasecmp(directive->directive, "PassengerMaxPoolSize")) {
            size = apr_itoa(pool, (int)apr_atoi64(ap_getword_conf(pool, &words)));
        }
    }
    return size;
}

static apr_status_t stop_watching(void *unused)
{
    memset(&self, 0, sizeof self);
    return APR_SUCCESS;
}

void mt_passenger_watch(const char *socket_path, apr_pool_t *pconf)
{
    static const mt_binding forking = {"fork", wrap_fork, &real_fork, MT_FROM_ANY};
    const module *passenger = ap_find_linked_module("mod_passenger.c");
    if (!passenger || !mt_global.intercept || !socket_path) {
        return;
    }
    apr_pool_cleanup_register(pconf, NULL, stop_watching, apr_pool_cleanup_null);
    const char *folder = agent_folder(pconf);
    if (!serves_everyone(folder, pconf)) {
        self.notice = apr_psprintf(pconf,
                                   "Passenger's applications are not measured. The agents must be "
                                   "in %s, readable by every user, with no space or colon in that "
                                   "path.",
                                   folder);
    }
    else if (mt_rebind_one(passenger, &forking, 1)) {
        const char *option = apr_pstrcat(pconf, "-r", folder, "/" RUBY_ENTRY, NULL);
        self.paths[0] = (search_path){"RUBYOPT", option, " "};
        self.paths[1] = (search_path){"PYTHONPATH", folder, ":"};
        self.socket_path = socket_path;
        self.pool_size = pool_size(pconf);
        self.pool = pconf;
    }
}

bool mt_passenger_keep_agent(request_rec *r)
{
    for (size_t i = 0; self.pool && i < MT_COUNT_OF(self.paths); i++) {
        const search_path *path = &self.paths[i];
        const char *theirs = apr_table_get(r->subprocess_env, path->name);
        if (theirs && !strstr(theirs, path->ours)) {
            apr_table_setn(r->subprocess_env, path->name, with_ours(r->pool, path, theirs));
        }
    }
    return self.pool != NULL;
}

const char *mt_passenger_notice(void)
{
    return self.notice;
}
