/* The C functions that scenes call: native jobs, and promises that another thread settles. */
#include "orders.h"

#include <lauxlib.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct sum_job {
    corort_buffer *bytes;
    bool endless;
    lua_Integer sum;
} sum_job;

static void sum_bytes(void *user, corort_job *job) {
    sum_job *self = user;
    const unsigned char *bytes = corort_buffer_read(self->bytes);
    size_t size = corort_buffer_size(self->bytes);
    for (size_t i = 0; i < size; i++) {
        self->sum += bytes[i];
        corort_job_progress(job, (double)i, (double)size);
    }
    while (self->endless && !corort_job_cancelled(job)) nap(50);
}

static int push_sum(void *user, lua_State *L) {
    sum_job *self = user;
    CHECK(!self->endless);
    COUNT(jobs_finished);
    lua_pushinteger(L, self->sum);
    return 1;
}

static void free_sum(void *user) {
    sum_job *self = user;
    corort_buffer_release(self->bytes);
    free(self);
    COUNT(jobs_released);
}

/* native_sum(buffer, dedicated, endless) */
static int native_sum(lua_State *L) {
    sum_job *self = calloc(1, sizeof *self);
    CHECK(self);
    self->bytes = corort_to_buffer(L, 1);
    self->endless = lua_toboolean(L, 3);
    corort_buffer_retain(self->bytes);

    corort_job_options options = CORORT_INIT(corort_job_options);
    options.dedicated = lua_toboolean(L, 2);
    options.run = sum_bytes;
    options.finish = push_sum;
    options.release = free_sum;
    options.user = self;
    COUNT(jobs_started);
    corort_push_job(L, &options);
    return 1;
}

static int finalize_box(lua_State *L) {
    free(*(void **)lua_touserdata(L, 1));
    COUNT(boxes_finalized);
    return 0;
}

/* box(): a userdata that owns memory. */
static int box(lua_State *L) {
    *(void **)lua_newuserdatauv(L, sizeof(void *), 0) = malloc(1);
    luaL_newmetatable(L, "box");
    lua_pushcfunction(L, finalize_box);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    COUNT(boxes_made);
    return 1;
}

typedef struct request {
    struct request *next;
    corort_promise *promise;
    lua_Integer number;
} request;

static pthread_t settler;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static request *requests;
static bool stopping;

/* ask(n): a promise that is resolved with n, rejected or cancelled, as n % 3 is 0, 1 or 2. */
static int ask(lua_State *L) {
    lua_Integer number = luaL_checkinteger(L, 1);
    corort_promise *promise = corort_push_promise(L);
    request *fresh = malloc(sizeof *fresh);
    CHECK(fresh);
    COUNT(promises_made);
    pthread_mutex_lock(&lock);
    *fresh = (request){requests, promise, number};
    requests = fresh;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    return 1;
}

static corort_status settle(const request *asked) {
    const corort_value values[] = {{CORORT_INTEGER, .as.integer = asked->number},
                                   {CORORT_STRING, .as.string = {"answer", 6}}};
    switch (asked->number % 3) {
    case 0: return corort_promise_resolve(asked->promise, values, 2);
    case 1: return corort_promise_reject(asked->promise, "expected failure");
    default: return corort_promise_cancel(asked->promise);
    }
}

static request *next_request(void) {
    pthread_mutex_lock(&lock);
    while (!requests && !stopping) pthread_cond_wait(&changed, &lock);
    request *taken = requests;
    if (taken) requests = taken->next;
    pthread_mutex_unlock(&lock);
    return taken;
}

static void *settle_requests(void *unused) {
    for (request *asked = next_request(); asked; asked = next_request()) {
        nap((long)(asked->number % 300));
        corort_status status = settle(asked);
        CHECK(status == CORORT_OK || status == CORORT_ERROR_STALE);
        if (status == CORORT_OK) COUNT(promises_settled);
        if (status == CORORT_ERROR_STALE) COUNT(promises_stale);
        free(asked);
    }
    return unused;
}

void start_settler(void) {
    CHECK(pthread_create(&settler, NULL, settle_requests, NULL) == 0);
}

void stop_settler(void) {
    pthread_mutex_lock(&lock);
    stopping = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    pthread_join(settler, NULL);
}

void bind_natives(lua_State *L) {
    lua_register(L, "native_sum", native_sum);
    lua_register(L, "ask", ask);
    lua_register(L, "box", box);
}
