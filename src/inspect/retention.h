/* What a profile calls retained, in a language with a collector: what is still reachable. Shortly
 * after profiled requests, a copy of the worker walks the heap and tells that of each sample.
 *
 * No later request may come, so a thread of the interpreter's own waits for the moment. */
#ifndef MEMTRACK_INSPECT_RETENTION_H
#define MEMTRACK_INSPECT_RETENTION_H

#include "inspect/object_model.h"

typedef struct {
    /* Calls mt_retention_run with the interpreter's lock, on a new thread. False if it cannot. */
    bool (*start)(void);
    /* On that thread. Gives up the lock meanwhile. */
    void (*sleep)(int64_t micros);
} mt_script_thread;

/* Call with the interpreter's lock, when a profiled request has finished running scripts. */
void mt_retention_check_soon(const mt_object_model *model, const mt_script_thread *thread);

void mt_retention_run(void);

#endif
