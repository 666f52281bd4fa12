/* The options that WordPress loads for every request, whether or not it needs them. */
#ifndef MEMTRACK_BASE_AUTOLOAD_H
#define MEMTRACK_BASE_AUTOLOAD_H

#include "base/numbers.h"

enum { MT_LARGEST_OPTIONS = 3, MT_OPTION_NAME_SIZE = 64 };

typedef struct {
    char name[MT_OPTION_NAME_SIZE];
    int64_t bytes;
} mt_autoloaded_option;

typedef struct {
    int64_t bytes;                                    /* of all their values; 0 if not known */
    mt_autoloaded_option largest[MT_LARGEST_OPTIONS]; /* in falling order */
} mt_autoload;

#endif
