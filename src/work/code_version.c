#include "work/code_version.h"

#include "base/hash.h"

#include <string.h>

static void free_code(struct hub *hub, struct module_code *code) {
    memory_free(&hub->memory, code, sizeof *code + strlen(code->name) + 1 + code->size);
}

static void release_code_version(struct shared *shared, struct list *orphans) {
    (void)orphans;
    if (!shared_drop(shared)) return;
    struct code_version *code_version = CONTAINER_OF(shared, struct code_version, shared);
    struct hub *hub = shared->hub;
    for (size_t i = 0; i < CODE_VERSION_BUCKETS; i++) {
        for (struct module_code *code = code_version->buckets[i], *next; code; code = next) {
            next = code->next;
            free_code(hub, code);
        }
    }
    memory_free(&hub->memory, code_version,
                sizeof *code_version + strlen(code_version->path) + strlen(code_version->cpath) + 2);
    hub_release(hub);
}

struct code_version *code_version_create(struct hub *hub, uint32_t reloads, const char *path,
                                         const char *cpath) {
    size_t path_size = strlen(path) + 1, cpath_size = strlen(cpath) + 1;
    struct code_version *code_version =
        memory_zeroed(&hub->memory, sizeof *code_version + path_size + cpath_size);
    if (!code_version) return NULL;
    shared_init(&code_version->shared, hub, SHARED_CODE_VERSION, release_code_version);
    code_version->reloads = reloads;
    memcpy(code_version->path, path, path_size);
    code_version->cpath = memcpy(code_version->path + path_size, cpath, cpath_size);
    return code_version;
}

struct module_code *code_version_new_code(struct code_version *code_version, const char *name, size_t size) {
    size_t name_size = strlen(name) + 1;
    struct module_code *code =
        memory_resize(&code_version->shared.hub->memory, NULL, 0, sizeof *code + name_size + size);
    if (!code) return NULL;
    code->size = size;
    code->is_message = false;
    code->bytes = code->name + name_size;
    memcpy(code->name, name, name_size);
    return code;
}

/* Returns the pointer to the module's code, or else the NULL pointer at the end of its bucket. */
static struct module_code **code_slot_locked(struct code_version *code_version, const char *name) {
    struct module_code **slot =
        &code_version->buckets[hash_bytes(0, name, strlen(name)) % CODE_VERSION_BUCKETS];
    while (*slot && strcmp((*slot)->name, name) != 0) slot = &(*slot)->next;
    return slot;
}

bool code_version_add(struct code_version *code_version, struct module_code *code) {
    struct hub *hub = code_version->shared.hub;
    code->next = NULL;
    mutex_lock(&hub->lock);
    struct module_code **slot = code_slot_locked(code_version, code->name), *existing = *slot;
    if (!existing) *slot = code;
    mutex_unlock(&hub->lock);
    if (!existing) return true;
    bool same = existing->size == code->size && memcmp(existing->bytes, code->bytes, code->size) == 0;
    free_code(hub, code);
    return same;
}

const struct module_code *code_version_find(struct code_version *code_version, const char *name) {
    mutex_lock(&code_version->shared.hub->lock);
    const struct module_code *code = *code_slot_locked(code_version, name);
    mutex_unlock(&code_version->shared.hub->lock);
    return code;
}

/* ---- Asking the runtime for a module ---- */

enum { REQUEST_POLL_NS = 200000 };

struct code_request *code_request_create(struct code_version *code_version, const char *name) {
    size_t size = strlen(name) + 1;
    struct code_request *request = memory_zeroed(&code_version->shared.hub->memory, sizeof *request + size);
    if (!request) return NULL;
    request->post.kind = POST_CODE_REQUEST;
    request->code_version = code_version;
    shared_retain(&code_version->shared);
    memcpy(request->name, name, size);
    return request;
}

void code_request_free(struct code_request *request) {
    struct shared *shared = &request->code_version->shared;
    memory_free(&shared->hub->memory, request, sizeof *request + strlen(request->name) + 1);
    shared_release(shared);
}

/* Nothing signals `pause`: the wait on it is only a way to sleep without the lock. */
bool code_request_ask(struct code_request *request, const atomic_bool *cancelled, uint64_t deadline) {
    struct hub *hub = request->code_version->shared.hub;
    struct condition pause;
    if (!condition_open(&pause)) return true;
    request->cancelled = cancelled;
    mutex_lock(&hub->lock);
    if (hub->closed)
        request->has_one_holder = true;
    else
        hub_post_locked(hub, &request->post, true);
    while (!request->has_one_holder && !atomic_load(cancelled) && (!deadline || system_now() < deadline) &&
           !*code_slot_locked(request->code_version, request->name))
        condition_wait_for(&pause, &hub->lock, REQUEST_POLL_NS);
    bool answered = request->has_one_holder;
    request->has_one_holder = true;
    mutex_unlock(&hub->lock);
    condition_close(&pause);
    return answered;
}

bool code_request_is_open(struct code_request *request) {
    struct hub *hub = request->code_version->shared.hub;
    mutex_lock(&hub->lock);
    bool is_open = !request->has_one_holder && !(request->cancelled && atomic_load(request->cancelled)) &&
                   !*code_slot_locked(request->code_version, request->name);
    mutex_unlock(&hub->lock);
    return is_open;
}

void code_request_answer(struct code_request *request) {
    struct hub *hub = request->code_version->shared.hub;
    mutex_lock(&hub->lock);
    bool is_last = request->has_one_holder;
    request->has_one_holder = true;
    mutex_unlock(&hub->lock);
    if (is_last) code_request_free(request);
}
