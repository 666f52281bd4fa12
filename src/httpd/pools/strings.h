/* Wrappers for the functions that copy strings. They are bound only for the two uses below, each of
 * which adds its bindings before mt_rebind_apply. */
#ifndef MEMTRACK_HTTPD_POOLS_STRINGS_H
#define MEMTRACK_HTTPD_POOLS_STRINGS_H

/* Tells a capture when the allocation under way is a copy of a string. */
void mt_strings_bind(void);

/* Charges copies to their pools, for a libapr whose own calls to apr_palloc cannot be seen. */
void mt_strings_bind_to_charge(void);

#endif
