/* The record of a job, which its two halves hand back and forth. Each field says which half may touch it
 * when. */
#ifndef CORORT_LUA_JOBS_RECORD_H
#define CORORT_LUA_JOBS_RECORD_H

#include "lua/vm/version.h"
#include "work/edition.h"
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
    struct edition *edition;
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

    struct lodging lodging; /* for `code`. It comes last, and is not zeroed */
};

#endif
