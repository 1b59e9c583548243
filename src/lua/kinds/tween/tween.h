/* The record of a tween, and of each step of a sequence. docs/architecture.md says what each file here does.
 */
#ifndef CORORT_LUA_KINDS_TWEEN_TWEEN_H
#define CORORT_LUA_KINDS_TWEEN_TWEEN_H

#include "base/address_table.h"
#include "core/easing.h"
#include "core/playback.h"
#include "lua/kinds/native/callbacks.h"
#include "lua/runtime/options.h"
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

struct tween_request {
    enum tween_style style;
    int target, goals, from, ease_function, on_update, on_start, on_loop; /* stack indexes, or 0 */
    const void *target_address;
    struct playback playback;
    double delay; /* in flicks */
    double snap;
    float frequency;
    uint32_t seed;
    struct easing easing;
    bool relative, beat, overwrite, is_step, target_is_table;
};

static inline struct tween_request tween_request_for(enum tween_style style) {
    return (struct tween_request){.style = style, .playback.loops = 1};
}

static inline bool tween_request_set_target(struct tween_request *request, lua_State *L, int index) {
    int type = lua_type(L, index);
    request->target = index;
    request->target_is_table = type == LUA_TTABLE;
    request->target_address = lua_topointer(L, index);
    return can_have_fields(type);
}

/* Reads the table of options at `index`, which may be nil or absent, and leaves on the stack what it needs.
 */
void tween_read_options(struct options *options, lua_State *L, int index, struct tween_request *request);

/* For a name that is not a function. Raises unless it is a known one. */
struct easing tween_check_easing(lua_State *L, int index);

/* A number, or else a place on the stack. */
struct draft_value {
    double number;
    int index;
    bool is_integer;
};

struct draft_field {
    struct draft_value goal, present, given;
    union {
        const char *name;
        double number;
        const void *address;
    } as;
    const struct cached_key *cached_key;
    int key;
    uint32_t parent, first, count;
    uint8_t key_type, form;
    bool has_given;
};

enum { FEW_FIELDS = 4 };

struct draft {
    struct draft_field *fields;
    uint32_t count, capacity, top_count;
    uint32_t anchors; /* the most that its record can need */
    bool detailed;
    struct draft_field few[FEW_FIELDS];
};

/* These run getters and arithmetic, and may raise. */
void draft_goals(lua_State *L, const struct tween_request *request, struct draft *draft);
/* For a value tween, whose `from` and `goals` are single values. */
void draft_lone_value(lua_State *L, const struct tween_request *request, struct draft *draft);

/* Replaces the key and the path on top, which is "" for a field of the target, with the longer path. */
void path_extend(lua_State *L);

/* The draft's anchors and grips have been reserved. NULL without memory. It has no object yet. */
struct tween *tween_make(struct corort *rt, lua_State *L, const struct tween_request *request,
                         const struct draft *draft);
/* With its steps. */
void tween_destroy(struct corort *rt, struct tween *tween);

/* Room for so many steps, and none yet. NULL without memory. */
struct steps *steps_make(struct corort *rt, uint32_t capacity);
void steps_destroy(struct corort *rt, struct steps *steps);

struct object *create_tween(struct options *options, lua_State *L, const struct tween_request *request,
                            const struct draft *draft);
void launch_tween(struct options *options, lua_State *L, struct object *object,
                  const struct tween_request *request, bool in_turn);

/* Gives a number field its start value, or if it was given one, what that replaces. */
void field_set_start(struct tween *tween, uint32_t index, double present, bool is_integer);

static inline uint32_t grip_hash(uint64_t place, uint32_t key_hash) {
    return (uint32_t)(place * UINT64_C(0x9E3779B97F4A7C15) >> 32) + key_hash;
}

/* The hash of a path is that of the path before its last key, or 0, extended by that key. */
static inline uint32_t path_hash(uint32_t before, uint32_t key_hash) {
    return (before + key_hash) * 0x9e3779b1U;
}

static inline size_t grips_needed(uint32_t fields, bool detailed) {
    return detailed ? 2 * (size_t)fields : fields;
}

void grip_tables_close(struct corort *rt);

/* Makes room for one more tween. */
static inline void tween_reserve_grips(struct corort *rt, lua_State *L, size_t count) {
    struct grip_table *fields = &tweens_of(rt)->fields, *targets = &tweens_of(rt)->targets;
    if (!address_table_reserve(&fields->newest, rt->vm.heap, fields->room + count) ||
        !address_table_reserve(&targets->newest, rt->vm.heap, targets->room + 1))
        vm_raise_memory(L);
}

/* From now until it is freed, its target leads to it. */
void tween_grip_target(struct corort *rt, struct tween *tween);
void tween_release_target(struct corort *rt, struct tween *tween);

/* Takes all that it has not lost. */
void tween_take_fields(struct corort *rt, lua_State *L, struct tween *tween);
void tween_let_go(struct corort *rt, struct tween *tween);
/* For when the path to a branch has led to another container, which is on top. */
void tween_change_container(struct corort *rt, lua_State *L, struct tween *tween, uint32_t branch);
/* The other tweens of its target lose the fields that it has, even those that have yet to begin. */
void tween_overwrite(struct corort *rt, lua_State *L, struct tween *tween);
/* Returns how many. */
lua_Integer tweens_kill_of_target(struct corort *rt, lua_State *L, const void *target);

/* One go at moving a pinned tween, in a protected call. If a script moves it again from inside, as by a seek,
 * the inner go has the last word and the outer one stops. */
struct player {
    struct corort *rt;
    lua_State *L;
    struct object *object;
    uint32_t epoch;
};

static inline struct player player_for(struct corort *rt, lua_State *L, struct object *object) {
    return (struct player){rt, L, object, ++tween_of(object)->epoch};
}

static inline bool player_stopped(const struct player *player) {
    return !object_is_active(player->object) || tween_of(player->object)->epoch != player->epoch;
}

enum pose_kind {
    POSE_BETWEEN,
    POSE_GOAL,
    POSE_FROM,
    POSE_GIVEN, /* only the fields of the option `from` */
    POSE_PRIOR, /* as it found them */
    POSE_NONE,  /* only reads the start values that it lacks */
};

struct pose {
    enum pose_kind kind;
    double amount;  /* of the way, after easing */
    double seconds; /* into the play, for a shake */
};

void tween_strike_pose(const struct player *player, struct tween *tween, struct pose pose);

void native_tween_write(struct tween *tween, struct pose pose);
void native_tween_call_on_update(struct corort *rt, lua_State *L, struct object *object);

static inline void push_exact_number(lua_State *L, double value, bool as_integer) {
    lua_Integer whole;
    if (as_integer && vm_to_integer((lua_Number)value, &whole))
        lua_pushinteger(L, whole);
    else
        lua_pushnumber(L, (lua_Number)value);
}

/* Raises the message on top, with the line that started the tween. */
_Noreturn void tween_raise(const struct corort *rt, lua_State *L, const struct tween *tween);

/* Calls its ease function, which is on top. */
static inline double tween_ask_easing(const struct corort *rt, lua_State *L, const struct tween *tween,
                                      double fraction) {
    lua_pushnumber(L, (lua_Number)fraction);
    lua_call(L, 1, 1);
    if (lua_type(L, -1) != LUA_TNUMBER) {
        lua_pushfstring(L, "the ease function must return a number, not a %s", luaL_typename(L, -1));
        tween_raise(rt, L, tween);
    }
    double amount = lua_tonumber(L, -1);
    lua_pop(L, 1);
    return amount;
}

/* For when its delay is over: reads its start values and takes its fields. */
void tween_begin(const struct player *player);
/* For a sequence with no delay: begins the steps that lead it, as if each were a tween started now. */
void tween_open_steps(const struct player *player);

/* Calls all that lies on the way. */
void tween_play_to(const struct player *player, flicks position);
/* Calls nothing on the way. */
void tween_seek_to(const struct player *player, flicks position);

/* Where it ends in its present direction. */
static inline flicks tween_last_position(const struct tween *tween) {
    return tween->playback.backward ? BEFORE_START : playback_total(&tween->playback);
}

static inline void tween_choose_path(struct tween *tween) {
    tween->can_move_fast = tween->can_write_fast && tween->gripping && !tween->playback.backward &&
                           !tween->ease_function && !tween->on_update && !tween->on_loop;
}

/* An error in its scripts is the tween's own, as in a frame. */
void tween_run(struct corort *rt, lua_State *L, struct object *object,
               void (*action)(const struct player *player));

/* Puts its node where its playback says: asleep in its delay, or among those that move. Runs no script. */
void tween_schedule(struct corort *rt, struct object *object);
/* Makes it done. Runs scripts, but does not raise. */
void tween_arrive(struct corort *rt, lua_State *L, struct object *object);

/* The kind's `run_row`. */
bool tweens_run(struct corort *rt, lua_State *L, struct timeline *timeline);

int start_tween(lua_State *L, struct options *options);
int start_shake(lua_State *L, struct options *options);
int start_tween_value(lua_State *L, struct options *options);
int start_sequence(lua_State *L, struct options *options);

#endif
