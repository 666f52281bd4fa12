#include "cli/input/mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <apr_lib.h>
#include <apr_strings.h>

#include "cli/input/source.h"
#include "model/schema.h"

#define ANONYMOUS "[anonymous]"
#define DELETED " (deleted)"

/* The kernel allows a process 65,530 mappings, of about a kilobyte of text each. */
enum { LONGEST_BYTES = 128 << 20 };

/* The mapping whose figures come next. */
typedef struct {
    mt_mapping *owner;
    unsigned long end;
    bool is_file_data;
} place;

static const char *proc_path(apr_pool_t *pool, int64_t pid, const char *name)
{
    return apr_psprintf(pool, "/proc/%" APR_INT64_T_FMT "/%s", pid, name);
}

/* NULL, with `*problem` set, if it cannot be read. */
static char *read_proc(apr_pool_t *pool, int64_t pid, const char *name, const char **problem)
{
    mt_source_content content;
    *problem = mt_source_read(pool, &(mt_source_options){0}, proc_path(pool, pid, name),
                              LONGEST_BYTES, &content);
    return *problem ? NULL : apr_pstrdup(pool, content.bytes);
}

static const char *proc_text(apr_pool_t *pool, int64_t pid, const char *name)
{
    const char *ignored = NULL, *text = read_proc(pool, pid, name, &ignored);
    return text ? text : "";
}

bool mt_is_child(apr_pool_t *pool, int64_t parent, int64_t pid)
{
    const char *line = apr_psprintf(pool, "\nPPid:\t%" APR_INT64_T_FMT "\n", parent);
    return strstr(proc_text(pool, pid, "status"), line) != NULL;
}

int64_t mt_youngest_child(apr_pool_t *pool, int64_t pid)
{
    const char *name = apr_psprintf(pool, "task/%" APR_INT64_T_FMT "/children", pid);
    const char *program = proc_text(pool, pid, "comm");
    char *rest = (char *)proc_text(pool, pid, name);
    int64_t youngest = pid;
    /* The kernel lists them oldest first. Piped loggers are among them. */
    for (int64_t child; (child = strtoll(rest, &rest, 10));) {
        youngest = strcmp(proc_text(pool, child, "comm"), program) ? youngest : child;
    }
    return youngest;
}

static const char *kind_of(const char *name, const char *program)
{
    if (*name == '[') {
        return "memory";
    }
    if (!strcmp(name, program)) {
        return "program";
    }
    if (!fnmatch("*/mod_*.so*", name, 0) || !fnmatch("*/modules/*.so*", name, 0)) {
        return "module";
    }
    return fnmatch("*.so*", name, 0) ? "file" : "library";
}

static mt_mapping *mapping_named(mt_list *all, const char *name, const char *program)
{
    MT_EACH (mt_mapping, mapping, all) {
        if (!strcmp(mapping->name, name)) {
            return mapping;
        }
    }
    mt_mapping *added = apr_array_push(all);
    *added = (mt_mapping){.name = name, .kind = kind_of(name, program)};
    return added;
}

/* The pages that the loader adds after a binary's data, for its zeroed variables. */
static uint64_t zeroed_bytes(const char *path)
{
    const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t bytes = 0;
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) {
        return 0;
    }
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    bool is_binary = read(file, &header, sizeof header) == sizeof header &&
                     !memcmp(header.e_ident, ELFMAG, SELFMAG) &&
                     lseek(file, (off_t)header.e_phoff, SEEK_SET) >= 0;
    for (int i = 0;
         is_binary && i < header.e_phnum && read(file, &segment, sizeof segment) == sizeof segment;
         i++) {
        if (segment.p_type == PT_LOAD && segment.p_memsz > segment.p_filesz) {
            bytes = APR_ALIGN(segment.p_vaddr + segment.p_memsz, page) -
                    APR_ALIGN(segment.p_vaddr + segment.p_filesz, page);
        }
    }
    close(file);
    return bytes;
}

/* "start-end permissions offset device inode name" */
static place read_heading(mt_list *all, char *line, place before, const char *program)
{
    unsigned long start = strtoul(line, &line, 16), end = strtoul(line + !!*line, &line, 16);
    bool is_data = !strncmp(line, " rw-p", strlen(" rw-p"));
    bool is_shared = !fnmatch(" ???s*", line, 0);
    for (int skipped = 0; skipped < 4; skipped++) {
        line += strspn(line, " ");
        line += strcspn(line, " ");
    }
    const char *name = line + strspn(line, " ");
    /* A library's zeroed variables follow its data, in a mapping without a name. A larger one
     * is somebody else's memory, or has been joined with it. */
    if (!*name && is_data && before.is_file_data && before.end == start &&
        end - start <= zeroed_bytes(before.owner->name)) {
        return (place){before.owner, end, false};
    }
    if (!*name || (is_shared && strstr(name, DELETED))) {
        name = *name ? "[shared memory]" : ANONYMOUS;
    }
    return (place){mapping_named(all, name, program), end, is_data && *name == '/'};
}

/* "Private_Dirty:   12 kB" */
static void read_figure(mt_mapping *mapping, const char *line)
{
    int64_t bytes = (uint32_t)strtoul(line + strcspn(line, " "), NULL, 10) * MT_KIB;
    if (!strncmp(line, "Private_", strlen("Private_"))) {
        mapping->private_bytes += bytes;
    }
    else if (!strncmp(line, "Shared_", strlen("Shared_"))) {
        mapping->shared_bytes += bytes;
    }
    else if (!strncmp(line, "Pss:", strlen("Pss:"))) {
        mapping->pss_bytes += bytes;
    }
}

mt_list *mt_mappings_read(apr_pool_t *pool, int64_t pid)
{
    const char *problem = NULL;
    char *text = read_proc(pool, pid, "smaps", &problem), *rest = NULL;
    if (!text && access(proc_path(pool, pid, ""), F_OK) == 0) {
        mt_fail("%s; that takes root (in a container, with SYS_PTRACE), or a server that you "
                "started without root",
                problem);
    }
    if (!text || !*text) {
        mt_fail("no process %" APR_INT64_T_FMT " runs on this machine", pid);
    }
    char program[PATH_MAX] = "";
    if (readlink(proc_path(pool, pid, "exe"), program, sizeof program - 1) < 0) {
        mt_fail("%s: %s", proc_path(pool, pid, "exe"), strerror(errno));
    }
    mt_list *all = apr_array_make(pool, 1, sizeof(mt_mapping));
    place now = {0};
    for (char *line = apr_strtok(text, "\n", &rest); line; line = apr_strtok(NULL, "\n", &rest)) {
        if (!apr_isupper(*line)) {
            now = read_heading(all, line, now, program);
        }
        else if (now.owner) {
            read_figure(now.owner, line);
        }
    }
    mt_list_sort_down(all, offsetof(mt_mapping, pss_bytes));
    return all;
}
