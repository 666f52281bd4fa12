/* Gives each request its orders, and passes on the samples and inspections that result. */
#ifndef MEMTRACK_HTTPD_DIAGNOSIS_H
#define MEMTRACK_HTTPD_DIAGNOSIS_H

#include "httpd/request.h"

/* Once the request has its method and URL, and again where its sections have other settings. */
void mt_diagnosis_order(mt_request *request, const request_rec *r);

/* For mt_account_events. */
void mt_diagnosis_sampled(const mt_sample *sample);
void mt_diagnosis_inspected(const mt_inspection_part *part);

#endif
