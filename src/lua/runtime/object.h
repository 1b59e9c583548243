/* A node as Lua sees it: the object that the runtime keeps, and the handle that scripts keep. A handle
 * names its object by id, so it stays safe to use after the object is freed. */
#ifndef CORORT_LUA_RUNTIME_OBJECT_H
#define CORORT_LUA_RUNTIME_OBJECT_H

#include "lua/vm/anchors.h"
#include "lua/vm/pack.h"
#include "lua/vm/sites.h"
#include "scheduler/wait.h"

enum trait {
    TRAIT_TICKS = 1 << 0,      /* a yielded number counts frames */
    TRAIT_MAIN = 1 << 1,       /* its failure ends the program */
    TRAIT_RAISES = 1 << 2,     /* it waits in a function that can raise, not in a plain yield */
    TRAIT_CLAIM = 1 << 3,      /* it was woken for a failure, a value or room that it has yet to take */
    TRAIT_SKIPPABLE = 1 << 4,  /* a skip ends its wait */
    TRAIT_KEYED = 1 << 5,      /* a key must be able to find it */
    TRAIT_REMEMBERED = 1 << 6, /* an on_end callback may yet start things that it would own */
    TRAIT_LOOSE = 1 << 7,      /* it lasts only as long as its handle */
};

struct object {
    union {
        struct node node;
        struct { /* in its `guest` */
            char before_guest[offsetof(struct node, guest)];
            /* A task's coroutine, a timer's call, a combinator's results, an entry's x or a scope's keys. */
            anchor body;
            anchor subject; /* what its wait is for */
            anchor name, watchers;
            struct site site;
            uint32_t listening_since; /* the runtime's `signal_epoch` when it began to wait for a signal */
            /* For a task, when something else resumes it; see foreign_resume.h. */
            uint32_t stack_height;
            lua_KFunction continuation;
        };
    };
    uint8_t wait, traits;
    uint16_t pins;   /* C frames that still use it */
    uint32_t since;  /* when its wait began, as an object_stamp */
    uint64_t own[3]; /* its kind's, through DEFINE_OWN; the first word starts as 0 */
};

_Static_assert(offsetof(struct object, node) == 0, "object_of is a cast");
_Static_assert(offsetof(struct object, continuation) + sizeof(lua_KFunction) <= offsetof(struct node, parent),
               "they must fit in `guest`");
_Static_assert(sizeof(void *) != 8 || (offsetof(struct node, deadline) == (size_t)2 * CACHE_LINE &&
                                       sizeof(struct object) == (size_t)3 * CACHE_LINE),
               "what a resume touches must be one line");

/* Defines a function that gives the fields which a kind keeps in each of its objects. */
#define DEFINE_OWN(tag, function)                                                                            \
    _Static_assert(sizeof(struct tag) <= sizeof(((struct object *)0)->own) &&                                \
                       _Alignof(struct tag) <= _Alignof(uint64_t),                                           \
                   "it must fit in an object");                                                              \
    static inline struct tag *function(const struct object *object) {                                        \
        return (void *)object->own;                                                                          \
    }

/* A result that comes before the packed ones, so that a race needs no table for two. */
enum head { HEAD_NONE, HEAD_FALSE, HEAD_TRUE, HEAD_ONE, LAST_HEAD = 7 };

/* Its user value has the results, or a failure, once it has ended. A promise starts with one too. */
struct handle {
    uint64_t index : NODE_INDEX_BITS;
    uint64_t status : 3; /* true only once the object is gone */
    uint64_t generation : NODE_GENERATION_BITS;
    uint64_t pack : 2;
    uint64_t head : 3; /* an enum head */
};
_Static_assert(sizeof(struct handle) == 8, "with Lua's part it is then one cache line");
_Static_assert(STATUS_CANCELLED < 1 << 3 && PACK_NIL < 1 << 2, "they must fit in a handle");

enum { HANDLE_NAME = 2 }; /* a user value that only a named one needs */

static inline uint64_t handle_id(const struct handle *handle) {
    return (uint64_t)handle->generation << 32 | handle->index;
}

static inline struct object *object_of(struct node *node) {
    return (struct object *)node;
}

static inline uint32_t object_stamp(const struct object *object) {
    return object->node.clock->timeline->coarse_time;
}

static inline bool object_is_active(const struct object *object) {
    return node_is_active(&object->node);
}

static inline bool object_is_killed(const struct object *object) {
    return object->node.flags & NODE_KILLED;
}

/* Whether it is active, and its end would concern nobody. */
static inline bool object_is_unnoticed(const struct object *object) {
    return object_is_active(object) && list_empty(&object->node.waiters) && !object->watchers &&
           !object->node.newest_child && !object->pins && !(object->traits & TRAIT_REMEMBERED);
}

/* The managed task that it is, or that owns it at any depth. NULL if there is none. */
static inline struct object *managed_task_above(const struct object *object) {
    struct node *node = (struct node *)&object->node;
    while (node && !(node->flags & NODE_MANAGED)) node = node->parent;
    return object_of(node);
}

static inline void object_pin(struct object *object) {
    INVARIANT(object->pins < UINT16_MAX);
    object->pins++;
}

#endif
