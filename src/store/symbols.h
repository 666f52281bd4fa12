/* The cache of symbolized C frames: function, file and line. See shared.h.
 *
 * Any process may look one up, and none waits: a miss is stored as a question, which the collector
 * answers later. Answers outlast reloads, and the binary that they came from. */
#ifndef MEMTRACK_STORE_SYMBOLS_H
#define MEMTRACK_STORE_SYMBOLS_H

#include "base/stack.h"
#include "model/profile.h"
#include "store/interned.h"

typedef struct {
    char path[MT_LONGEST_FRAME_TEXT + 8];
    char build_id[2 * MT_BUILD_ID_SIZE + 8];
} mt_stored_binary;

typedef struct {
    char text[200];
} mt_stored_name;

enum { MT_SYMBOL_BINARIES = 256, MT_SYMBOL_QUESTIONS = 8192 };

typedef struct {
    uint32_t binary, offset;
} mt_symbol_question;

/* One frame of an answer. An inlined call has a caller at the same offset. */
typedef struct {
    uint32_t function, file, line, caller;
} mt_symbol_frame;

/* It starts zeroed, and stays untouched until somebody asks. */
typedef struct {
    mt_word resets;
    mt_word askings; /* changes when there may be a new question */
    mt_word is_full;
    MT_INTERNED(mt_stored_binary, MT_SYMBOL_BINARIES) binaries;
    MT_INTERNED(mt_symbol_question, MT_SYMBOL_QUESTIONS) questions;
    MT_INTERNED(mt_symbol_frame, 2 * MT_SYMBOL_QUESTIONS) frames;
    MT_INTERNED(mt_stored_name, MT_SYMBOL_QUESTIONS) texts;
    /* Each is epoch << 32 | the number of the answer's innermost frame, or of the advice's text. */
    mt_word answers[MT_SYMBOL_QUESTIONS + 1];
    mt_word advice[MT_SYMBOL_BINARIES + 1];
} mt_symbols;

/* Appends what is known of `frame` to `frames` (mt_frame), inlined calls first; at the least, the
 * frame itself. False if the answer is still to come. Texts are in the list's pool, and may hold
 * any bytes. */
bool mt_symbols_resolve_frame(mt_symbols *symbols, const mt_frame *frame,
                              apr_array_header_t *frames);

/* The same for each frame of a validated stack, scripts' frames included, into a new list. */
bool mt_symbols_resolve_stack(mt_symbols *symbols, const mt_stack *stack, apr_pool_t *pool,
                              apr_array_header_t **frames);

/* For a C frame that has no function or file: whether asking again may bring more, now or later. */
bool mt_symbols_may_know(mt_symbols *symbols, const mt_frame *frame);

/* Why a binary's frames have no lines, to follow its path: "has no line numbers: install
 * libxml2-dbgsym". NULL if they have, or if that is not known yet. */
const char *mt_symbols_advice(mt_symbols *symbols, const mt_binary *binary, apr_pool_t *pool);

/* The rest is for the collector. Questions and binaries are numbered from 1. */

/* False if there is none of that number. */
bool mt_symbols_question(mt_symbols *symbols, uint32_t number, mt_symbol_question *question);
bool mt_symbols_binary(mt_symbols *symbols, uint32_t number, mt_stored_binary *binary);

bool mt_symbols_is_answered(const mt_symbols *symbols, uint32_t question);
bool mt_symbols_has_advice(const mt_symbols *symbols, uint32_t binary);

/* `frames` is NULL where nothing can be known, and `advice` where there is none. */
void mt_symbols_answer(mt_symbols *symbols, uint32_t question, const apr_array_header_t *frames);
void mt_symbols_advise(mt_symbols *symbols, uint32_t binary, const char *advice);

/* Forgets every question and answer. */
void mt_symbols_reset(mt_symbols *symbols);

#endif
