/* Stacks in the shared segment, as a prefix tree of interned calls and texts. It starts zeroed, and
 * is touched only as it fills. No function waits. */
#ifndef MEMTRACK_STORE_STACK_STORE_H
#define MEMTRACK_STORE_STACK_STORE_H

#include "base/stack.h"
#include "model/profile.h"
#include "store/interned.h"

/* Of a stack or a text; 0 for none. It includes its epoch, so after a reset it never names another.
 */
typedef uint32_t mt_stored_id;

typedef struct {
    mt_stored_id caller, file, name;
    uint32_t place, is_script;
} mt_stored_call;

typedef struct {
    char text[MT_LONGEST_FRAME_TEXT + 8];
} mt_stored_text;

enum { MT_STORED_CALLS = 49152, MT_STORED_TEXTS = 8192 };

typedef struct {
    mt_word resets;
    MT_INTERNED(mt_stored_text, MT_STORED_TEXTS) texts;
    MT_INTERNED(mt_stored_call, MT_STORED_CALLS) calls;
} mt_stack_store;

/* Both allocate nothing, and return 0 for an empty one or if there is no room. */
mt_stored_id mt_stack_store_add(mt_stack_store *store, const mt_stack *stack);
mt_stored_id mt_stack_store_add_text(mt_stack_store *store, const char *text);

/* NULL if there is none. It may hold any bytes. */
const char *mt_stack_store_text(mt_stack_store *store, mt_stored_id id, apr_pool_t *pool);

/* Copies a stack from one store to another. */
mt_stored_id mt_stack_store_copy(mt_stack_store *to, mt_stack_store *from, mt_stored_id id);

/* Reads many stacks, and expands each distinct frame only once. */
typedef struct {
    mt_stack_store *store;
    /* Appends what a stored frame stands for to `frames` (const mt_frame *). */
    void (*expand)(void *context, mt_frame *stored, apr_array_header_t *frames);
    void *context;
    apr_hash_t *known; /* starts empty; its pool holds all that is read */
} mt_stack_reader;

/* Sets the site's frames. */
void mt_stack_read(const mt_stack_reader *reader, mt_stored_id id, mt_site *site);

#endif
