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
    char name[]; /* The bytes follow the name, in the same block. */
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

#endif
