#include "store/stack_store.h"

#include <apr_strings.h>

enum { NUMBER_BITS = 16 };

#define ADD(set, item) add(MT_INTERNED_IN(store->set, mt_epoch_after(&store->resets)), item)
#define GET(set, id, item) \
    mt_interned_get(MT_INTERNED_IN(store->set, (id) >> NUMBER_BITS), (uint16_t)(id), item)

static mt_stored_id add(mt_interned set, const void *item)
{
    uint32_t number = mt_intern(set, item);
    return number ? (uint32_t)set.epoch << NUMBER_BITS | number : 0;
}

mt_stored_id mt_stack_store_add_text(mt_stack_store *store, const char *text)
{
    mt_stored_text stored = {0};
    memcpy(stored.text, text, strnlen(text, sizeof stored.text - 1));
    return *text ? ADD(texts, &stored) : 0;
}

mt_stored_id mt_stack_store_add(mt_stack_store *store, const mt_stack *stack)
{
    /* Without its innermost call a stack would blame that call's caller, so it is all or none. */
    mt_stored_call call = {0};
    for (int i = stack->depth - 1; i >= 0; i--) {
        const mt_stack_frame *frame = &stack->frames[i];
        if (!call.caller || frame->file != frame[1].file) {
            call.file = mt_stack_store_add_text(store, stack->texts + frame->file);
        }
        if (!call.caller || frame->name != frame[1].name) {
            call.name = mt_stack_store_add_text(store, stack->texts + frame->name);
        }
        call.place = frame->place;
        call.is_script = frame->is_script != 0;
        call.caller = call.file || !frame->file ? ADD(calls, &call) : 0;
        if (!call.caller) {
            return 0;
        }
    }
    return call.caller;
}

const char *mt_stack_store_text(mt_stack_store *store, mt_stored_id id, apr_pool_t *pool)
{
    mt_stored_text stored;
    return GET(texts, id, &stored) ? apr_pstrndup(pool, stored.text, sizeof stored.text - 1) : NULL;
}

static int load_text(mt_stack_store *store, mt_stored_id id, mt_stack *stack)
{
    mt_stored_text stored;
    return GET(texts, id, &stored) ? mt_stack_add_text(stack, stored.text, sizeof stored.text) : 0;
}

mt_stored_id mt_stack_store_copy(mt_stack_store *to, mt_stack_store *from, mt_stored_id id)
{
    mt_stack_store *store = from;
    mt_stored_call call;
    mt_stack stack;
    mt_stack_empty(&stack);
    while (GET(calls, id, &call)) {
        int file = load_text(from, call.file, &stack), name = load_text(from, call.name, &stack);
        id = mt_stack_add_frame(&stack, call.is_script, file, name, call.place) ? call.caller : 0;
    }
    return mt_stack_store_add(to, &stack);
}

static const apr_array_header_t *frames_of(const mt_stack_reader *reader, mt_stored_call call)
{
    apr_pool_t *pool = apr_hash_pool_get(reader->known);
    call.caller = 0;
    apr_array_header_t *frames = apr_hash_get(reader->known, &call, sizeof call);
    if (!frames) {
        const char *file = mt_stack_store_text(reader->store, call.file, pool);
        const char *name = mt_stack_store_text(reader->store, call.name, pool);
        mt_frame frame = mt_frame_of(call.is_script, file, name, call.place, pool);
        frames = apr_array_make(pool, 1, sizeof(mt_frame *));
        reader->expand(reader->context, &frame, frames);
        apr_hash_set(reader->known, apr_pmemdup(pool, &call, sizeof call), sizeof call, frames);
    }
    return frames;
}

void mt_stack_read(const mt_stack_reader *reader, mt_stored_id id, mt_site *site)
{
    mt_stack_store *store = reader->store;
    mt_stored_call call;
    site->depth = 0;
    for (int i = 0; i < MT_STACK_DEPTH && GET(calls, id, &call); i++, id = call.caller) {
        const apr_array_header_t *frames = frames_of(reader, call);
        for (int j = 0; j < frames->nelts && site->depth < MT_PROFILE_DEPTH; j++) {
            site->frames[site->depth++] = APR_ARRAY_IDX(frames, j, const mt_frame *);
        }
    }
}
