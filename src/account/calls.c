#include "account/calls.h"

#include <string.h>

#include "account/account.h"
#include "base/hash.h"

/* Some thousand different stacks of a framework, in 0.7 MiB. */
enum { CALLS = 32768, TEXTS = 4096, TEXT_BYTES = 192 << 10, HEADS = 4096, EPOCH = 1 << 16 };

typedef struct {
    uint32_t place;
    uint16_t caller, file, name, is_script;
} call;

/* Numbers start at 1, and 0 ends a chain. Text 0 is the empty one. */
MT_LARGE struct {
    uint32_t epoch, call_count, text_count, text_bytes;
    bool is_full;
    uint16_t call_heads[HEADS], text_heads[HEADS];
    struct {
        uint32_t start;
        uint16_t length, chain;
    } texts[TEXTS];
    struct {
        call is;
        uint16_t chain;
    } calls[CALLS];
    char characters[TEXT_BYTES];
} mt_calls;

static uint16_t store_text(const char *text)
{
    size_t length = strlen(text);
    uint16_t *head = &mt_calls.text_heads[mt_hash(0, text, length) % HEADS];
    for (uint16_t i = *head; i; i = mt_calls.texts[i].chain) {
        if (mt_calls.texts[i].length == length &&
            !memcmp(mt_calls.characters + mt_calls.texts[i].start, text, length)) {
            return i;
        }
    }
    if (mt_calls.text_count + 1 == TEXTS || mt_calls.text_bytes + length > TEXT_BYTES) {
        mt_calls.is_full = true;
        return 0;
    }
    uint16_t number = (uint16_t)++mt_calls.text_count;
    mt_calls.texts[number].start = mt_calls.text_bytes;
    mt_calls.texts[number].length = (uint16_t)length;
    mt_calls.texts[number].chain = *head;
    memcpy(mt_calls.characters + mt_calls.text_bytes, text, length);
    mt_calls.text_bytes += length;
    return *head = number;
}

static uint16_t store_call(const call *wanted)
{
    uint16_t *head = &mt_calls.call_heads[mt_hash(0, wanted, sizeof *wanted) % HEADS];
    for (uint16_t i = *head; i; i = mt_calls.calls[i].chain) {
        if (!memcmp(&mt_calls.calls[i].is, wanted, sizeof *wanted)) {
            return i;
        }
    }
    if (mt_calls.call_count + 1 == CALLS) {
        mt_calls.is_full = true;
        return 0;
    }
    uint16_t number = (uint16_t)++mt_calls.call_count;
    mt_calls.calls[number].is = *wanted;
    mt_calls.calls[number].chain = *head;
    return *head = number;
}

uint32_t mt_calls_store(const mt_stack *stack)
{
    /* Without its innermost call a stack would blame that call's caller, so it is all or none. */
    call next = {0};
    for (int i = stack->depth - 1; i >= 0; i--) {
        const mt_stack_frame *frame = &stack->frames[i];
        if (!next.caller || frame->file != frame[1].file || frame->name != frame[1].name) {
            next.file = store_text(stack->texts + frame->file);
            next.name = store_text(stack->texts + frame->name);
        }
        next.place = frame->place;
        next.is_script = (uint16_t)frame->is_script;
        next.caller = next.file && next.name ? store_call(&next) : 0;
        if (!next.caller) {
            return 0;
        }
    }
    return next.caller ? mt_calls.epoch + next.caller : 0;
}

static int load_text(uint16_t number, mt_stack *stack)
{
    return mt_stack_add_text(stack, mt_calls.characters + mt_calls.texts[number].start,
                             mt_calls.texts[number].length);
}

void mt_calls_load(uint32_t number, mt_stack *stack)
{
    mt_stack_empty(stack);
    uint32_t index = number - mt_calls.epoch;
    while (index && index <= mt_calls.call_count) {
        const call *at = &mt_calls.calls[index].is;
        int file = load_text(at->file, stack), name = load_text(at->name, stack);
        index = mt_stack_add_frame(stack, at->is_script, file, name, at->place) ? at->caller : 0;
    }
}

void mt_calls_make_room(void)
{
    if (mt_calls.is_full) {
        uint32_t epoch = mt_calls.epoch;
        mt_calls_restart();
        mt_calls.epoch = epoch + EPOCH;
    }
}

void mt_calls_restart(void)
{
    mt_wipe(&mt_calls, sizeof mt_calls);
}
