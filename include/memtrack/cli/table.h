/* Aligned tables for a terminal or for Markdown, in which any text stays text. */
#ifndef MEMTRACK_CLI_TABLE_H
#define MEMTRACK_CLI_TABLE_H

#include "memtrack/format/output.h"

typedef enum { MT_TABLE_TEXT, MT_TABLE_MARKDOWN } mt_table_style;
typedef enum { MT_ALIGN_LEFT, MT_ALIGN_RIGHT } mt_alignment;
typedef struct mt_table mt_table;

/* `text` with control characters and invalid UTF-8 written as \xNN. */
const char *mt_printable(apr_pool_t *pool, const char *text);

/* Printable, and for Markdown with its punctuation escaped. */
const char *mt_styled_text(apr_pool_t *pool, mt_table_style style, const char *text);

/* Add every column first, then the cells row by row. The table copies what it is given. */
mt_table *mt_table_make(apr_pool_t *pool, mt_table_style style);
void mt_table_column(mt_table *table, const char *heading, mt_alignment alignment);
void mt_table_cell(mt_table *table, const char *text);
void mt_table_write(const mt_output *out, const mt_table *table);
/* A table of the text style as HTML, for a page in the frame of format/html.h. */
void mt_table_write_html(const mt_output *out, const mt_table *table);

#endif
