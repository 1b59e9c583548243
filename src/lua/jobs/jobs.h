/* The record of a job, which its two halves hand back and forth. Each field says which half may touch it
 * when. */
#ifndef CORORT_LUA_JOBS_JOBS_H
#define CORORT_LUA_JOBS_JOBS_H

#include "lua/jobs/workers.h"
#include "lua/runtime/runtime.h"
#include "lua/vm/version.h"
#include "work/code_version.h"
#include "work/job.h"

#include <corort/corort.h>

/* The usual small result, which needs no message and cannot fail to arrive. */
struct plain_result {
    enum { PLAIN_ABSENT, PLAIN_NOTHING, PLAIN_BOOLEAN, PLAIN_INTEGER, PLAIN_FLOAT } kind;
    union {
        bool boolean;
        lua_Integer integer;
        lua_Number number;
    };
};

struct script_job {
    struct corort_job base;
    corort_job_options native; /* `run` is NULL for Lua work */
    bool threaded;
    struct code_version *code_version;
    uint64_t number, seed;

    /* Each of these belongs to whichever side is running. */
    struct message *code;   /* the function; for rt.work, the arguments too */
    struct message *input;  /* what switch hands over */
    struct message *output; /* what is handed back; after a failure, the error and its traceback */
    struct plain_result result;
    bool begun;
    bool failed; /* with no output, for want of memory */
    struct worker *worker;

    /* For the runtime's thread alone. */
    struct object *object; /* NULL once that has ended */
    bool away;             /* the work half has control, or what it sent is yet to be delivered */
    bool over;             /* it has come back finished */

    struct inline_message inline_message; /* for `code`. It comes last, and is not zeroed */
};

/* Jobs as the runtime's thread sees them: rt.work, rt.threaded, and native work from C. Results arrive when a
 * frame begins, a kill never blocks, and an error that nobody is left to receive is reported. */

/* Pushes its handle. `release` is called even if this raises. */
void job_push_native(struct corort *rt, lua_State *L, const corort_job_options *options);

/* For one that came in the mail. */
void job_come_home(struct corort *rt, lua_State *L, struct corort_job *base);

/* Cancels the jobs that objects still have, and lets go of them. */
void jobs_detach(struct corort *rt, lua_State *L);

/* What other threads have sent to the runtime. It is opened only when a frame begins, in the order in
 * which it came. */

/* For the start of a frame. */
void mail_deliver(struct corort *rt, lua_State *L);
/* Acts on one post, which is in no list. While `closing`, it only frees what the post holds. */
void mail_open(struct corort *rt, lua_State *L, struct post *post, bool closing);

/* Stops every job, waits a bounded time for them, and closes the hub. False if one had to be left behind. */
bool mail_shut_down(struct corort *rt, lua_State *L);

/* The work half of a job as it runs in a worker. */

/* One burst of Lua work. */
enum burst_end worker_run(struct corort_job *base);

extern const luaL_Reg WORKER_FUNCTIONS[];

#endif
