#include "store/symbols.h"

#include <string.h>

#include <apr_strings.h>

enum { MOST_INLINED = 32 };

#define SET(name) MT_INTERNED_IN(symbols->name, mt_epoch_after(&symbols->resets))

static void publish(const mt_symbols *symbols, mt_word *word, uint32_t number)
{
    atomic_store(word, (int64_t)mt_epoch_after(&symbols->resets) << 32 | number);
}

/* False if the word has not been published in this epoch. */
static bool published(const mt_symbols *symbols, const mt_word *word, uint32_t *number)
{
    int64_t value = atomic_load(word);
    *number = (uint32_t)value;
    return value >> 32 == mt_epoch_after(&symbols->resets);
}

static uint32_t intern(mt_symbols *symbols, mt_interned set, const void *item)
{
    uint32_t number = mt_intern(set, item);
    if (!number) {
        MT_STORE(symbols->is_full, true);
    }
    return number;
}

/* Of a text that is too long, the end stays, which is what tells paths apart. */
static uint32_t store_text(mt_symbols *symbols, const char *text)
{
    if (!text) {
        return 0;
    }
    mt_stored_name stored = {0};
    size_t length = strlen(text), most = sizeof stored.text - 1;
    apr_cpystrn(stored.text, text + (length > most ? length - most : 0), sizeof stored.text);
    return intern(symbols, SET(texts), &stored);
}

static const char *read_text(mt_symbols *symbols, uint32_t number, apr_pool_t *pool)
{
    mt_stored_name stored;
    return mt_interned_get(SET(texts), number, &stored)
               ? apr_pstrndup(pool, stored.text, sizeof stored.text)
               : NULL;
}

static uint32_t store_binary(mt_symbols *symbols, const mt_binary *binary)
{
    mt_stored_binary stored = {0};
    apr_cpystrn(stored.path, binary->path, sizeof stored.path);
    apr_cpystrn(stored.build_id, binary->build_id, sizeof stored.build_id);
    return intern(symbols, SET(binaries), &stored);
}

/* 0 if there is no room. */
static uint32_t store_question(mt_symbols *symbols, const mt_frame *frame)
{
    mt_symbol_question question = {store_binary(symbols, frame->binary), (uint32_t)frame->offset};
    return question.binary ? intern(symbols, SET(questions), &question) : 0;
}

bool mt_symbols_resolve_frame(mt_symbols *symbols, const mt_frame *frame,
                              apr_array_header_t *frames)
{
    uint32_t question = frame->binary ? store_question(symbols, frame) : 0, next = 0;
    bool is_open = question && !published(symbols, &symbols->answers[question], &next);
    if (is_open) {
        atomic_fetch_add(&symbols->askings, 1);
    }
    int count = 0;
    mt_symbol_frame stored;
    for (; !is_open && count < MOST_INLINED && mt_interned_get(SET(frames), next, &stored);
         count++, next = stored.caller) {
        const char *file = read_text(symbols, stored.file, frames->pool);
        APR_ARRAY_PUSH(frames, mt_frame) =
            (mt_frame){.binary = frame->binary,
                       .offset = frame->offset,
                       .function = read_text(symbols, stored.function, frames->pool),
                       .file = file,
                       .line = file ? stored.line : 0};
    }
    if (!count) {
        APR_ARRAY_PUSH(frames, mt_frame) = *frame;
    }
    return !is_open;
}

bool mt_symbols_resolve_stack(mt_symbols *symbols, const mt_stack *stack, apr_pool_t *pool,
                              apr_array_header_t **frames)
{
    *frames = apr_array_make(pool, stack->depth, sizeof(mt_frame));
    bool is_whole = true;
    for (const mt_stack_frame *at = stack->frames; at < stack->frames + stack->depth; at++) {
        const char *file = apr_pstrdup(pool, stack->texts + at->file);
        const char *name = apr_pstrdup(pool, stack->texts + at->name);
        const mt_frame frame = mt_frame_of(at->is_script, file, name, at->place, pool);
        is_whole &= mt_symbols_resolve_frame(symbols, &frame, *frames);
    }
    return is_whole;
}

bool mt_symbols_may_know(mt_symbols *symbols, const mt_frame *frame)
{
    uint32_t question = store_question(symbols, frame), answer = 0;
    mt_symbol_frame stored;
    return question &&
           (!published(symbols, &symbols->answers[question], &answer) ||
            (mt_interned_get(SET(frames), answer, &stored) && (stored.function || stored.file)));
}

const char *mt_symbols_advice(mt_symbols *symbols, const mt_binary *binary, apr_pool_t *pool)
{
    uint32_t number = store_binary(symbols, binary), text;
    return number && published(symbols, &symbols->advice[number], &text)
               ? read_text(symbols, text, pool)
               : NULL;
}

bool mt_symbols_question(mt_symbols *symbols, uint32_t number, mt_symbol_question *question)
{
    return mt_interned_get(SET(questions), number, question) && question->binary > 0 &&
           question->binary <= MT_SYMBOL_BINARIES;
}

bool mt_symbols_binary(mt_symbols *symbols, uint32_t number, mt_stored_binary *binary)
{
    bool exists = mt_interned_get(SET(binaries), number, binary);
    binary->path[sizeof binary->path - 1] = binary->build_id[sizeof binary->build_id - 1] = '\0';
    return exists;
}

bool mt_symbols_is_answered(const mt_symbols *symbols, uint32_t question)
{
    uint32_t frame;
    return published(symbols, &symbols->answers[question], &frame);
}

bool mt_symbols_has_advice(const mt_symbols *symbols, uint32_t binary)
{
    uint32_t text;
    return published(symbols, &symbols->advice[binary], &text) && text;
}

void mt_symbols_answer(mt_symbols *symbols, uint32_t question, const apr_array_header_t *frames)
{
    uint32_t caller = 0;
    for (int i = frames ? frames->nelts - 1 : -1; i >= 0; i--) {
        const mt_frame *frame = &APR_ARRAY_IDX(frames, i, mt_frame);
        const mt_symbol_frame stored = {store_text(symbols, frame->function),
                                        store_text(symbols, frame->file), (uint32_t)frame->line,
                                        caller};
        caller = intern(symbols, SET(frames), &stored);
    }
    publish(symbols, &symbols->answers[question], caller);
}

void mt_symbols_advise(mt_symbols *symbols, uint32_t binary, const char *advice)
{
    publish(symbols, &symbols->advice[binary], store_text(symbols, advice));
}

void mt_symbols_reset(mt_symbols *symbols)
{
    MT_STORE(symbols->is_full, false);
    atomic_fetch_add(&symbols->resets, 1);
}
