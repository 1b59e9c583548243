/* Objects and handles. An object is a node together with the fields that the Lua layer needs. A handle is the
 * userdata through which scripts refer to an object.
 *
 *     handle, in Lua's memory                             object, in the scheduler's slab
 *       index, generation   ---------- by id ---------->    struct node
 *       status, results     <-- by slot; see handle.h --    wait, traits, pins, own
 *
 * Invariants:
 * - A handle holds an id and no pointer, so it stays safe to use after its object is freed.
 * - The outcome is stored in the handle, so it outlives the object.
 * - Any script may kill an object. C code that uses an object after running a script must pin it first. */
#ifndef CORORT_LUA_RUNTIME_OBJECT_H
#define CORORT_LUA_RUNTIME_OBJECT_H

#include "lua/vm/anchors.h"
#include "lua/vm/pack.h"
#include "lua/vm/sites.h"
#include "scheduler/wait.h"

enum trait {
    TRAIT_TICKS = 1 << 0,       /* A number that the task yields counts frames. */
    TRAIT_MAIN = 1 << 1,        /* A failure of the object ends the program. */
    TRAIT_RAISES = 1 << 2,      /* The task waits in a function that can raise, not in a bare yield. */
    TRAIT_CLAIM = 1 << 3,       /* The waiter has a claim; see waiting.h. */
    TRAIT_SKIPPABLE = 1 << 4,   /* A skip ends the current wait. */
    TRAIT_KEYED = 1 << 5,       /* The object must stay findable by its key. */
    TRAIT_REMEMBERED = 1 << 6,  /* An on_end callback may yet start work that the object would own. */
    TRAIT_WEAK_HANDLE = 1 << 7, /* The handle is held weakly; see release.h. */
};

struct object {
    union {
        struct node node;
        struct { /* These fields lie in the node's `guest`. */
            char before_guest[offsetof(struct node, guest)];
            /* The kind decides what `body` holds. Examples are a task's coroutine, a timer's call, a
             * combinator's results, the value that an entry waits for, and a scope's table of keys. */
            anchor body;
            anchor subject; /* The value that the current wait is for. */
            anchor name, watchers;
            struct site site;
            union {
                uint32_t
                    listening_since; /* The runtime's `signal_epoch` when it began to listen to a signal. */
                uint32_t
                    serial; /* For a kind that is activated (kind.h): it rises from one object to the next. */
            };
            /* A task needs these two to survive a foreign resume; see wait_call.h. */
            uint32_t stack_height;
            lua_KFunction continuation;
        };
    };
    uint8_t wait, traits; /* An enum wait, and the bits of enum trait. */
    uint16_t pins;        /* The number of C functions that are using the object. */
    uint32_t since;       /* The object_stamp of when the current wait began. */
    uint64_t own[3];      /* The kind's own fields; see DEFINE_OWN. The first word starts as 0. */
};

_Static_assert(offsetof(struct object, node) == 0, "object_of is a cast");
_Static_assert(offsetof(struct object, continuation) + sizeof(lua_KFunction) <= offsetof(struct node, parent),
               "the fields of an object must fit in `guest`");
_Static_assert(sizeof(void *) != 8 || (offsetof(struct node, deadline) == (size_t)2 * CACHE_LINE &&
                                       sizeof(struct object) == (size_t)3 * CACHE_LINE),
               "what a resume touches must be one cache line");

/* Defines `function`, which returns an object's `own` as a pointer to `struct tag`. */
#define DEFINE_OWN(tag, function)                                                                            \
    _Static_assert(sizeof(struct tag) <= sizeof(((struct object *)0)->own) &&                                \
                       _Alignof(struct tag) <= _Alignof(uint64_t),                                           \
                   "a kind's fields must fit in `own`");                                                     \
    static inline struct tag *function(const struct object *object) {                                        \
        return (void *)object->own;                                                                          \
    }

/* A head is a small first result that is stored in the handle itself, before the packed results. So a race
 * can return a position and one value without a table. HEAD_ONE to LAST_HEAD stand for the integers from
 * 1. */
enum head { HEAD_NONE, HEAD_FALSE, HEAD_TRUE, HEAD_ONE, LAST_HEAD = 7 };

/* Once the object has ended, the first user value of its handle holds the packed results, a failure or a
 * tombstone. A promise begins with this struct too. */
struct handle {
    uint64_t index : NODE_INDEX_BITS;
    uint64_t status : 3; /* An enum status. While the object exists, use status_at. */
    uint64_t generation : NODE_GENERATION_BITS;
    uint64_t pack : 2; /* The enum pack of the results. */
    uint64_t head : 3; /* An enum head. */
};
_Static_assert(sizeof(struct handle) == 8, "a handle and its Lua header must be one cache line");
_Static_assert(STATUS_CANCELLED < 1 << 3 && PACK_NIL < 1 << 2, "a status and a pack must fit in a handle");

/* This user value of a handle holds its name. A handle without a name may lack it. */
enum { HANDLE_NAME = 2 };

static inline uint64_t handle_id(const struct handle *handle) {
    return (uint64_t)handle->generation << 32 | handle->index;
}

static inline struct object *object_of(struct node *node) {
    return (struct object *)node;
}

/* Returns the coarse time of the object's timeline. */
static inline uint32_t object_stamp(const struct object *object) {
    return object->node.clock->timeline->coarse_time;
}

static inline bool object_is_active(const struct object *object) {
    return node_is_active(&object->node);
}

static inline bool object_is_killed(const struct object *object) {
    return object->node.flags & NODE_KILLED;
}

/* Returns whether the object is active, and nothing would have to be told or kept if it ended. */
static inline bool object_is_unnoticed(const struct object *object) {
    return object_is_active(object) && list_empty(&object->node.waiters) && !object->watchers &&
           !object->node.newest_child && !object->pins && !(object->traits & TRAIT_REMEMBERED);
}

/* Returns the object itself if it is a managed task, or else its nearest owner that is one, or NULL. A
 * managed task is a task whose waits a part looks after. */
static inline struct object *managed_task_above(const struct object *object) {
    struct node *node = (struct node *)&object->node;
    while (node && !(node->flags & NODE_MANAGED)) node = node->parent;
    return object_of(node);
}

/* Keeps the object from being freed until object_unpin. It can still be killed. */
static inline void object_pin(struct object *object) {
    INVARIANT(object->pins < UINT16_MAX);
    object->pins++;
}

#endif
