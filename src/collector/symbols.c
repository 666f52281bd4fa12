#include "collector/symbols.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/debug_info.h"

static const apr_interval_time_t LONGEST_READING = 30 * APR_USEC_PER_SEC;
static const int64_t MOST_READING_BYTES = 2048 * MT_MIB; /* of address space, mapped files too */

/* A full table is emptied at most this often, or it would thrash. */
static const apr_interval_time_t BETWEEN_RESETS = 600 * APR_USEC_PER_SEC;

typedef enum {
    UNTRIED,
    WORTH_ANOTHER_LOOK, /* it had no lines before the reload, but may have a debug package now */
    UNREADABLE
} binary_state;

static binary_state states[MT_SYMBOL_BINARIES + 1];
static int64_t askings_seen = -1;
static apr_time_t reset_time;

/* The process that reads a binary now. */
static struct {
    pid_t pid; /* 0 if there is none */
    int pipe;  /* closes when it ends, after one byte if all went well */
    uint32_t binary;
    mt_stored_binary stored;
    /* The only memory that it shares with the collector, which does not trust it. The reader parses
     * files that an agent can name, so httpd/inheritance.h unmaps the segment in it. */
    mt_symbols *table;
    apr_time_t deadline;
} reader;

/* Without a build-id, only its ctime shows that the file is the one that was loaded. */
static bool may_be_replaced(const mt_binary *binary, apr_time_t started)
{
    struct stat file;
    return !*binary->build_id && !stat(binary->path, &file) &&
           apr_time_make(file.st_ctim.tv_sec, file.st_ctim.tv_nsec / 1000) >= started;
}

/* In the reader, whose table has questions about one binary only. */
static void read_binary(const mt_collector *collector, const mt_binary *binary)
{
    const char *problem = "has no build-id, and has changed since httpd started";
    const mt_debug_info *info =
        may_be_replaced(binary, collector->segment->started)
            ? NULL
            : mt_debug_info_open(collector->scratch, binary, NULL, &problem);
    const char *advice = !info                           ? problem
                         : mt_debug_info_has_lines(info) ? NULL
                                                         : mt_debug_info_advice(info);
    bool has_advised = false;
    for (uint32_t i = 1; i <= MT_SYMBOL_QUESTIONS; i++) {
        mt_symbol_question question;
        if (mt_symbols_question(reader.table, i, &question)) {
            if (!has_advised) {
                mt_symbols_advise(reader.table, question.binary, advice);
                has_advised = true;
            }
            const mt_frame frame = {.binary = binary, .offset = question.offset};
            mt_symbols_answer(reader.table, i, info ? mt_debug_info_resolve(info, &frame) : NULL);
        }
    }
}

static void close_from(int first)
{
#ifdef SYS_close_range
    if (!syscall(SYS_close_range, first, UINT_MAX, 0)) {
        return;
    }
#endif
    for (long descriptor = first, end = sysconf(_SC_OPEN_MAX); descriptor < end; descriptor++) {
        close((int)descriptor);
    }
}

static _Noreturn void run_reader(const mt_collector *collector, const mt_binary *binary,
                                 pid_t parent, int pipe)
{
    prctl(PR_SET_NAME, "memtrack-lines");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int done = dup2(pipe, STDERR_FILENO + 1);
    close_from(done + 1);
    rlim_t bytes =
        (rlim_t)(mt_max(mt_process_size_of(getpid()).vsize_bytes, 0) + MOST_READING_BYTES);
    setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (getppid() == parent) {
        read_binary(collector, binary);
    }
    _exit(write(done, "", 1) != 1);
}

/* Copies the binary's open questions to the reader's table, and with `again` the answered ones too.
 * Any answers that the reader's table has are copied back to the segment. */
static void exchange(const mt_collector *collector, const mt_binary *binary, bool again)
{
    mt_symbols *symbols = collector->segment->symbols;
    apr_array_header_t *frames = apr_array_make(collector->scratch, 1, sizeof(mt_frame));
    for (uint32_t i = 1; i <= MT_SYMBOL_QUESTIONS; i++) {
        mt_symbol_question question;
        if (mt_symbols_question(symbols, i, &question) && question.binary == reader.binary &&
            (again || !mt_symbols_is_answered(symbols, i))) {
            const mt_frame frame = {.binary = binary, .offset = question.offset};
            apr_array_clear(frames);
            if (mt_symbols_resolve_frame(reader.table, &frame, frames)) {
                const mt_frame *first = &APR_ARRAY_IDX(frames, 0, mt_frame);
                bool is_known = frames->nelts > 1 || first->function || first->file;
                mt_symbols_answer(symbols, i, is_known ? frames : NULL);
            }
        }
    }
}

static bool start_reader(const mt_collector *collector, uint32_t number)
{
    mt_symbols *symbols = collector->segment->symbols;
    if (!mt_symbols_binary(symbols, number, &reader.stored)) {
        states[number] = UNREADABLE;
        return false;
    }
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK)) {
        return false;
    }
    reader.table =
        mmap(NULL, sizeof *reader.table, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    reader.binary = number;
    pid_t parent = getpid(), pid = -1;
    if (reader.table != MAP_FAILED) {
        const mt_binary binary = {reader.stored.path, reader.stored.build_id};
        exchange(collector, &binary, mt_symbols_has_advice(symbols, number));
        if ((pid = fork()) == 0) {
            run_reader(collector, &binary, parent, ends[1]);
        }
        if (pid < 0) {
            munmap(reader.table, sizeof *reader.table);
        }
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return false;
    }
    reader.pid = pid;
    reader.pipe = ends[0];
    reader.deadline = collector->now + LONGEST_READING;
    return true;
}

static void end_reader(const mt_collector *collector)
{
    char byte;
    ssize_t count = read(reader.pipe, &byte, 1);
    if (count < 0) {
        kill(reader.pid, SIGKILL); /* it still holds the pipe, so the pid is still its own */
    }
    bool went_well = count == 1;
    states[reader.binary] = went_well ? UNTRIED : UNREADABLE;
    const mt_binary binary = {reader.stored.path, reader.stored.build_id};
    const char *advice = went_well ? mt_symbols_advice(reader.table, &binary, collector->scratch)
                                   : "has debug information that is damaged, or too large to read";
    mt_symbols_advise(collector->segment->symbols, reader.binary, advice);
    exchange(collector, &binary, !advice);
    munmap(reader.table, sizeof *reader.table);
    close(reader.pipe);
    reader.pid = 0;
    askings_seen = -1;
}

/* 0 if none needs reading. */
static uint32_t next_binary(mt_symbols *symbols)
{
    for (uint32_t i = 1; i <= MT_SYMBOL_QUESTIONS; i++) {
        mt_symbol_question question;
        if (!mt_symbols_is_answered(symbols, i) && mt_symbols_question(symbols, i, &question)) {
            if (states[question.binary] != UNREADABLE) {
                return question.binary;
            }
            mt_symbols_answer(symbols, i, NULL);
        }
    }
    for (uint32_t i = 1; i <= MT_SYMBOL_BINARIES; i++) {
        if (states[i] == WORTH_ANOTHER_LOOK) {
            return i;
        }
    }
    return 0;
}

static void look_for_questions(const mt_collector *collector)
{
    mt_symbols *symbols = collector->segment->symbols;
    if (reader.pid && collector->now > reader.deadline) {
        end_reader(collector);
    }
    if (reader.pid) {
        return;
    }
    if (MT_LOAD(symbols->is_full) && collector->now - reset_time > BETWEEN_RESETS) {
        reset_time = collector->now;
        memset(states, 0, sizeof states);
        mt_symbols_reset(symbols);
    }
    int64_t askings = atomic_load(&symbols->askings);
    if (askings && askings != askings_seen) {
        uint32_t binary = next_binary(symbols);
        askings_seen = !binary || start_reader(collector, binary) ? askings : -1;
    }
}

static void start(const mt_collector *collector)
{
    /* The kernel reaps them, so that one that is stuck on a disk is never waited for. */
    signal(SIGCHLD, SIG_IGN);
    for (uint32_t i = 1; i <= MT_SYMBOL_BINARIES; i++) {
        states[i] =
            mt_symbols_has_advice(collector->segment->symbols, i) ? WORTH_ANOTHER_LOOK : UNTRIED;
    }
}

static int reader_pipe(void)
{
    return reader.pid ? reader.pipe : -1;
}

const mt_duty mt_symbols_duty = {
    .start = start, .descriptor = reader_pipe, .read = end_reader, .flush = look_for_questions};
