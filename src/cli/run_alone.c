/* The memtrack command with "run" as its only subcommand, for a machine that has only libc. */
#include <stdio.h>
#include <string.h>

#include "cli/program.h"
#include "cli/run.h"

int main(int argc, char **argv)
{
    mt_program_start();
    const char *word = argc > 1 ? argv[1] : "--help";
    if (!strcmp(word, "run")) {
        argv[1] = "memtrack run";
        return mt_run(argc - 1, argv + 1);
    }
    if (strcmp(word, "--help") != 0 && strcmp(word, "--version") != 0) {
        mt_fail("this build has only 'memtrack run'; '%s' needs the full one, which comes with the "
                "module",
                word);
    }
    return mt_run(2, (char *[]){"memtrack run", (char *)word, NULL});
}
