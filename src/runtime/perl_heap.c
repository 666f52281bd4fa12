#include "runtime/perl_heap.h"

#define PERL_NO_GET_CONTEXT
#define PERL_NO_INLINE_FUNCTIONS
#include <EXTERN.h>
#include <perl.h>

#include "account/account.h"
#include "account/kept_routes.h"
#include "account/sampling.h"
#include "probe/rebind.h"
#include "runtime/spares.h"

enum {
    IN_SOME_VARIABLE, /* if in any; `holder` is the pad of the sub that allocated it */
    IN_VARIABLE,      /* `holder` is that variable */
    ARENA,
    TAKEN_ARENA
};

enum {
    VALUE_BYTES = 128, /* of arena, generously: a head, a body and a hash entry */
    MOST_INTERPRETERS = 61
};

static struct {
    I32 (*call)(PerlInterpreter *, SV *, I32);
    int (*destruct)(PerlInterpreter *);
    SV *(*more_heads)(PerlInterpreter *);
    void *(*more_bodies)(PerlInterpreter *, svtype, size_t, size_t);
} real;

static pthread_key_t running; /* the interpreter in which this thread runs a handler */
static bool is_bound;
static mt_spares spares;

/* Each interpreter's high-water mark of live values after a handler. */
static struct {
    _Atomic(const PerlInterpreter *) interpreter;
    mt_word values;
} high_water_marks[MOST_INTERPRETERS];

typedef struct {
    const PerlInterpreter *interpreter;
    int64_t new_values; /* by which the handler has raised that mark */
} review;

void mt_perl_heap_sampled(const void *block, int64_t weight)
{
    PerlInterpreter *my_perl = is_bound ? pthread_getspecific(running) : NULL;
    if (my_perl) {
        mt_spares_watch(&spares, (mt_spare){block, weight, .kind = IN_SOME_VARIABLE,
                                            .interpreter = my_perl, .holder = PL_comppad});
    }
}

static void note_arena(const PerlInterpreter *my_perl, const void *arena)
{
    if (mt_ledger_may_hold(&mt_the_ledger, (uintptr_t)arena)) {
        mt_spares_watch(&spares,
                        (mt_spare){arena, .was_idle = true, .kind = ARENA, .interpreter = my_perl});
    }
}

static SV *wrap_more_sv(PerlInterpreter *my_perl)
{
    SV *value = real.more_heads(my_perl);
    note_arena(my_perl, PL_sv_arenaroot);
    return value;
}

static void *wrap_more_bodies(PerlInterpreter *my_perl, svtype type, size_t size, size_t arena_size)
{
    void *arena = real.more_bodies(my_perl, type, size, arena_size);
    note_arena(my_perl, arena);
    return arena;
}

/* A value's head can be read even after it is freed, since arenas are never given back. */
static const SV *variable_with(const AV *pad, const void *block)
{
    for (SSize_t i = 0; pad && SvTYPE(pad) == SVt_PVAV && i <= AvFILLp(pad); i++) {
        const SV *variable = AvARRAY(pad)[i];
        if (variable && variable->sv_u.svu_pv == block) {
            return variable;
        }
    }
    return NULL;
}

static bool is_idle(const SV *variable, const void *block)
{
    if (!variable || variable->sv_u.svu_pv != block || SvREFCNT(variable) != 1 ||
        !(SvFLAGS(variable) & (SVs_PADTMP | SVs_PADSTALE))) {
        return false;
    }
    return SvTYPE(variable) > SVt_PVMG || !SvIsCOW(variable) || !SvLEN(variable) ||
           !CowREFCNT(variable);
}

/* The route with the most temporary data allocates the next arena, but routes that keep values fill
 * it. So an arena is charged to one of those at random, in proportion to what each keeps. */
static mt_spare_state look(mt_spare *spare, void *context)
{
    const review *self = context;
    if (spare->interpreter != self->interpreter) {
        return MT_SPARE_ELSEWHERE;
    }
    switch (spare->kind) {
    case ARENA:
        if (mt_random(&mt_thread.random) * (double)spare->weight >
            (double)(self->new_values * VALUE_BYTES)) {
            return MT_SPARE_IDLE;
        }
        spare->kind = TAKEN_ARENA;
        return MT_SPARE_IN_USE;
    case IN_SOME_VARIABLE:
        spare->holder = variable_with(spare->holder, spare->block);
        spare->kind = IN_VARIABLE;
        return is_idle(spare->holder, spare->block) ? MT_SPARE_IDLE : MT_SPARE_NEVER;
    case IN_VARIABLE:
        return is_idle(spare->holder, spare->block) ? MT_SPARE_IDLE : MT_SPARE_IN_USE;
    default:
        return MT_SPARE_NEVER;
    }
}

static int64_t raise_high_water_mark(PerlInterpreter *my_perl)
{
    size_t place = (uintptr_t)my_perl / sizeof(void *) % MOST_INTERPRETERS;
    bool is_known = atomic_exchange(&high_water_marks[place].interpreter, my_perl) == my_perl;
    int64_t rise = PL_sv_count - MT_LOAD(high_water_marks[place].values);
    if (rise > 0 || !is_known) {
        MT_STORE(high_water_marks[place].values, PL_sv_count);
    }
    return is_known ? mt_max(rise, 0) : 0;
}

/* Tracks only a handler's call, which is outermost and has G_EVAL. Others may longjmp. */
static I32 wrap_call_sv(PerlInterpreter *my_perl, SV *sub, I32 flags)
{
    if (!(flags & G_EVAL) || cxstack_ix >= 0 || PL_curstackinfo->si_prev ||
        PL_phase != PERL_PHASE_RUN) {
        return real.call(my_perl, sub, flags);
    }
    void *outer = pthread_getspecific(running);
    pthread_setspecific(running, my_perl);
    I32 count = real.call(my_perl, sub, flags);
    pthread_setspecific(running, outer);
    mt_spares_review(&spares, look, &(review){my_perl, raise_high_water_mark(my_perl)});
    return count;
}

/* Under a threaded MPM, mod_perl replaces each interpreter after so many requests. */
static int wrap_destruct(PerlInterpreter *my_perl)
{
    mt_kept_routes_interpreter_ends();
    int status = real.destruct(my_perl);
    mt_kept_routes_interpreter_ended();
    return status;
}

void mt_perl_heap_bind(void)
{
    static const mt_binding functions[] = {
        {"Perl_call_sv", wrap_call_sv, &real.call, MT_FROM_ORDINARY},
        {"perl_destruct", wrap_destruct, &real.destruct, MT_FROM_ORDINARY},
        {"Perl_more_sv", wrap_more_sv, &real.more_heads, MT_FROM_ORDINARY},
        {"Perl_more_bodies", wrap_more_bodies, &real.more_bodies, MT_FROM_ORDINARY}};
    is_bound =
        !pthread_key_create(&running, NULL) && !mt_rebind_add(functions, MT_COUNT_OF(functions));
}
