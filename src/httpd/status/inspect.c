#include "httpd/status/inspect.h"

#include <apr_strings.h>

#include "httpd/server.h"
#include "store/holders.h"

int mt_status_demand_inspection(request_rec *r, const apr_table_t *form, const char **message)
{
    const char *wanted = apr_table_get(form, "backend"), *names = NULL;
    bool is_found = false;
    for (int place = 0; place < MT_POOLS; place++) {
        const char *name = mt_inspectable_name(mt_shared, place, r->pool);
        if (name && (!wanted || !strcmp(wanted, name))) {
            mt_inspection_demand(&mt_shared->header->inspection_turn,
                                 &mt_shared->inspections->pools[place], apr_time_now());
            is_found = true;
        }
        names = name && names ? apr_pstrcat(r->pool, names, ", ", name, NULL) : name ? name : names;
    }
    if (!names) {
        *message = "Nothing can be inspected. That takes a Python or Ruby worker that has served a "
                   "measured request, and MemTrackDiagnose On.";
        return HTTP_CONFLICT;
    }
    *message = is_found ? "The inspection follows the application's next request."
                        : apr_pstrcat(r->pool, "backend takes one of: ", names, NULL);
    return is_found ? HTTP_SEE_OTHER : HTTP_BAD_REQUEST;
}
