#include "format/symbols.h"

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

/* libdw's own default: beside the binary, in .debug beside it, and the system's folder. */
#define DEBUG_FOLDERS ":.debug:/usr/lib/debug"

struct mt_symbols {
    apr_pool_t *pool;
    const char *path;
    char *debug_folders;
    Dwfl_Callbacks callbacks;
    Dwfl_Module *module;
};

static apr_status_t end_session(void *session)
{
    dwfl_end(session);
    return APR_SUCCESS;
}

/* The path comes from a profile, so it may name anything, such as a FIFO. */
static Dwfl_Module *open_module(mt_symbols *self)
{
    struct stat file;
    if (stat(self->path, &file) || !S_ISREG(file.st_mode)) {
        return NULL;
    }
    Dwfl *session = dwfl_begin(&self->callbacks);
    apr_pool_cleanup_register(self->pool, session, end_session, apr_pool_cleanup_null);
    Dwfl_Module *module = dwfl_report_elf(session, self->path, self->path, -1, 0, true);
    dwfl_report_end(session, NULL, NULL);
    return module;
}

static const char *build_id_of(const mt_symbols *self)
{
    const unsigned char *bytes = NULL;
    GElf_Addr address = 0;
    int length = dwfl_module_build_id(self->module, &bytes, &address);
    return length > 0 ? apr_pescape_hex(self->pool, bytes, (size_t)length, 0) : "";
}

mt_symbols *mt_symbols_open(apr_pool_t *pool, const mt_binary *binary,
                            const apr_array_header_t *folders, const char **problem)
{
    /* With this set, libdw would tell a server on the network which binaries are being read. */
    unsetenv("DEBUGINFOD_URLS");
    mt_symbols *self = apr_pcalloc(pool, sizeof *self);
    self->pool = pool;
    self->debug_folders =
        apr_pstrcat(pool, DEBUG_FOLDERS ":", apr_array_pstrcat(pool, folders, ':'), NULL);
    self->callbacks = (Dwfl_Callbacks){.find_debuginfo = dwfl_standard_find_debuginfo,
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
    }
    return NULL;
}

const char *mt_symbols_path(const mt_symbols *symbols)
{
    return symbols->path;
}

static bool find_address(const mt_symbols *self, uint64_t offset, Dwarf_Addr *address)
{
    GElf_Addr bias = 0;
    Elf *elf = dwfl_module_getelf(self->module, &bias);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
            *address = offset - segment.p_offset + segment.p_vaddr + bias;
            return true;
        }
    }
    return false;
}

/* The function that holds `address`. A stripped binary names only what it exports, so the one
 * before the address is given as a landmark, and not as the culprit. */
static const char *symbol_name(const mt_symbols *self, const mt_frame *frame, Dwarf_Addr address)
{
    const char *nearest = NULL;
    GElf_Addr nearest_start = 0;
    int count = dwfl_module_getsymtab(self->module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start = 0;
        const char *name =
            dwfl_module_getsym_info(self->module, i, &symbol, &start, NULL, NULL, NULL);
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
static Dwarf_Die *find_unit(const mt_symbols *self, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(self->module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0) {
        return unit;
    }
    unit = NULL;
    do {
        unit = dwfl_module_nextcu(self->module, unit, bias);
    } while (unit && dwarf_haspc(unit, address - *bias) <= 0);
    return unit;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
    return number;
}

/* Adds the calls that are inlined at `address`, and leaves `frame` at the outermost one's caller.
 */
static void add_inlined(apr_array_header_t *frames, mt_frame *frame, Dwarf_Die *unit,
                        Dwarf_Addr address)
{
    Dwarf_Die *innermost = NULL, *scopes = NULL;
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(unit, &files, NULL);
    int count = dwarf_getscopes(unit, address, &innermost) > 0
                    ? dwarf_getscopes_die(innermost, &scopes)
                    : 0;
    for (int i = 0; i < count; i++) {
        const char *name = dwarf_diename(&scopes[i]);
        if (dwarf_tag(&scopes[i]) == DW_TAG_subprogram) {
            frame->function = name;
            break;
        }
        if (dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine) {
            mt_frame *inlined = memcpy(apr_array_push(frames), frame, sizeof *frame);
            inlined->function = name;
            frame->file = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
            frame->line = (int64_t)number_of(&scopes[i], DW_AT_call_line);
        }
    }
    free(innermost);
    free(scopes);
}

apr_array_header_t *mt_symbols_resolve(const mt_symbols *symbols, const mt_frame *frame)
{
    apr_array_header_t *frames = apr_array_make(symbols->pool, 1, sizeof(mt_frame));
    mt_frame outermost = *frame;
    Dwarf_Addr address = 0, bias = 0;
    if (find_address(symbols, frame->offset, &address)) {
        outermost.function = NULL;
        Dwarf_Die *unit = find_unit(symbols, address, &bias);
        Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
        int number = 0;
        if (line && !dwarf_lineno(line, &number)) {
            outermost.file = dwarf_linesrc(line, NULL, NULL);
            outermost.line = number;
            add_inlined(frames, &outermost, unit, address - bias);
        }
        if (!outermost.function) {
            outermost.function = symbol_name(symbols, frame, address);
        }
    }
    APR_ARRAY_PUSH(frames, mt_frame) = outermost;
    return frames;
}
