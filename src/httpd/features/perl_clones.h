/* Under a threaded MPM, mod_perl copies a whole interpreter whenever a request finds none free. The
 * copy serves every route from then on, so it is not charged to the one that happened to ask. */
#ifndef MEMTRACK_HTTPD_FEATURES_PERL_CLONES_H
#define MEMTRACK_HTTPD_FEATURES_PERL_CLONES_H

/* In a new child, before the probes start. It does nothing where Perl is not loaded. */
void mt_perl_clones_bind(void);

#endif
