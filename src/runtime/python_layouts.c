#include "runtime/python_layouts.h"

#include <stdlib.h>
#include <string.h>

static const mt_python_layout LAYOUTS[] = {
    /* version, thread, frame, code, string, gc */
    {9, {16, 176, 24, 0}, {24, 32, 104, 0}, {104, 112, 40, 0, 0}, {48, 72}, {616, 200}},
    {10, {16, 176, 24, 0}, {24, 32, 96, 0}, {104, 112, 40, 0, 0}, {48, 72}, {616, 200}},
    {11, {16, 152, 56, 8}, {48, 32, 56, 69}, {112, 128, 72, 184, 168}, {48, 72}, {648, 200}},
    {12, {16, 136, 56, 0}, {8, 0, 56, 70}, {112, 128, 68, 192, 176}, {40, 56}, {112, 200}},
    {13, {16, 152, 72, 0}, {8, 0, 56, 70}, {112, 128, 68, 200, 184}, {40, 56}, {80, 576}},
    {14, {16, 152, 72, 0}, {8, 0, 56, 74}, {112, 128, 68, 208, 192}, {40, 56}, {88, 656}},
    {15, {16, 176, 72, 0}, {8, 0, 56, 74}, {112, 128, 68, 208, 192}, {40, 56}, {88, 760}},
};

const mt_python_layout *mt_python_layout_of(const char *version)
{
    if (strncmp(version, "3.", 2) != 0) {
        return NULL;
    }
    char *rest = NULL;
    long minor = strtol(version + 2, &rest, 10);
    for (size_t i = 0; i < sizeof LAYOUTS / sizeof *LAYOUTS; i++) {
        if (LAYOUTS[i].minor_version == minor) {
            char level = rest[strspn(rest, ".0123456789")];
            return level == 'a' || level == 'b' ? NULL : &LAYOUTS[i];
        }
    }
    return NULL;
}
