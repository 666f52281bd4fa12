#include "account/calls.h"

#include <string.h>

#include "account/account.h"
#include "base/hash.h"

/* Some thousand different stacks of a framework, in 0.7 MiB. */
enum { CALLS = 32768, TEXTS = 4096, TEXT_BYTES = 192 << 10, HEADS = 4096 };

/* A stack's number = epoch * EPOCH + tree * TREE + the index of its innermost call. */
enum { TREE = 1 << 16, EPOCH = 2 * TREE };

typedef struct {
    uint32_t place;
    uint16_t caller, file, name, is_script;
} call;

/* Numbers start at 1, and 0 ends a chain. Text 0 is the empty one. */
typedef struct {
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
} tree;

MT_LARGE struct {
    tree all[2];
} mt_trees;

static uint16_t store_text(tree *self, const char *text)
{
    size_t length = strnlen(text, MT_LONGEST_FRAME_TEXT);
    uint16_t *head = &self->text_heads[mt_hash(0, text, length) % HEADS];
    for (uint16_t i = *head; i; i = self->texts[i].chain) {
        if (self->texts[i].length == length &&
            !memcmp(self->characters + self->texts[i].start, text, length)) {
            return i;
        }
    }
    if (self->text_count + 1 == TEXTS || self->text_bytes + length > TEXT_BYTES) {
        self->is_full = true;
        return 0;
    }
    uint16_t number = (uint16_t)++self->text_count;
    self->texts[number].start = self->text_bytes;
    self->texts[number].length = (uint16_t)length;
    self->texts[number].chain = *head;
    memcpy(self->characters + self->text_bytes, text, length);
    self->text_bytes += length;
    return *head = number;
}

static uint16_t store_call(tree *self, const call *wanted)
{
    uint16_t *head = &self->call_heads[mt_hash(0, wanted, sizeof *wanted) % HEADS];
    for (uint16_t i = *head; i; i = self->calls[i].chain) {
        if (!memcmp(&self->calls[i].is, wanted, sizeof *wanted)) {
            return i;
        }
    }
    if (self->call_count + 1 == CALLS) {
        self->is_full = true;
        return 0;
    }
    uint16_t number = (uint16_t)++self->call_count;
    self->calls[number].is = *wanted;
    self->calls[number].chain = *head;
    return *head = number;
}

uint32_t mt_calls_store(const mt_stack *stack, mt_stack_use use)
{
    tree *self = &mt_trees.all[use];
    /* Without its innermost call a stack would blame that call's caller, so it is all or none. */
    call next = {0};
    for (int i = stack->depth - 1; i >= 0; i--) {
        const mt_stack_frame *frame = &stack->frames[i];
        if (!next.caller || frame->file != frame[1].file) {
            next.file = store_text(self, stack->texts + frame->file);
        }
        if (!next.caller || frame->name != frame[1].name) {
            next.name = store_text(self, stack->texts + frame->name);
        }
        next.place = frame->place;
        next.is_script = (uint16_t)frame->is_script;
        next.caller = next.file && next.name ? store_call(self, &next) : 0;
        if (!next.caller) {
            return 0;
        }
    }
    return next.caller ? self->epoch + use * TREE + next.caller : 0;
}

/* NULL if it has been emptied since. */
static tree *tree_of(uint32_t stack)
{
    tree *self = &mt_trees.all[stack / TREE % 2];
    return stack && stack - self->epoch < EPOCH ? self : NULL;
}

static int load_text(const tree *self, uint16_t number, mt_stack *stack)
{
    return mt_stack_add_text(stack, self->characters + self->texts[number].start,
                             self->texts[number].length);
}

void mt_calls_load(uint32_t number, mt_stack *stack)
{
    mt_stack_empty(stack);
    const tree *self = tree_of(number);
    uint32_t index = number % TREE;
    while (self && index && index <= self->call_count) {
        const call *at = &self->calls[index].is;
        int file = load_text(self, at->file, stack), name = load_text(self, at->name, stack);
        index = mt_stack_add_frame(stack, at->is_script, file, name, at->place) ? at->caller : 0;
    }
}

uint16_t mt_calls_store_label(uint32_t stack, const char *label)
{
    return label && *label && tree_of(stack) ? store_text(tree_of(stack), label) : 0;
}

void mt_calls_load_label(uint32_t stack, uint16_t number, char label[MT_LABEL_SIZE])
{
    const tree *self = tree_of(stack);
    size_t length = self ? (size_t)mt_min(self->texts[number].length, MT_LABEL_SIZE - 1) : 0;
    memcpy(label, self ? self->characters + self->texts[number].start : "", length);
    label[length] = '\0';
}

void mt_calls_make_room(void)
{
    for (tree *self = mt_trees.all; self < mt_trees.all + MT_COUNT_OF(mt_trees.all); self++) {
        if (self->is_full) {
            self->epoch += EPOCH;
            memset(&self->call_count, 0, offsetof(tree, texts) - offsetof(tree, call_count));
        }
    }
}

void mt_calls_restart(void)
{
    mt_wipe(&mt_trees, sizeof mt_trees);
}
