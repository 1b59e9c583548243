/* A code version fixes the code that workers load: the paths of `require`, the set of standard libraries, and
 * one version of each module's bytecode. All the workers that serve it therefore run the same code. A reload
 * makes a new code version.
 *
 * Code is only ever added, and the first code for a name stays. Any thread may call these functions. */
#ifndef CORORT_WORK_CODE_VERSION_H
#define CORORT_WORK_CODE_VERSION_H

#include "work/message.h"

enum { CODE_VERSION_BUCKETS = 128 };

struct module_code {
    struct module_code *next;
    size_t size;
    char *bytes;
    bool is_message; /* The bytes are those of a message that has the loader and its data, and not a dump. */
    char name[];     /* The bytes follow the name, in the same block. */
};

/* These are bit sets of what the game's state lacks, and so a worker must lack too: standard libraries as
 * globals, standard libraries as modules, and single functions. See libraries_remove. */
struct missing_libraries {
    uint32_t globals, modules;
    uint64_t functions;
};

struct code_version {
    struct shared shared;
    uint32_t reloads;                                  /* The number of reloads before this version. */
    struct module_code *buckets[CODE_VERSION_BUCKETS]; /* The hub's lock guards this hash table. */
    struct missing_libraries missing;
    bool has_own_searchers; /* The game's package.searchers or package.preload may hide a file. */
    const char *cpath;
    char path[]; /* The text of `cpath` follows, in the same block. */
};

/* Returns NULL if there is no memory. */
struct code_version *code_version_create(struct hub *hub, uint32_t reloads, const char *path,
                                         const char *cpath);
/* Returns a block whose `size` bytes the caller fills before code_version_add, or NULL if there is no
 * memory. */
struct module_code *code_version_new_code(struct code_version *code_version, const char *name, size_t size);

/* Takes ownership of `code`. Returns false if the code version already has different code by that name. */
bool code_version_add(struct code_version *code_version, struct module_code *code);
/* Returns NULL if the module has no code yet. The result lasts as long as the code version. */
const struct module_code *code_version_find(struct code_version *code_version, const char *name);

/* ---- Asking the runtime for a module ---- */

/* Only the runtime's state has the game's own searchers, such as one for an archive. So a worker that needs a
 * module which the game has not loaded posts a request, and waits for the next frame. */
struct code_request {
    struct post post;
    struct code_version *code_version; /* The code is added to this. */
    const atomic_bool *cancelled;      /* The job's flag, which may be read until the worker is done. */
    uint64_t job;                      /* The number by which a recording knows the job. */
    bool has_failed;     /* A searcher raised, or its loader is of no use; so no other may stand in. */
    bool has_one_holder; /* The worker or the runtime is done with the request. */
    char problem[512];   /* Why no code was found. */
    char name[];
};

/* Returns NULL if there is no memory. */
struct code_request *code_request_create(struct code_version *code_version, const char *name);
void code_request_free(struct code_request *request);
/* Posts the request, and waits until it is answered, the code has come by another way, `cancelled` is set or
 * `deadline`, unless it is 0, has passed. Returns whether it was answered. If not, the request is no longer
 * the caller's. */
bool code_request_ask(struct code_request *request, const atomic_bool *cancelled, uint64_t deadline);
/* Returns whether the worker still waits for the code. */
bool code_request_is_open(struct code_request *request);
/* Lets the worker go on. The runtime's thread calls this for each POST_CODE_REQUEST. */
void code_request_answer(struct code_request *request);

#endif
