#include "account/retained.h"

#include <unistd.h>

enum { RETAINED_SITES = 2048 };

struct mt_retained {
    mt_site_id site;
    int loans; /* estimates whose bytes show in its share */
    mt_site_share *share;
    mt_owner owner;
};

MT_LARGE struct {
    mt_site_share *shares;
    int count;
    mt_retained all[RETAINED_SITES];
} mt_retained_sites;

void mt_retained_start(mt_site_share *shares)
{
    mt_retained_sites.shares = shares;
}

void mt_retained_restart(void)
{
    mt_wipe(&mt_retained_sites, sizeof mt_retained_sites);
}

static mt_retained *add_site(void)
{
    int32_t pid = getpid();
    for (int i = 0; i < MT_SITE_SHARES && mt_retained_sites.count < RETAINED_SITES; i++) {
        mt_site_share *share = &mt_retained_sites.shares[i];
        int32_t nobody = 0;
        if (!MT_LOAD(share->pid) && atomic_compare_exchange_strong(&share->pid, &nobody, pid)) {
            mt_retained *added = &mt_retained_sites.all[mt_retained_sites.count++];
            *added = (mt_retained){.share = share, .owner.mirror = share->bytes};
            return added;
        }
    }
    return NULL;
}

/* The site's own; else one that holds nothing of this epoch; else a new one; else NULL. */
static mt_retained *find_or_add(mt_site_id site)
{
    mt_retained *spare = NULL;
    for (int i = 0; i < mt_retained_sites.count; i++) {
        mt_retained *at = &mt_retained_sites.all[i];
        if (at->site.epoch == site.epoch && at->site.number == site.number) {
            return at;
        }
        bool is_empty = at->site.number && !mt_owner_bytes(&at->owner);
        spare = !at->loans && (at->site.epoch != site.epoch || is_empty) ? at : spare;
    }
    spare = spare ? spare : add_site();
    if (spare) {
        mt_samples_forget(&spare->owner);
        spare->site = site;
        atomic_store(&spare->share->site, site);
    }
    return spare;
}

mt_retained *mt_retained_of(mt_site_id site)
{
    if (!site.epoch || !mt_retained_sites.shares) {
        return NULL;
    }
    /* The one of last resort is made first, while there is room for it. */
    mt_retained *rest = find_or_add((mt_site_id){0, site.epoch});
    mt_retained *own = find_or_add(site);
    return own ? own : rest;
}

void mt_retained_lend(mt_retained *heir, mt_estimate *estimate)
{
    if (heir && !estimate->heir) {
        heir->loans++;
        estimate->heir = heir;
        mt_owner_set_mirror(&estimate->lasting, heir->owner.mirror);
    }
}

void mt_retained_inherit(mt_estimate *estimate)
{
    if (estimate->heir) {
        mt_samples_transfer(&estimate->lasting, &estimate->heir->owner);
        estimate->heir->loans--;
        estimate->heir = NULL;
    }
}
