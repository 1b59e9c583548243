/* The record of a tween, and of each step of a sequence. docs/architecture.md says what each file here does.
 */
#ifndef CORORT_LUA_KINDS_TWEEN_TWEEN_H
#define CORORT_LUA_KINDS_TWEEN_TWEEN_H

#include "base/address_table.h"
#include "core/easing.h"
#include "core/playback.h"
#include "lua/kinds/native/callbacks.h"
#include "lua/runtime/runtime.h"
#include "lua/vm/fields.h"

enum tween_style { STYLE_FIELDS, STYLE_SHAKE, STYLE_VALUE, STYLE_SEQUENCE, STYLE_NATIVE };

/* A vector is any value that is moved by its own arithmetic. A branch leads to further fields. */
enum field_form { FORM_NUMBER, FORM_VECTOR, FORM_BRANCH };

/* The fields of one container lie side by side, in order of name. Those of the target come first. */
struct tween_field {
    double from, goal;
    const struct cached_key *cached_key;
    anchor key;
    unsigned form : 2;
    unsigned unread : 1; /* it has no start value yet */
    unsigned given : 1;  /* the option `from` has its start value */
    unsigned taken : 1;  /* this tween is moving it */
    unsigned lost : 1;   /* to another tween, for good */
    unsigned from_is_integer : 1, goal_is_integer : 1;
    unsigned shared_key : 8; /* a place among the shared keys, from 1; else the anchor is its own */
};

/* An entry in one of the hash tables that lead to tweens. Those with one key form a list, newest first. */
struct grip {
    _Alignas(double) struct grip *older; /* details follow an array of these */
    struct grip *newer;
    struct tween *tween;
    uint32_t hash; /* of the path alone */
    uint32_t field : 30, by_container : 1, linked : 1;
};

/* What a field needs besides, in a tween that has a branch, a vector or the option `from`. */
struct field_detail {
    struct grip grip; /* by the container that its path led to last */
    uint32_t parent;  /* the branch that it is under, from 1 */
    union {
        struct {
            const void *address; /* NULL if the container is not known, or is known to have been replaced */
            anchor container;
            uint32_t first, count;
        } branch;
        struct {
            double prior;  /* what a given start value replaced */
            double before; /* the last write, where a getter may have handed out a copy */
            bool prior_is_integer, changed;
        } number;
        struct {
            anchor from, goal, distance, prior;
        } vector;
    };
};

/* In a sequence: a tween, or a function to call. */
struct step {
    struct list playing; /* in its sequence's list, between its two cues */
    struct tween *tween;
    flicks begins;
    anchor call;
};

struct cue {
    flicks at;
    struct step *step;
    bool ends;
};

struct steps {
    struct list playing; /* in the order in which they begin */
    flicks shown;        /* the time that those were last put at */
    uint32_t capacity, count;
    uint32_t cue_count, passed;
    bool has_calls, calls_back; /* the second counts on_start and on_loop too */
    bool overwritten;           /* a step has written its last, perhaps over those that are still playing */
    bool restarts;              /* after a seek to 0, what is due at 0 is still to be called */
    struct cue *cues; /* by time, then by when their steps begin, and then in the order of the list */
    struct step list[];
};

struct native_tween {
    double (*ease_function)(void *user, double time);
    void (*on_update)(void *user, corort *rt);
    struct callbacks *callbacks;
    bool has_from;
};

/* A position before the first, where nothing has happened yet; and one that no other equals. */
enum { BEFORE_START = -1, NOT_SHOWN = -2 };

/* After the fields come a grip for each, and then perhaps a detail for each. */
struct tween {
    struct object *object; /* for a step, that of its sequence */
    struct steps *steps;
    union {
        struct grip target_grip;
        struct native_tween native;
    };
    uint64_t took_at;        /* a ticket: of two that meet on a field, the later keeps it */
    double play, plays_done; /* kept up only where on_loop or steps can tell */
    double snap;
    float frequency;
    uint32_t seed;
    anchor ease_function;
    uint32_t fields_left; /* not lost; a sequence counts those of all its steps */
    uint32_t epoch;       /* see struct player */
    anchor on_start, on_loop;
    anchor on_update;

    /* What a plain step touches is one cache line, from playback.loops on, and the fields. */
    struct playback playback;
    flicks shown; /* the position that it last wrote */
    const void *target_address;
    anchor target;      /* that of a value tween is its function */
    uint32_t top_count; /* the fields of the target itself */
    uint32_t field_count;
    struct easing easing;
    uint8_t style;
    bool detailed, is_float;
    bool can_write_fast, can_move_fast;
    bool begun, gripping, arriving;
    bool relative : 1, has_given : 1, has_unread : 1, delayed : 1, finishing : 1;
    struct tween_field fields[];
};

_Static_assert(sizeof(void *) != 8 || (offsetof(struct tween, playback.loops) == (size_t)2 * CACHE_LINE &&
                                       sizeof(struct tween) == (size_t)3 * CACHE_LINE),
               "the pool begins a record at a line if it is whole lines");

/* It answers for progress once the tween is gone. */
struct tween_handle {
    struct handle handle;
    flicks position, total;
};

struct tween_link {
    struct tween *tween; /* NULL only if there was no memory for it */
    struct tween_handle *handle;
};

DEFINE_OWN(tween_link, tween_link_of)

struct grip_table {
    struct address_table newest;
    size_t room; /* the grips that all tweens have, in use or not */
};

/* Most tweens name the same few fields, so they share the anchors of those names. */
struct shared_key {
    const char *name;
    anchor key;
    uint32_t users;
};

enum { SHARED_KEYS = 64 };

/* The state of the kind. */
struct tweens {
    struct grip_table fields, targets;
    const struct node *arrived; /* by time, while its end is being announced */
    struct shared_key keys[SHARED_KEYS];
};

static inline struct tweens *tweens_of(const struct corort *rt) {
    return rt->kind_states[NODE_TWEEN];
}

static inline struct tween *tween_of(const struct object *object) {
    return tween_link_of(object)->tween;
}

static inline struct grip *tween_grips(struct tween *tween) {
    return (void *)(tween->fields + tween->field_count);
}

static inline struct field_detail *tween_details(struct tween *tween) {
    return (void *)(tween_grips(tween) + tween->field_count);
}

bool tween_write_fast(const struct corort *rt, struct tween *tween, double amount, bool at_goal);

static inline double tween_interpolate(const struct tween_field *field, double amount) {
    return field->from + (field->goal - field->from) * amount;
}

static inline void native_tween_store(const struct tween *tween, double value) {
    if (tween->is_float)
        *(float *)tween->target_address = (float)value;
    else
        *(double *)tween->target_address = value;
}

static inline bool can_have_fields(int type) {
    return type == LUA_TTABLE || type == LUA_TUSERDATA;
}

#define TYPE_TWEEN HANDLE_TYPE(NODE_TWEEN)

#endif
