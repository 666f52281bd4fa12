#include "runtime/runtimes.h"

#include <stdio.h>
#include <string.h>

#include "probe/heap.h"

static const mt_runtime *const KNOWN[] = {&mt_php, &mt_python, &mt_perl, &mt_lua, &mt_ruby};

enum { SENTENCE_SIZE = 200 };

static const mt_runtime *started[MT_COUNT_OF(KNOWN) + 1]; /* ends with NULL */

bool mt_runtime_is_loaded(const mt_runtime *runtime)
{
    return dlsym(RTLD_DEFAULT, runtime->symbol) != NULL;
}

const char *mt_runtimes_obstacle(void)
{
    const char *obstacle = NULL;
    for (size_t i = 0; i < MT_COUNT_OF(KNOWN) && !obstacle; i++) {
        if (KNOWN[i]->obstacle && mt_runtime_is_loaded(KNOWN[i])) {
            obstacle = KNOWN[i]->obstacle();
        }
    }
    (void)dlerror(); /* clears the error of a failed dlsym */
    return obstacle;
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
                       "(%s).%s",
                       gap, name, name, runtime->version,
                       runtime->obstacle ? "" : " Build it with this one's headers.");
    }
    else {
        (void)snprintf(end, SENTENCE_SIZE,
                       "%sStacks lack the frames of %s scripts: memtrack was built without the "
                       "headers of a %s that it knows.",
                       gap, name, name);
    }
}

MT_WARM static void tell_sample(const void *block, int64_t weight)
{
    for (const mt_runtime **at = started; *at; at++) {
        if ((*at)->sampled) {
            (*at)->sampled(block, weight);
        }
    }
}

const char *mt_runtimes_start(void)
{
    static char notice[MT_COUNT_OF(KNOWN) * SENTENCE_SIZE];
    *notice = '\0';
    for (size_t i = 0, count = 0; i < MT_COUNT_OF(KNOWN); i++) {
        if (!mt_runtime_is_loaded(KNOWN[i])) {
            continue;
        }
        started[count++] = KNOWN[i];
        if (!KNOWN[i]->start || !KNOWN[i]->start()) {
            explain(notice, KNOWN[i]);
        }
    }
    mt_heap_watch_samples(tell_sample);
    (void)dlerror(); /* clears the error of a failed dlsym */
    return *notice ? notice : NULL;
}

void mt_runtimes_follow(void)
{
    for (const mt_runtime **at = started; *at; at++) {
        if ((*at)->follow) {
            (*at)->follow();
        }
    }
}

MT_WARM void mt_runtimes_begin(mt_script_figures *figures)
{
    *figures = (mt_script_figures){MT_ABSENT, MT_ABSENT, MT_ABSENT, 0};
    for (const mt_runtime **at = started; *at; at++) {
        if ((*at)->begin) {
            (*at)->begin(figures);
        }
    }
}

MT_WARM void mt_runtimes_end(mt_script_figures *figures)
{
    for (const mt_runtime **at = started; *at; at++) {
        if ((*at)->end) {
            (*at)->end(figures);
        }
    }
}

MT_WARM int64_t mt_runtimes_cached_bytes(void)
{
    int64_t bytes = 0;
    for (const mt_runtime **at = started; *at; at++) {
        bytes += (*at)->cached_bytes ? (*at)->cached_bytes() : 0;
    }
    return bytes;
}
