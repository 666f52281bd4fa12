#include "format/debug_info.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <apr_escape.h>
#include <apr_lib.h>
#include <apr_strings.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include "format/dpkg.h"

/* libdw's own default: beside the binary, in .debug beside it, and the system's folder. */
#define DEBUG_FOLDERS ":.debug:/usr/lib/debug"

#define LIBDW "libdw.so.1"
/* clang-format off */
#define LIBDW_FUNCTIONS(X) \
    X(dwarf_attr) X(dwarf_diename) X(dwarf_filesrc) X(dwarf_formudata) X(dwarf_getscopes) \
    X(dwarf_getscopes_die) X(dwarf_getsrc_die) X(dwarf_getsrcfiles) X(dwarf_haspc) \
    X(dwarf_lineno) X(dwarf_linesrc) X(dwarf_tag) X(dwfl_begin) X(dwfl_end) \
    X(dwfl_module_addrdie) X(dwfl_module_build_id) X(dwfl_module_getdwarf) X(dwfl_module_getelf) \
    X(dwfl_module_getsym_info) X(dwfl_module_getsymtab) X(dwfl_module_nextcu) X(dwfl_report_elf) \
    X(dwfl_report_end) X(dwfl_standard_find_debuginfo) X(gelf_getphdr)
/* clang-format on */

/* Not linked, or every child would map it and the four libraries that it needs. */
static struct {
#define DECLARE(name) __typeof__(name) *name;
    LIBDW_FUNCTIONS(DECLARE)
} libdw;

static bool load_libdw(void)
{
    void *library = dlopen(LIBDW, RTLD_NOW);
    bool is_whole = library;
#define FIND(name) is_whole = is_whole && (libdw.name = dlsym(library, #name));
    LIBDW_FUNCTIONS(FIND)
    return is_whole;
}

struct mt_debug_info {
    apr_pool_t *pool;
    const char *path;
    char *debug_folders;
    Dwfl_Callbacks callbacks;
    Dwfl_Module *module;
};

static apr_status_t end_session(void *session)
{
    libdw.dwfl_end(session);
    return APR_SUCCESS;
}

/* The path comes from a profile or an agent, so it may name anything, such as a FIFO. */
static Dwfl_Module *open_module(mt_debug_info *self)
{
    struct stat status;
    int file = !stat(self->path, &status) && S_ISREG(status.st_mode)
                   ? open(self->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                   : -1;
    if (file < 0) {
        return NULL;
    }
    Dwfl *session = libdw.dwfl_begin(&self->callbacks);
    apr_pool_cleanup_register(self->pool, session, end_session, apr_pool_cleanup_null);
    Dwfl_Module *module = libdw.dwfl_report_elf(session, self->path, self->path, file, 0, true);
    if (!module) {
        close(file); /* a module would own it */
    }
    libdw.dwfl_report_end(session, NULL, NULL);
    return module;
}

static const char *build_id_of(const mt_debug_info *self)
{
    const unsigned char *bytes = NULL;
    GElf_Addr address = 0;
    int length = libdw.dwfl_module_build_id(self->module, &bytes, &address);
    return length > 0 ? apr_pescape_hex(self->pool, bytes, (size_t)length, 0) : "";
}

mt_debug_info *mt_debug_info_open(apr_pool_t *pool, const mt_binary *binary,
                                  const apr_array_header_t *folders, const char **problem)
{
    if (!load_libdw()) {
        *problem = "is not read, because " LIBDW " is not installed";
        return NULL;
    }
    folders = folders ? folders : apr_array_make(pool, 0, sizeof(char *));
    /* With this set, libdw would tell a server on the network which binaries are being read. */
    unsetenv("DEBUGINFOD_URLS");
    mt_debug_info *self = apr_pcalloc(pool, sizeof *self);
    self->pool = pool;
    self->debug_folders =
        apr_pstrcat(pool, DEBUG_FOLDERS ":", apr_array_pstrcat(pool, folders, ':'), NULL);
    self->callbacks = (Dwfl_Callbacks){.find_debuginfo = libdw.dwfl_standard_find_debuginfo,
                                       .debuginfo_path = &self->debug_folders};
    apr_array_header_t *paths = apr_array_make(pool, 1, sizeof(char *));
    for (int i = 0; i < folders->nelts; i++) {
        const char *folder = APR_ARRAY_IDX(folders, i, const char *);
        APR_ARRAY_PUSH(paths, const char *) = apr_pstrcat(pool, folder, "/", binary->path, NULL);
        APR_ARRAY_PUSH(paths, const char *) =
            apr_pstrcat(pool, folder, "/", apr_filepath_name_get(binary->path), NULL);
    }
    APR_ARRAY_PUSH(paths, const char *) = binary->path;

    *problem = "is not on this machine";
    for (int i = 0; i < paths->nelts; i++) {
        self->path = APR_ARRAY_IDX(paths, i, const char *);
        self->module = open_module(self);
        if (self->module && !strcasecmp(build_id_of(self), binary->build_id)) {
            return self;
        }
        if (self->module) {
            *problem = "has another build-id than the one that was profiled, and is not used";
        }
        else if (!access(self->path, F_OK) || errno == EACCES) {
            *problem = "is damaged, or this user may not read it";
        }
    }
    return NULL;
}

bool mt_debug_info_has_lines(const mt_debug_info *info)
{
    Dwarf_Addr bias = 0;
    return libdw.dwfl_module_getdwarf(info->module, &bias);
}

const char *mt_debug_info_advice(const mt_debug_info *info)
{
    const char *package = mt_dpkg_owner(info->pool, info->path);
    return package ? apr_psprintf(info->pool, "has no line numbers: install %s-dbgsym (or %s-dbg)",
                                  package, package)
                   : "has no line numbers: install its debug package, or build it with -g";
}

static bool find_address(const mt_debug_info *self, uint64_t offset, Dwarf_Addr *address)
{
    GElf_Addr bias = 0;
    Elf *elf = libdw.dwfl_module_getelf(self->module, &bias);
    GElf_Phdr segment;
    for (int i = 0; libdw.gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
            *address = offset - segment.p_offset + segment.p_vaddr + bias;
            return true;
        }
    }
    return false;
}

/* The function that holds `address`. A stripped binary names only what it exports, so the one
 * before the address is given as a landmark, and not as the culprit. */
static const char *symbol_name(const mt_debug_info *self, const mt_frame *frame, Dwarf_Addr address)
{
    const char *nearest = NULL;
    GElf_Addr nearest_start = 0;
    int count = libdw.dwfl_module_getsymtab(self->module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start = 0;
        const char *name =
            libdw.dwfl_module_getsym_info(self->module, i, &symbol, &start, NULL, NULL, NULL);
        if (!name || GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) {
            continue;
        }
        if (address - start < symbol.st_size) {
            return name;
        }
        if (start <= address && start >= nearest_start) {
            nearest = name;
            nearest_start = start;
        }
    }
    return nearest ? apr_psprintf(self->pool, "%s (after %s)", mt_frame_place(self->pool, frame),
                                  nearest)
                   : frame->function;
}

/* clang writes no index of addresses, so a miss in the index proves nothing. */
static Dwarf_Die *find_unit(const mt_debug_info *self, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = libdw.dwfl_module_addrdie(self->module, address, bias);
    if (unit && libdw.dwarf_haspc(unit, address - *bias) > 0) {
        return unit;
    }
    unit = NULL;
    do {
        unit = libdw.dwfl_module_nextcu(self->module, unit, bias);
    } while (unit && libdw.dwarf_haspc(unit, address - *bias) <= 0);
    return unit;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    libdw.dwarf_formudata(libdw.dwarf_attr(entry, name, &attribute), &number);
    return number;
}

/* Adds the calls that are inlined at `address`, and leaves `frame` at the outermost one's caller.
 */
static void add_inlined(apr_array_header_t *frames, mt_frame *frame, Dwarf_Die *unit,
                        Dwarf_Addr address)
{
    Dwarf_Die *innermost = NULL, *scopes = NULL;
    Dwarf_Files *files = NULL;
    libdw.dwarf_getsrcfiles(unit, &files, NULL);
    int count = libdw.dwarf_getscopes(unit, address, &innermost) > 0
                    ? libdw.dwarf_getscopes_die(innermost, &scopes)
                    : 0;
    for (int i = 0; i < count; i++) {
        const char *name = libdw.dwarf_diename(&scopes[i]);
        if (libdw.dwarf_tag(&scopes[i]) == DW_TAG_subprogram) {
            frame->function = name;
            break;
        }
        if (libdw.dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine) {
            mt_frame *inlined = memcpy(apr_array_push(frames), frame, sizeof *frame);
            inlined->function = name;
            frame->file =
                libdw.dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
            frame->line = (int64_t)number_of(&scopes[i], DW_AT_call_line);
        }
    }
    free(innermost);
    free(scopes);
}

apr_array_header_t *mt_debug_info_resolve(const mt_debug_info *info, const mt_frame *frame)
{
    apr_array_header_t *frames = apr_array_make(info->pool, 1, sizeof(mt_frame));
    mt_frame outermost = *frame;
    Dwarf_Addr address = 0, bias = 0;
    if (find_address(info, frame->offset, &address)) {
        outermost.function = NULL;
        Dwarf_Die *unit = find_unit(info, address, &bias);
        Dwarf_Line *line = unit ? libdw.dwarf_getsrc_die(unit, address - bias) : NULL;
        int number = 0;
        if (line && !libdw.dwarf_lineno(line, &number) && number > 0) {
            outermost.file = libdw.dwarf_linesrc(line, NULL, NULL);
            outermost.line = number;
            add_inlined(frames, &outermost, unit, address - bias);
        }
        if (!outermost.function) {
            outermost.function = symbol_name(info, frame, address);
        }
    }
    APR_ARRAY_PUSH(frames, mt_frame) = outermost;
    return frames;
}
