/* Perl's frames: the statement under way, and the context stack. */
#ifdef HAVE_PERL
#define PERL_NO_GET_CONTEXT
#define PERL_NO_INLINE_FUNCTIONS
#include <EXTERN.h>
#include <perl.h>
#endif

#include "probe/heap.h"
#include "probe/stack.h"
#include "runtime/perl_heap.h"
#include "runtime/runtime.h"

#ifdef HAVE_PERL

#ifndef CxEVALBLOCK
#define CxEVALBLOCK CxTRYBLOCK /* its name before 5.34 */
#endif

static struct {
    MT_POINTER_TO(PL_version);
    MT_POINTER_TO(PL_interp_size);
    MT_POINTER_TO(PL_thr_key);
} perl;

static mt_chars chars_of(mt_script_walk *walk, const HEK *name)
{
    return MT_CAN_READ(walk, name) ? (mt_chars){HEK_KEY(name), (size_t)HEK_LEN(name)}
                                   : (mt_chars){0};
}

static mt_chars name_of(mt_script_walk *walk, const CV *sub)
{
    const XPVCV *body = MT_CAN_READ(walk, sub) && SvTYPE(sub) == SVt_PVCV ? SvANY(sub) : NULL;
    if (!MT_CAN_READ(walk, body)) {
        return (mt_chars){0};
    }
    if (body->xcv_flags & CVf_NAMED) {
        return chars_of(walk, body->xcv_gv_u.xcv_hek);
    }
    const GV *glob = body->xcv_gv_u.xcv_gv;
    const XPVGV *glob_body = MT_CAN_READ(walk, glob) && isGV_with_GP(glob) ? SvANY(glob) : NULL;
    return chars_of(walk, MT_CAN_READ(walk, glob_body) ? glob_body->xiv_u.xivu_namehek : NULL);
}

static bool add_frame(mt_script_walk *walk, const COP *statement, const CV *sub)
{
    /* Line 0 is that of the C code that called into Perl. */
    return !MT_CAN_READ(walk, statement) || !CopLINE(statement) ||
           mt_walk_add(walk, &(mt_script_frame){.file = {CopFILE(statement), SIZE_MAX},
                                                .function = name_of(walk, sub),
                                                .line = CopLINE(statement)});
}

/* A sub's context, and that of a file or string being evaluated, holds the statement that called
 * it. Sorting, tying and signals each run on a context stack of their own. */
static void read_frames(mt_script_walk *walk)
{
    /* Perl's C frames are on this thread's stack, so its context is not another thread's now. */
    PerlInterpreter *my_perl = pthread_getspecific(*perl.PL_thr_key);
    if (!MT_CAN_READ(walk, my_perl) || PL_phase == PERL_PHASE_CONSTRUCT ||
        PL_phase == PERL_PHASE_DESTRUCT) {
        return;
    }
    const COP *statement = PL_curcop;
    for (const PERL_SI *stack = PL_curstackinfo;
         MT_CAN_READ(walk, stack) && mt_walk_goes_on(walk) && !mt_heap_is_moving(stack->si_cxstack);
         stack = stack->si_prev) {
        for (I32 i = stack->si_cxix; i >= 0 && mt_walk_goes_on(walk); i--) {
            const PERL_CONTEXT *context = &stack->si_cxstack[i];
            if (!MT_CAN_READ(walk, context)) {
                return;
            }
            bool is_sub = CxTYPE(context) == CXt_SUB;
            if (is_sub || (CxTYPE(context) == CXt_EVAL && !CxEVALBLOCK(context))) {
                if (!add_frame(walk, statement, is_sub ? context->blk_sub.cv : NULL)) {
                    return;
                }
                statement = context->blk_oldcop;
            }
        }
    }
    add_frame(walk, statement, NULL);
}

static bool is_as_built(void)
{
    return MT_FIND(perl, PL_version) && *perl.PL_version == PERL_VERSION &&
           MT_FIND(perl, PL_interp_size) && *perl.PL_interp_size == sizeof(PerlInterpreter) &&
           MT_FIND(perl, PL_thr_key);
}

static void bind_heap(void)
{
    if (is_as_built()) {
        mt_perl_heap_bind();
    }
}

static bool start(void)
{
    static mt_frame_reader reader = {.read = read_frames};
    if (!is_as_built()) {
        return false;
    }
    reader.interpreter = reader.loop = dlsym(RTLD_DEFAULT, "Perl_runops_standard");
    mt_stacks_add_reader(&reader);
    return true;
}

#endif

const mt_runtime mt_perl = {
    .name = "Perl",
    .symbol = "perl_alloc",
#ifdef HAVE_PERL
    .version = MT_VERSION(PERL_REVISION, PERL_VERSION),
    .bind = bind_heap,
    .start = start,
    .sampled = mt_perl_heap_sampled,
#endif
};
