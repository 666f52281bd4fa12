#include "runtime/runtimes.h"

#include <stdio.h>
#include <string.h>

static const mt_runtime *const KNOWN[] = {&mt_php, &mt_python, &mt_perl, &mt_ruby};

enum { SENTENCE_SIZE = 200 };

bool mt_runtime_is_loaded(const mt_runtime *runtime)
{
    return dlsym(RTLD_DEFAULT, runtime->symbol) != NULL;
}

void mt_runtimes_bind(void)
{
    for (size_t i = 0; i < MT_COUNT_OF(KNOWN); i++) {
        if (KNOWN[i]->bind && mt_runtime_is_loaded(KNOWN[i])) {
            KNOWN[i]->bind();
        }
    }
}

static void explain(char *notice, const mt_runtime *runtime)
{
    const char *name = runtime->name, *gap = *notice ? " " : "";
    char *end = strchr(notice, '\0');
    if (runtime->version) {
        (void)snprintf(end, SENTENCE_SIZE,
                       "%sStacks lack the frames of %s scripts: memtrack was built for another %s "
                       "(%s). Build it with this one's headers.",
                       gap, name, name, runtime->version);
    }
    else {
        (void)snprintf(end, SENTENCE_SIZE,
                       "%sStacks lack the frames of %s scripts: memtrack was built without the "
                       "headers of a %s that it knows.",
                       gap, name, name);
    }
}

const char *mt_runtimes_start(void)
{
    static char notice[MT_COUNT_OF(KNOWN) * SENTENCE_SIZE];
    *notice = '\0';
    for (size_t i = 0; i < MT_COUNT_OF(KNOWN); i++) {
        if (mt_runtime_is_loaded(KNOWN[i]) && !(KNOWN[i]->start && KNOWN[i]->start())) {
            explain(notice, KNOWN[i]);
        }
    }
    (void)dlerror(); /* ours are not for the next caller to find */
    return *notice ? notice : NULL;
}
