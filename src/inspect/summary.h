/* The whole work of a worker's copy: it walks the heap, compares, and sums up what it has found. */
#ifndef MEMTRACK_INSPECT_SUMMARY_H
#define MEMTRACK_INSPECT_SUMMARY_H

#include "inspect/answer.h"
#include "inspect/object_model.h"

typedef struct mt_question {
    const mt_object_model *model;
    const mt_heap_history *earlier;
    int64_t requests, anon_bytes; /* of the worker */
    int64_t machine_bytes;
    /* Or NULL. Runs in the copy in place of mt_summarize_heap. */
    void (*summarize)(const struct mt_question *question, mt_answer *answer);
} mt_question;

/* `answer` is zeroed. */
void mt_summarize_heap(const mt_question *question, mt_answer *answer);

#endif
