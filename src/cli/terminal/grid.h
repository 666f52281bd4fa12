/* Aligned tables for a terminal or for Markdown, in which any text stays text. */
#ifndef MEMTRACK_CLI_TERMINAL_GRID_H
#define MEMTRACK_CLI_TERMINAL_GRID_H

#include "format/output.h"

typedef enum { MT_GRID_TEXT, MT_GRID_MARKDOWN } mt_grid_style;
typedef enum { MT_ALIGN_LEFT, MT_ALIGN_RIGHT } mt_alignment;
typedef struct mt_grid mt_grid;

/* `text` with control characters and invalid UTF-8 written as \xNN. */
const char *mt_printable(apr_pool_t *pool, const char *text);

/* Printable, and for Markdown with its punctuation escaped. */
const char *mt_styled_text(apr_pool_t *pool, mt_grid_style style, const char *text);

/* Add every column first, then the cells row by row. The table copies what it is given. */
mt_grid *mt_grid_make(apr_pool_t *pool, mt_grid_style style);
void mt_grid_column(mt_grid *grid, const char *heading, mt_alignment alignment);
void mt_grid_cell(mt_grid *grid, const char *text);
void mt_grid_write(const mt_output *out, const mt_grid *grid);
/* A table of the text style as HTML, for a page in the frame of html/markup.h. */
void mt_grid_write_html(const mt_output *out, const mt_grid *grid);

#endif
