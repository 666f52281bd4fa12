#include "cli/terminal/grid.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>
#include <apr_tables.h>

#include "cli/terminal/escape.h"
#include "html/markup.h"

/* Markdown's rule under a heading needs room for "--:". */
enum { NARROWEST_COLUMN = 3 };

typedef struct {
    mt_alignment alignment;
    int width;
} column;

typedef struct {
    const char *text;
    int width;
} cell;

struct mt_grid {
    apr_pool_t *pool;
    mt_grid_style style;
    apr_array_header_t *columns, *cells;
};

static cell escape(apr_pool_t *pool, const char *text, const char *punctuation)
{
    char *escaped = apr_palloc(pool, mt_escaped_size(text));
    return (cell){escaped, mt_escape(escaped, text, punctuation)};
}

static cell styled(apr_pool_t *pool, mt_grid_style style, const char *text)
{
    return escape(pool, text, style == MT_GRID_MARKDOWN ? "\\`*_[]<>|&~$" : "");
}

const char *mt_printable(apr_pool_t *pool, const char *text)
{
    return styled(pool, MT_GRID_TEXT, text).text;
}

const char *mt_styled_text(apr_pool_t *pool, mt_grid_style style, const char *text)
{
    return styled(pool, style, text).text;
}

mt_grid *mt_grid_make(apr_pool_t *pool, mt_grid_style style)
{
    mt_grid *grid = apr_palloc(pool, sizeof *grid);
    *grid = (mt_grid){pool, style, apr_array_make(pool, 1, sizeof(column)),
                      apr_array_make(pool, 1, sizeof(cell))};
    return grid;
}

void mt_grid_column(mt_grid *grid, const char *heading, mt_alignment alignment)
{
    APR_ARRAY_PUSH(grid->columns, column) = (column){alignment, NARROWEST_COLUMN};
    mt_grid_cell(grid, heading);
}

static column *column_of(const mt_grid *grid, int cell_index)
{
    return &APR_ARRAY_IDX(grid->columns, cell_index % grid->columns->nelts, column);
}

void mt_grid_cell(mt_grid *grid, const char *text)
{
    cell added = styled(grid->pool, grid->style, text);
    column *owner = column_of(grid, grid->cells->nelts);
    owner->width = added.width > owner->width ? added.width : owner->width;
    APR_ARRAY_PUSH(grid->cells, cell) = added;
}

static void write_markdown_rule(const mt_output *out, const mt_grid *grid)
{
    for (int i = 0; i < grid->columns->nelts; i++) {
        mt_puts(out, "| ");
        for (int dash = 1; dash < column_of(grid, i)->width; dash++) {
            mt_puts(out, "-");
        }
        mt_puts(out, column_of(grid, i)->alignment == MT_ALIGN_RIGHT ? ": " : "- ");
    }
    mt_puts(out, "|\n");
}

void mt_grid_write(const mt_output *out, const mt_grid *grid)
{
    bool markdown = grid->style == MT_GRID_MARKDOWN;
    for (int i = 0; i < grid->cells->nelts; i++) {
        const cell *current = &APR_ARRAY_IDX(grid->cells, i, cell);
        const column *owner = column_of(grid, i);
        bool last = (i + 1) % grid->columns->nelts == 0;
        int padding = owner->width - current->width;
        int before = owner->alignment == MT_ALIGN_RIGHT ? padding : 0;
        int after = last && !markdown ? 0 : padding - before;
        mt_printf(out, "%s%*s%s%*s", markdown ? "| " : "", before, "", current->text, after, "");
        mt_puts(out, markdown ? (last ? " |\n" : " ") : (last ? "\n" : "  "));
        if (markdown && i + 1 == grid->columns->nelts) {
            write_markdown_rule(out, grid);
        }
    }
}

void mt_grid_write_html(const mt_output *out, const mt_grid *grid)
{
    int columns = grid->columns->nelts;
    mt_puts(out, "<div class=\"scroll\"><table>\n");
    for (int i = 0; i < grid->cells->nelts; i++) {
        const char *tag = i < columns ? "th" : "td";
        mt_puts(out, i % columns ? "" : "<tr>");
        mt_html(out, "<%s class=\"%s\">%s</%s>", tag,
                column_of(grid, i)->alignment == MT_ALIGN_LEFT ? "text" : "",
                APR_ARRAY_IDX(grid->cells, i, cell).text, tag);
        mt_puts(out, (i + 1) % columns ? "" : "</tr>\n");
    }
    mt_puts(out, "</table></div>\n");
}
