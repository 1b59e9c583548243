/* An code version: the paths of `require`, the standard libraries, and one fixed version of each module's
 * code, for all the workers that serve it. Code is only ever added, and the first for a name stands. Any
 * thread may call these. */
#ifndef CORORT_WORK_CODE_VERSION_H
#define CORORT_WORK_CODE_VERSION_H

#include "work/message.h"

enum { CODE_VERSION_BUCKETS = 128 };

struct module_code {
    struct module_code *next;
    size_t size;
    char *bytes;
    char name[]; /* the bytes follow */
};

/* A bit for each standard library that the game lacks as a global or as a module, and for each function. */
struct missing_libraries {
    uint32_t globals, modules;
    uint64_t functions;
};

struct code_version {
    struct shared shared;
    uint32_t reloads;                                  /* how many had happened when it was made */
    struct module_code *buckets[CODE_VERSION_BUCKETS]; /* under the hub's lock */
    struct missing_libraries missing;
    const char *cpath;
    char path[]; /* the cpath follows */
};

/* These two return NULL without memory. */
struct code_version *code_version_create(struct hub *hub, uint32_t reloads, const char *path,
                                         const char *cpath);
/* For the caller to fill with bytes and give to code_version_add. */
struct module_code *code_version_new_code(struct code_version *code_version, const char *name, size_t size);

/* Takes the code. False if the code version already has other code by that name. */
bool code_version_add(struct code_version *code_version, struct module_code *code);
/* NULL if there is none yet. It lasts as long as the code version. */
const struct module_code *code_version_find(struct code_version *code_version, const char *name);

#endif
