/* The directives. Each checks its arguments, and writes to the settings. */
#ifndef MEMTRACK_HTTPD_DIRECTIVES_H
#define MEMTRACK_HTTPD_DIRECTIVES_H

#include "httpd/module.h"

extern const command_rec mt_directives[];

#endif
