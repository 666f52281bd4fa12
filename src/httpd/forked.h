/* mpm-itk serves each connection in a process that the child forks for it, and waits. That process
 * stands in for the child meanwhile: it has a ledger of its own, and writes the child's slot. */
#ifndef MEMTRACK_HTTPD_FORKED_H
#define MEMTRACK_HTTPD_FORKED_H

/* In that process, before its first request and after its last. What it keeps ends with it. */
void mt_forked_start(void);
void mt_forked_end(void);

#endif
