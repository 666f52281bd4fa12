/* The memtrack command: finds the subcommand and runs it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <apr_general.h>
#include <apr_strings.h>

#include "cli/commands/list.h"

#define SUBCOMMAND_ROW(name, summary) {#name, mt_##name##_command},
#define SUBCOMMAND_HELP(name, summary) {#name, 0, NULL, OPTION_DOC | OPTION_NO_USAGE, summary, 0},

static const struct {
    const char *name;
    mt_command *run;
} subcommands[] = {MT_SUBCOMMANDS(SUBCOMMAND_ROW){NULL, NULL}};

static const struct argp_option help[] = {{.doc = "Commands:"}, MT_SUBCOMMANDS(SUBCOMMAND_HELP){0}};

/* Stops at the subcommand's name: what follows is the subcommand's to parse. */
static error_t find_subcommand(int key, char *argument, struct argp_state *state)
{
    if (key != ARGP_KEY_ARG) {
        return ARGP_ERR_UNKNOWN;
    }
    *(int *)state->input = state->next - 1;
    state->next = state->argc;
    return 0;
}

static const struct argp argp = {
    .options = help,
    .parser = find_subcommand,
    .args_doc = "COMMAND [ARGUMENT...]",
    .doc = "Read what mod_memtrack has measured.\v"
           "'memtrack COMMAND --help' describes a command.\n"
           "Exit status: 0 fine, 1 a check failed, 2 bad usage or input."};

static int out_of_memory(int status)
{
    (void)fputs("memtrack: out of memory\n", stderr);
    _Exit(MT_EXIT_BAD_INPUT);
}

int main(int argc, char **argv)
{
    mt_program_start();
    apr_initialize();
    (void)atexit(apr_terminate);
    apr_pool_t *pool = NULL;
    apr_pool_create_ex(&pool, NULL, out_of_memory, NULL);

    int at = 0;
    argv[0] = "memtrack";
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &at);
    if (!at) {
        argp_help(&argp, stderr, ARGP_HELP_STD_HELP, argv[0]);
        return MT_EXIT_BAD_INPUT;
    }
    for (size_t i = 0; subcommands[i].name; i++) {
        if (!strcmp(argv[at], subcommands[i].name)) {
            argv[at] = apr_pstrcat(pool, "memtrack ", argv[at], NULL);
            int status = subcommands[i].run(pool, argc - at, argv + at);
            if (fflush(stdout) || ferror(stdout)) {
                mt_fail("cannot write standard output: %s", strerror(errno));
            }
            return status;
        }
    }
    mt_fail("no command '%s'; try 'memtrack --help'", argv[at]);
}
