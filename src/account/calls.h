/* The stacks that this worker has sampled, as a tree of calls: stacks share their outer calls, and
 * each is one number. It touches memory only as it fills. All under the lock of mt_the_ledger. */
#ifndef MEMTRACK_ACCOUNT_CALLS_H
#define MEMTRACK_ACCOUNT_CALLS_H

#include "base/sample.h"

/* Each has a tree of its own, so that a profile never empties the stacks of a cohort. */
typedef enum { MT_FOR_CULPRITS, MT_FOR_PROFILES } mt_stack_use;

/* The same number for the same stack; 0 if there is no room. */
uint32_t mt_calls_store(const mt_stack *stack, mt_stack_use use);

/* An empty stack for 0, and for a number from before the tree was emptied. */
void mt_calls_load(uint32_t number, mt_stack *stack);

/* A text that lasts as long as that stack. Number 0 is the empty one, and stands for NULL too. */
uint16_t mt_calls_store_label(uint32_t stack, const char *label);
void mt_calls_load_label(uint32_t stack, uint16_t number, char label[MT_LABEL_SIZE]);

/* Empties a tree in which a stack has found no room. */
void mt_calls_make_room(void);

void mt_calls_restart(void);

#endif
