#include "httpd/features/perl_clones.h"

#include "httpd/child.h"
#include "probe/rebind.h"
#include "runtime/core.h"

static void *(*real_clone)(void *interpreter, uintptr_t flags);

static int64_t background_bytes(void)
{
    return MT_LOAD(mt_self.slot->background[MT_KEPT_HEAP]);
}

/* mod_perl makes one copy at a time, so the background's gain is this copy's size. */
static void *clone_interpreter(void *interpreter, uintptr_t flags)
{
    mt_account *account = mt_thread.account;
    int64_t before = background_bytes();
    mt_core_bind(NULL);
    void *clone = real_clone(interpreter, flags);
    mt_core_bind(account);
    MT_ADD(mt_self.slot->perl_clones, 1);
    MT_ADD(mt_self.slot->perl_clone_bytes, mt_max(mt_subtract(background_bytes(), before), 0));
    return clone;
}

void mt_perl_clones_bind(void)
{
    static const mt_binding binding = {"perl_clone", clone_interpreter, &real_clone,
                                       MT_FROM_ORDINARY};
    mt_rebind_add(&binding, 1);
}
