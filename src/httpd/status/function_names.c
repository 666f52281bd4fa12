#include "httpd/status/function_names.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include <apr_escape.h>
#include <apr_strings.h>

/* A child that shows the page should not itself spike. Larger tables are left to the command. */
enum { LARGEST_SECTION_BYTES = 4 << 20 };

typedef struct {
    const ElfW(Sym) * symbols;
    const char *names;
    size_t count, names_size;
    uint64_t code_shift; /* from an offset in the file to an address */
} symbol_table;

/* A terminated copy, since a mapping of a file that is being overwritten raises SIGBUS. */
static void *read_part(apr_pool_t *pool, int file, uint64_t offset, uint64_t size)
{
    char *bytes = size <= LARGEST_SECTION_BYTES ? apr_pcalloc(pool, size + 1) : NULL;
    return bytes && pread(file, bytes, size, (off_t)offset) == (ssize_t)size ? bytes : NULL;
}

static bool has_build_id(apr_pool_t *pool, int file, const ElfW(Shdr) * section,
                         const mt_binary *binary)
{
    const void *notes = section->sh_type == SHT_NOTE
                            ? read_part(pool, file, section->sh_offset, section->sh_size)
                            : NULL;
    return notes && strstr(apr_pescape_hex(pool, notes, section->sh_size, 0), binary->build_id);
}

static void read_table(apr_pool_t *pool, int file, const mt_binary *binary, symbol_table *table)
{
    const ElfW(Ehdr) *header = read_part(pool, file, 0, sizeof *header);
    const ElfW(Shdr) *symbols = NULL, *sections = NULL;
    if (header) {
        sections = read_part(pool, file, header->e_shoff, header->e_shnum * sizeof *sections);
    }
    bool is_same_build = false;
    for (int i = 0; sections && i < header->e_shnum; i++) {
        is_same_build |= has_build_id(pool, file, &sections[i], binary);
        if (sections[i].sh_type == SHT_SYMTAB || (sections[i].sh_type == SHT_DYNSYM && !symbols)) {
            symbols = &sections[i];
        }
        if (sections[i].sh_flags & SHF_EXECINSTR) {
            table->code_shift = sections[i].sh_addr - sections[i].sh_offset;
        }
    }
    if (is_same_build && symbols && symbols->sh_link < header->e_shnum) {
        const ElfW(Shdr) *names = &sections[symbols->sh_link];
        table->symbols = read_part(pool, file, symbols->sh_offset, symbols->sh_size);
        table->names = read_part(pool, file, names->sh_offset, names->sh_size);
        table->names_size = names->sh_size;
        table->count = table->symbols && table->names ? symbols->sh_size / sizeof(ElfW(Sym)) : 0;
    }
}

static const symbol_table *table_of(apr_pool_t *pool, const mt_binary *binary)
{
    void *table = NULL;
    apr_pool_userdata_get(&table, binary->path, pool);
    if (!table) {
        table = apr_pcalloc(pool, sizeof(symbol_table));
        apr_pool_userdata_set(table, binary->path, NULL, pool);
        int file = open(binary->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (file >= 0) {
            read_table(pool, file, binary, table);
            close(file);
        }
    }
    return table;
}

const char *mt_function_name(apr_pool_t *pool, const mt_frame *frame)
{
    const symbol_table *table = *frame->binary->build_id ? table_of(pool, frame->binary) : NULL;
    for (size_t i = 0; table && i < table->count; i++) {
        const ElfW(Sym) *symbol = &table->symbols[i];
        if (frame->offset + table->code_shift - symbol->st_value < symbol->st_size &&
            ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_name < table->names_size) {
            return table->names + symbol->st_name;
        }
    }
    return NULL;
}
