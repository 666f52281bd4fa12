#include "model/front_controllers.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/atomics.h"
#include "base/hash.h"
#include "base/hints.h"

#define MEDIAWIKI "includes/WebStart.php"

/* MediaWiki redirects to the name in the wiki's language. These are the largest languages'. */
static const char *const SPECIAL[] = {
    "Special:",   "Spezial:",   "Spécial:", "Especial:", "Speciaal:", "Speciale:",
    "Specjalna:", "Служебная:", "特別:",    "特殊:",     NULL};

static const mt_front_controller CONTROLLERS[] = {
    {.script = "/admin-ajax.php", .action = "action"}, /* WordPress */
    {.script = "/admin-post.php", .action = "action"},
    {"/index.php", MEDIAWIKI, "action", "title", SPECIAL},
    {.script = "/api.php", .marker = MEDIAWIKI, .action = "action"},
    {.script = "/doku.php", .action = "do", .title = "id"}, /* DokuWiki */
};

enum { REMEMBERED_FOLDERS = 128 };

/* `folder` is not ended by a NUL. */
static bool has_marker(const char *folder, size_t length, const char *marker)
{
    static _Atomic uint64_t answers[REMEMBERED_FOLDERS]; /* a hash; the lowest bit is the answer */
    uint64_t hash = mt_hash((uintptr_t)marker, folder, length) | 1;
    _Atomic uint64_t *place = &answers[(hash >> 1) % REMEMBERED_FOLDERS];
    uint64_t answer = MT_LOAD(*place);
    if ((answer | 1) != hash) {
        char path[PATH_MAX];
        int size = snprintf(path, sizeof path, "%.*s/%s", (int)length, folder, marker);
        answer = hash - (size >= PATH_MAX || access(path, F_OK) != 0);
        MT_STORE(*place, answer);
    }
    return answer & 1;
}

MT_WARM const mt_front_controller *mt_front_controller_of(const char *file)
{
    const char *host = *file == '/' ? NULL : strstr(file, "fcgi://");
    file = host ? strchrnul(host + strlen("fcgi://"), '/') : file;
    const char *end = strstr(file, ".php");
    while (end && !strchr("/?", end[strlen(".php")])) {
        end = strstr(end + 1, ".php");
    }
    const char *name = end ? memrchr(file, '/', (size_t)(end - file)) : NULL;
    for (size_t i = 0; name && i < MT_COUNT_OF(CONTROLLERS); i++) {
        const mt_front_controller *row = &CONTROLLERS[i];
        if (!strncmp(name, row->script, strlen(row->script)) &&
            (!row->marker || has_marker(file, (size_t)(name - file), row->marker))) {
            return row;
        }
    }
    return NULL;
}
