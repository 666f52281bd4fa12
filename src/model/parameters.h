/* Where an application has named a route, the parts of the URL that vary are its parameters. */
#ifndef MEMTRACK_MODEL_PARAMETERS_H
#define MEMTRACK_MODEL_PARAMETERS_H

#include "model/route_key.h"

/* Hides more of a stored URL, given such a name. If that is a pattern, as "/reset/<uid>/<token>/"
 * is, a parameter that is named like a secret goes whatever its value. A name that is empty or only
 * a query says nothing of the path, and changes nothing. */
void mt_url_hide_parameters(char url[MT_URL_SIZE], const char *name);

#endif
