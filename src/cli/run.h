/* memtrack run: becomes an application's server, with the agent in its environment. Whatever is
 * wrong with the agent, the command still runs. It needs only libc. */
#ifndef MEMTRACK_CLI_RUN_H
#define MEMTRACK_CLI_RUN_H

/* `argv[0]` is "memtrack run". Returns an exit status, and only if the command cannot be run. */
int mt_run(int argc, char **argv);

#endif
