/* Tweens: their state, and the functions that the files of this folder share. Other code uses native.h.
 *
 * A tween moves fields from start values to goals. Its values depend only on its position, which is the time
 * since its delay ended (scheduler/playback.h). So a frame, a skip, seek and finish all do the same thing:
 * they play the tween to a position.
 *
 * Goals may nest, so the fields form a tree. A branch is a field that leads to further fields, and the table
 * or userdata that has a field is its container. The tree is stored in one array, with the fields of each
 * container side by side in order of name:
 *
 *     rt.tween(ship, 1, { angle = 90, position = { x = 5, y = 0 } })
 *
 *     index   0        1          2    3
 *     key     angle    position   x    y        root_count = 2, field_count = 4
 *     form    number   branch --> number, number
 *
 * A tween's record is one block: struct tween, then the fields, then an index entry for each field, and then,
 * if `has_details` is set, a detail for each field.
 *
 * A sequence is a tween without fields. Its steps are tweens without nodes, which it plays itself. A step
 * that is a sequence in turn is called a group.
 *
 * A spring is a tween of Lua's fields, or a native one, that has `is_spring` set. It always has details.
 *
 * Invariants:
 * - A tween writes only the fields that it has taken, except to show the option `from` early. Two tweens
 * never both have a field, unless they are steps of one sequence.
 * - Between frames, an active tween is asleep in its delay, queued to move, or waiting for a pause to end.
 * - Getters, setters, arithmetic and callbacks are scripts. They may raise, end the tween, take its fields or
 *   seek it, so code that has run one checks player_stopped before it goes on. */
#ifndef CORORT_LUA_KINDS_TWEEN_TWEEN_H
#define CORORT_LUA_KINDS_TWEEN_TWEEN_H

#include "base/address_table.h"
#include "lua/kinds/host.h"
#include "lua/runtime/archive.h"
#include "lua/runtime/birth.h"
#include "lua/vm/fields.h"
#include "scheduler/easing.h"
#include "scheduler/playback.h"
#include "scheduler/spring.h"

#define TYPE_TWEEN HANDLE_TYPE(NODE_TWEEN)

#define NIL_ARITHMETIC "the arithmetic of a tween's goal gave nil"

/* The styles are those of rt.tween, rt.shake, rt.tween_value, rt.sequence and the C API. */
enum tween_style { STYLE_FIELDS, STYLE_SHAKE, STYLE_VALUE, STYLE_SEQUENCE, STYLE_NATIVE };

/* A vector is any value that is moved with its own +, - and *. */
enum field_form { FORM_NUMBER, FORM_VECTOR, FORM_BRANCH };

/* A value tween and a native tween each have one field, which has no key. */
struct tween_field {
    double from, goal; /* A shake keeps its amplitude in `goal`. Only a number field uses these two. */
    const struct cached_key *cached_key;
    anchor key;
    unsigned form : 2;
    unsigned unread : 1;    /* The field has no start value yet. A branch never gets one. */
    unsigned given : 1;     /* The option `from` gives the start value. */
    unsigned shown : 1;     /* That value is written at the call, and not only when the tween begins. */
    unsigned is_aimed : 1;  /* The goal has been replaced, and the option `relative` does not apply to it. */
    unsigned has_speed : 1; /* A spring's vector has a speed. Without one it starts at rest. */
    unsigned taken : 1;     /* This tween is moving the field now. */
    unsigned lost : 1;      /* Another tween has taken the field, and this one never gets it back. */
    unsigned from_is_integer : 1, goal_is_integer : 1;
    unsigned shared_key : 8; /* This is 1 + an index in tweens.keys, or 0 if the field owns its anchor. */
};

/* An entry leads from a field or a target to a tween; see index.c. */
struct index_entry {
    /* Entries with the same key form a list. The alignment is for the details, which follow the entries. */
    _Alignas(double) struct index_entry *older;
    struct index_entry *newer;
    struct tween *tween;
    uint32_t hash; /* This is the hash of the keys on the path, and 0 in the entry of a target. */
    uint32_t field : 29;
    uint32_t by_container : 1; /* The path starts at the field's own container, and not at the target. */
    uint32_t linked : 1;       /* The entry is in the index. */
    uint32_t is_claim : 1;     /* It is there for a field that its tween has not taken. */
};

/* Only a spring, or a tween with a branch, a vector or the option `from`, needs these. So the usual one stays
 * small. */
struct field_detail {
    struct index_entry entry; /* A nested field is also indexed by its container. */
    uint32_t parent;          /* This is 1 + the index of the branch above, or 0 for a field of the target. */
    union {
        struct {
            /* This is the container that the branch last led to, or NULL once that has been replaced. */
            const void *address;
            const void *identity; /* Its fields are indexed under this; see type_address_of. */
            anchor container;
            uint32_t first, count; /* The fields of that container are this range of the array. */
        } branch;
        struct {
            double original; /* The option `from` replaced this value, and undoing a step puts it back. */
            /* If the container may be a copy, a write notes the value before it and whether that changed. */
            double before;
            double speed;   /* A spring starts with this speed. */
            float farthest; /* It has been, or will be, this far from its goal. */
            bool original_is_integer, changed;
        } number;
        struct {
            anchor from, goal, distance;
            union {
                anchor original;
                anchor speed; /* A spring is never undone, and has this instead. */
            };
        } vector;
    };
};

/* A step of a sequence has either a tween or a function to call. */
struct step {
    struct list playing; /* The step is in its sequence's list from its first cue to its second. */
    struct tween *tween;
    flicks begins;
    anchor call;
    bool is_plain; /* See tween_is_plain. This is found when the step begins. */
};

static inline struct step *step_of_link(struct list *link) {
    return CONTAINER_OF(link, struct step, playing);
}

/* A cue is the beginning or the end of a step. A function has only a beginning. */
struct cue {
    flicks at;
    struct step *step;
    bool ends;
};

/* A group is entangled if the order of its cues and of those outside it can be seen: it has callbacks, or a
 * step that is not plain, or a field that a step outside it also moves. */
struct steps {
    struct steps *outer; /* While a group is being built, these are the steps that it is one of. */
    struct list playing; /* The steps are in the order in which they begin, so the latest writes last. */
    flicks begins;       /* While it is being built, this is when it first begins in the whole sequence. */
    flicks written_at;   /* The playing steps last wrote the values of this time. */
    flicks groups_at;    /* The entangled groups among them have all been played to this time. */
    uint32_t capacity, count;
    uint32_t cue_count, passed; /* The first `passed` cues have been played, and not undone. */
    uint32_t not_plain;         /* So many of the playing steps are not plain. */
    bool out_of_order;  /* Going back or loading has added playing steps, and `sort_playing` is due. */
    bool has_calls;     /* Some step, at any depth, is a function. */
    bool has_callbacks; /* Some step, at any depth, is a function, or has on_start or on_loop. */
    bool is_entangled;  /* These are the steps of an entangled group. */
    bool has_entangled; /* One of them is an entangled group. */
    bool overwritten;   /* A step has ended, and may have written over those that are still playing. */
    bool restarts;      /* After seek(0), the callbacks at time 0 are still to be called. */
    struct cue *cues;   /* They are sorted by time, and lie after `list` in the same block. */
    struct step list[];
};

/* What the host gives for a native tween. */
struct native_tween {
    double (*ease_function)(void *user, double time);
    void (*on_update)(void *user, corort *rt);
    struct callbacks *callbacks; /* This is not NULL while the tween is active and has either function. */
};

/* Two values stand in for a position. BEFORE_START undoes even what happens at position 0. NOT_WRITTEN equals
 * no position, so it forces the next write. */
enum { BEFORE_START = -1, NOT_WRITTEN = -2 };

struct tween {
    struct object *object; /* A step has the object of its sequence. */
    struct steps *steps;   /* Only a sequence has steps. */
    union {
        struct index_entry target_entry; /* Only a tween of Lua's fields or a shake links it. */
        struct native_tween native;      /* Only a native tween has this. */
    };
    uint64_t taken_at; /* This ticket says when it took its fields. Of two tweens, the later keeps a field. */
    double snap;
    union {
        struct spring spring;
        struct {
            /* These are the current play, from 0, and how many have ended. Only on_loop and steps keep them
             * right. */
            double play, plays_done;
            union {
                struct steps *within; /* A step is one of these. */
                struct {
                    float frequency; /* A shake has these two. A frequency of 0 means the default. */
                    uint32_t seed;
                };
            };
        };
    };
    uint32_t fields_left;   /* This counts the fields that are not lost, in a sequence those of all steps. */
    uint32_t latest_player; /* This is the number of the only player that may go on; see struct player. */
    anchor ease_function, on_start, on_update, on_loop;

    /* The fast path reads only the cache line that starts at playback.loops, and the fields. */
    struct playback playback;
    flicks written_at;          /* The tween last wrote the values of this position. */
    const void *target_address; /* In a native tween this points to the host's number. */
    anchor target;              /* In a value tween this is the function to call. */
    uint32_t root_count;        /* The first so many fields are those of the target itself. */
    uint32_t field_count;
    struct easing easing;
    uint8_t style;
    bool has_details;
    bool is_float;       /* The host's number is a float, and not a double. */
    bool can_write_fast; /* The tween has lost no field, and tween_write_fast has never failed for it. */
    bool can_move_fast;  /* A frame needs nothing but tween_write_fast; see tween_update_can_move_fast. */
    bool begun;          /* The tween has read its start values. A step does not use this. */
    bool has_taken_fields;
    bool arriving; /* Its time is up, and it is making its last write. */
    bool relative : 1, is_spring : 1;
    bool has_given : 1;  /* It, or one of its steps, has start values from the option `from`. */
    bool has_unread : 1; /* The start values were not read at the call, and are still to be read. */
    bool delayed : 1;    /* The tween has a delay, and has not begun. */
    bool has_claims : 1; /* The fields that it has neither taken nor lost are in the index too. */
    bool finishing : 1;  /* A call of finish is ending the tween, so it cannot be steered any more. */
    struct tween_field fields[];
};

_Static_assert(sizeof(void *) != 8 || (offsetof(struct tween, playback.loops) == (size_t)2 * CACHE_LINE &&
                                       sizeof(struct tween) == (size_t)3 * CACHE_LINE),
               "what the fast path reads must be one cache line");

/* The handle keeps the last position and the length, so that progress still works when the record is gone. */
struct tween_handle {
    struct handle handle;
    flicks position, total;
};

/* This is what a tween's object holds. */
struct tween_link {
    struct tween *tween; /* This is NULL only if there was no memory for the record. */
    struct tween_handle *handle;
};

DEFINE_OWN(tween_link, tween_link_of)

struct tween_index {
    struct address_table newest; /* It maps each key to the newest entry that has it. */
    size_t reserved;             /* The table has room for every entry that exists, linked or not. */
};

/* Most tweens name the same few fields, so they share the anchors of those names. */
struct shared_key {
    const char *name;
    anchor key;
    uint32_t users;
};

enum { SHARED_KEYS = 64 };

/* This is the state that each runtime keeps for all its tweens. */
struct tweens {
    struct tween_index fields, targets;
    /* While the end of a tween that ran out of time is announced, its callbacks can follow its beat. */
    const struct node *arrived;
    uint32_t made; /* The `serial` of the latest tween. */
    struct shared_key keys[SHARED_KEYS];
};

static inline struct tweens *tweens_of(const struct corort *rt) {
    return rt->kind_states[NODE_TWEEN];
}

static inline struct tween *tween_of(const struct object *object) {
    return tween_link_of(object)->tween;
}

static inline flicks tween_now(const struct object *object) {
    return clock_now(object->node.clock, object->node.measure);
}

static inline struct index_entry *tween_entries(struct tween *tween) {
    return (void *)(tween->fields + tween->field_count);
}

static inline struct field_detail *tween_details(struct tween *tween) {
    return (void *)(tween_entries(tween) + tween->field_count);
}

/* Returns 1 + the index of the branch above a field, or 0 for a field of the target. */
static inline uint32_t tween_parent_of(struct tween *tween, uint32_t field) {
    return tween->has_details ? tween_details(tween)[field].parent : 0;
}

static inline bool can_have_fields(int type) {
    return type == LUA_TTABLE || type == LUA_TUSERDATA;
}

/* ---- arguments.c: checking the arguments of a call ---- */

struct tween_args {
    enum tween_style style;
    /* Each of these is a stack index, or 0 if the call has no such value. */
    int target, goals, from, ease_function, on_update, on_start, on_loop;
    const void *target_address;
    struct playback playback;
    double delay; /* The delay is in flicks, and not yet rounded. */
    double snap, frequency, damping, precision;
    uint32_t seed;
    struct easing easing;
    bool is_spring, relative, beat, overwrite, is_step, target_is_table;
};

/* A number is kept here. Any other value stays on the stack, at `index`. */
struct parsed_value {
    double number;
    int index;
    bool is_integer;
};

/* The members that struct tween_field and struct field_detail also have mean the same there. */
struct parsed_field {
    struct parsed_value goal, current,
        given; /* The target has `current`, and the option `from` has `given`. */
    /* This form of the key is for sorting and hashing. A boolean counts as a number. */
    union {
        const char *name;
        double number;
        const void *address;
    } as;
    const struct cached_key *cached_key;
    int key; /* The key is at this stack index. */
    uint32_t name_length, parent, first, count;
    uint32_t match; /* A new goal of a spring is for the field with this index. */
    uint8_t key_type, form;
    bool has_given;
};

enum { FEW_FIELDS = 4, DEEPEST_GOAL = 32, DEEPEST_GROUP = 32, ANCHORS_OF_TWEEN = 5, ANCHORS_OF_VECTOR = 4 };

/* The fields are in `few`, or else in a userdata on the stack, so an error leaves nothing to free. */
struct parsed_goals {
    struct parsed_field *fields;
    uint32_t count, capacity, root_count;
    uint32_t anchors; /* The record can need at most this many anchors. */
    bool has_details;
    struct parsed_field few[FEW_FIELDS];
};

static inline struct tween_args tween_args_for(enum tween_style style) {
    return (struct tween_args){.style = style, .playback.loops = 1};
}

/* Returns false if the value at `index` cannot be a target. */
bool tween_args_set_target(struct tween_args *args, lua_State *L, int index);

/* The next three functions may raise, and leave on the stack the values that their results refer to. The last
 * two also run scripts. The options at `index` may be nil or absent. */
void tween_parse_options(struct options *options, lua_State *L, int index, struct tween_args *args);
void tween_parse_goals(lua_State *L, const struct tween_args *args, struct parsed_goals *parsed);
/* This one is for a value tween, whose `from` and `goals` are single values. */
void tween_parse_value(lua_State *L, const struct tween_args *args, struct parsed_goals *parsed);

/* Raises an error that gives the path of the field with the index `at`. */
_Noreturn void tween_refuse_field(lua_State *L, const struct parsed_goals *parsed, uint32_t at,
                                  const char *why);

/* Fills in what a field says of its key, which is at the stack index `field->key`. */
void tween_describe_key(lua_State *L, struct parsed_field *field);

/* Raises unless the value at `index` is the name of an easing. */
struct easing tween_check_easing(lua_State *L, int index);
/* Pops a key, and adds it to the text under it, which is a path for a message such as "position.x". */
void tween_extend_path(lua_State *L);

/* ---- lifetime.c: starting, ending and freeing ---- */

/* These and start_sequence are the functions behind rt.tween and its relatives; see DEFINE_STARTERS. */
int start_tween(lua_State *L, struct options *options);
int start_shake(lua_State *L, struct options *options);
int start_spring(lua_State *L, struct options *options);
int start_tween_value(lua_State *L, struct options *options);

/* Gives a new object its record, once the index has room. Returns false if there is no memory, and then the
 * object must be killed. */
bool tween_set_up(struct corort *rt, lua_State *L, struct object *object, struct tween_handle *handle,
                  const struct tween_args *args, const struct parsed_goals *parsed);
/* Pushes the handle of a new tween, and returns its object, or NULL if it is born cancelled. May raise. */
struct object *tween_create(struct options *options, lua_State *L, const struct tween_args *args,
                            const struct parsed_goals *parsed);
/* Schedules a new tween, whose handle is on top, and begins it unless it has a delay. `in_turn` must be set
 * if beginning runs the tween's own scripts. Does not raise. */
void tween_launch(struct options *options, lua_State *L, struct object *object, const struct tween_args *args,
                  bool in_turn);

/* Returns a record that has no object yet, or NULL without memory. The caller has reserved its anchors and
 * its room in the index. */
struct tween *tween_record_create(struct corort *rt, lua_State *L, const struct tween_args *args,
                                  const struct parsed_goals *parsed);
/* Returns an empty list with room for so many steps, or NULL without memory. */
struct steps *steps_create(struct corort *rt, uint32_t capacity);
void steps_free(struct corort *rt, struct steps *steps);

/* These are the operations `end`, `free` and `close` of struct kind. */
void tween_end(struct corort *rt, lua_State *L, struct object *object);
void tween_free(struct corort *rt, struct object *object);
void tweens_close(struct corort *rt);

/* ---- sequence.c: building a sequence ---- */

int start_sequence(lua_State *L, struct options *options);

/* Adds an empty step, and the cue of its beginning. */
struct step *steps_add(struct steps *steps, flicks begins);

void steps_sort_cues(struct steps *steps);

/* Calls `visit` for each step that is not a function, at any depth, in the order in which they begin. The
 * steps of a group come just after the group. */
void steps_visit(const struct steps *steps, void (*visit)(void *context, struct tween *step), void *context);

/* ---- spring.c: springs ---- */

/* Sets the length from the fields' state. The caller must schedule the spring again. */
void spring_find_length(struct tween *tween);
/* Gives a spring the goals at that stack index. Returns false if it has ended. May raise, and run scripts. */
bool spring_aim(struct corort *rt, lua_State *L, const struct handle *handle, int goals);
void spring_aim_native(struct corort *rt, struct tween *tween, double goal);

/* ---- kind.c: the kind ---- */

/* Returns the handle's object, or NULL if that tween has ended or is being finished. */
struct object *tween_find_movable(const struct corort *rt, const struct handle *handle);

/* ---- persist.c: the operations of struct kind that serve saves ---- */

void tween_persist(struct archive *archive, struct object *object);
void tween_persist_handle(struct archive *archive, struct handle *handle);
void tween_activate(struct corort *rt, lua_State *L, struct object *object);

/* ---- index.c: finding the tweens of a field or a target ---- */

/* A tween with details reserves two entries for each field, since a nested field needs both. */
static inline size_t index_entries_needed(uint32_t fields, bool has_details) {
    return has_details ? 2 * (size_t)fields : fields;
}

/* Makes room for the entries of one more tween. This is the only function here that may raise. */
void tween_index_reserve(struct corort *rt, lua_State *L, const struct parsed_goals *parsed);
/* Does the same, but returns false if there is no memory. */
bool tween_index_try_reserve(struct corort *rt, const struct parsed_goals *parsed);
void tween_index_close(struct corort *rt);
void tween_index_add_target(struct corort *rt, struct tween *tween);
void tween_index_remove_target(struct corort *rt, struct tween *tween);
void tween_index_add_claims(struct corort *rt, struct tween *tween);
void tween_index_remove_claims(struct corort *rt, struct tween *tween);
/* Links the fields that the tween has taken as the newest entries, without a contest. */
void tween_index_add_taken(struct corort *rt, struct tween *tween);
void tween_release_fields(struct corort *rt, struct tween *tween);
/* Returns the entry of the tween that took a field last and still has it, or NULL. */
const struct index_entry *tween_find_holder(struct corort *rt, struct tween *tween, uint32_t field);
/* Compares the fields of a new tween or step with those of all earlier ones. It sets `shown` where no other
 * has the field or is still to take it, and entangles the groups that share a field. */
void tween_meet_earlier(struct corort *rt, struct tween *tween);
/* Makes the group that has these steps entangled, and all that it lies in. */
void steps_entangle(struct steps *steps);

/* The rest may cancel tweens, and so run their cleanups. */

/* Takes all the fields that the tween has not lost. */
void tween_take_fields(struct corort *rt, lua_State *L, struct tween *tween);
/* Records that a branch now leads to the container on top, and takes the fields in that container. */
void tween_change_container(struct corort *rt, lua_State *L, struct tween *tween, uint32_t branch);
/* Makes the older tweens of the same target lose this tween's fields, even if they have not begun. */
void tween_overwrite(struct corort *rt, lua_State *L, struct tween *tween);
/* Returns how many tweens it has killed. */
lua_Integer tweens_kill_by_target(struct corort *rt, lua_State *L, const void *target);

/* ---- play.c: playing to a position ---- */

/* A player is one attempt to move a pinned tween. A script that it runs may move the same tween again, as by
 * a seek. The newer player then wins, and the older one must stop. */
struct player {
    struct corort *rt;
    lua_State *L;
    struct object *object;
    uint32_t number;
};

static inline struct player player_begin(struct corort *rt, lua_State *L, struct object *object) {
    return (struct player){rt, L, object, ++tween_of(object)->latest_player};
}

static inline bool player_stopped(const struct player *player) {
    return !object_is_active(player->object) || tween_of(player->object)->latest_player != player->number;
}

enum play_mode {
    MODE_PLAY,  /* Every callback on the way is called. */
    MODE_SEEK,  /* The functions of a sequence, on_start and on_loop are skipped. */
    MODE_START, /* A new sequence begins its first steps, but stops before a function or the end of a step. */
};

/* Calls `action` with a new player, in a protected call. An error fails the tween, as it does in a frame. */
void tween_run_action(struct corort *rt, lua_State *L, struct object *object,
                      void (*action)(const struct player *player));

/* The functions that take a player run scripts and may raise, unless the tween is native. */

/* Writes the values of the option `from` that are `shown`, in a new tween or its steps. */
void tween_show(const struct player *player);
/* Reads the start values. A spring also takes over the speeds of the springs that have its fields. */
void tween_read_start(const struct player *player);
/* This is the part of tween_read_start that is in spring.c. */
void spring_inherit(const struct player *player);
/* Reads the start values, takes the fields and calls on_start. This happens when the delay is over. */
void tween_begin(const struct player *player);
/* Begins the steps at time 0 of a new sequence, as if each were a tween that is started now. */
void tween_begin_first_steps(const struct player *player);
/* Writes the values of a position, and calls the callbacks that lie on the way there. */
void tween_play_to(const struct player *player, flicks position);
/* Writes the values of a position, and skips the callbacks on the way. */
void tween_seek_to(const struct player *player, flicks position);

/* These are the pieces of playing that a sequence needs for its steps. */

void tween_play_in_mode(const struct player *player, struct tween *tween, flicks position,
                        enum play_mode mode);
/* With `exact`, the fraction is 0 or 1, and no ease function is asked: a tween must end exactly at its goals.
 */
struct sample tween_sample_at(const struct player *player, const struct tween *tween, double fraction,
                              bool exact);
void tween_write_fraction(const struct player *player, struct tween *tween, double fraction, bool exact);
void tween_read_start_values(const struct player *player, struct tween *tween);
/* Writes the values of the option `from`, and perhaps calls on_start. */
void tween_apply_start(const struct player *player, struct tween *tween, bool calls_on_start);
/* `callback` may be 0. */
void tween_call_callback(const struct player *player, const struct tween *tween, anchor callback);

/* Puts the node to sleep if the tween is in its delay, and otherwise queues it to move. Runs no script. */
void tween_schedule(struct corort *rt, struct object *object);
/* Ends the tween as done. Runs scripts, but does not raise. */
void tween_arrive(struct corort *rt, lua_State *L, struct object *object);

/* Returns the position at which the tween ends if it keeps its direction. */
static inline flicks tween_last_position(const struct tween *tween) {
    return tween->playback.backward ? BEFORE_START : playback_total(&tween->playback);
}

/* ---- steps.c: playing the steps of a sequence ---- */

void steps_play_to(const struct player *player, struct steps *steps, flicks time, enum play_mode mode);
/* Makes the playing steps write next time, even if the position is the same. */
void steps_forget_writes(struct steps *steps);

/* ---- values.c: reading and writing the fields in the general way ---- */

enum sample_kind {
    SAMPLE_BETWEEN,  /* The fields get values between their start values and their goals. */
    SAMPLE_GOAL,     /* The fields get exactly their goals. */
    SAMPLE_START,    /* The fields get exactly their start values. */
    SAMPLE_GIVEN,    /* Only the fields of the option `from` get their start values. */
    SAMPLE_SHOWN,    /* Only the fields that are `shown` do. They need not be taken, and nothing is read. */
    SAMPLE_ORIGINAL, /* The fields get the values that they had before the tween began. */
    SAMPLE_NONE,     /* Nothing is written. */
};

/* A sample says which values to write. Only SAMPLE_BETWEEN uses the numbers. */
struct sample {
    enum sample_kind kind;
    double amount;  /* This is the fraction of the way, after easing. */
    double seconds; /* A shake also needs the time since its play began. */
    double push;    /* A spring adds so much of each field's first speed. */
};

/* Returns whether a sample of that kind is written to the field. */
static inline bool tween_field_gets(const struct tween_field *field, enum sample_kind kind) {
    if (UNLIKELY(kind == SAMPLE_SHOWN)) return field->shown && field->unread && !field->lost;
    return field->taken && kind != SAMPLE_NONE && (kind != SAMPLE_GIVEN || field->given);
}

/* Reads any start values that are missing, and writes a sample to the fields that the tween has taken. */
void tween_write(const struct player *player, struct tween *tween, struct sample sample);
/* Takes `current` as the start value of a number field, unless the option `from` has given it one. */
void tween_set_start_value(struct tween *tween, uint32_t index, double current, bool is_integer);
/* Takes what another step would write for a sample as the start value of a number field. */
void tween_set_start_value_from(const struct player *player, struct tween *tween, uint32_t index,
                                const struct index_entry *holder, struct sample sample);
/* A tween is plain if its fields are numbers that tables have themselves, and it has no on_update or on_loop.
 * Its writes can then change nothing else, and its reads depend on nothing else. Runs no script, but may
 * raise. */
bool tween_is_plain(const struct player *player, struct tween *tween);
/* Raises the message on top, with the line that started the tween in front. */
_Noreturn void tween_raise(const struct corort *rt, lua_State *L, const struct tween *tween);

static inline double tween_interpolate(const struct tween_field *field, double amount) {
    return field->from + (field->goal - field->from) * amount;
}

/* Returns the value of a number field. `push` must be 0 unless the tween is a spring. */
static inline double tween_number_at(struct tween *tween, uint32_t index, double amount, double push) {
    double value = tween_interpolate(&tween->fields[index], amount);
    return UNLIKELY(push) ? value + tween_details(tween)[index].number.speed * push : value;
}

/* Pushes an integer if `as_integer` is set and the value fits in one, and otherwise a float. */
static inline void push_exact_number(lua_State *L, double value, bool as_integer) {
    lua_Integer whole;
    if (as_integer && vm_to_integer((lua_Number)value, &whole))
        lua_pushinteger(L, whole);
    else
        lua_pushnumber(L, (lua_Number)value);
}

/* ---- native.c: the native style ---- */

/* This is tween_write for a native tween. */
void native_tween_write(struct tween *tween, struct sample sample);
/* An error of the callback fails the tween, and is not raised. */
void native_tween_call_on_update(struct corort *rt, lua_State *L, struct object *object);

static inline void native_tween_store(const struct tween *tween, double value) {
    if (tween->is_float)
        *(float *)tween->target_address = (float)value;
    else
        *(double *)tween->target_address = value;
}

/* ---- move.c: each frame's pass, and the fast path ---- */

/* This is the operation `run_batch` of struct kind. */
bool tweens_move(struct corort *rt, lua_State *L, struct timeline *timeline);
/* Writes the goals, or the values of tween_number_at, without running a script. The tween must have taken its
 * fields, and `can_write_fast` must be set. If this returns false, the caller must use tween_write. */
bool tween_write_fast(const struct corort *rt, struct tween *tween, double amount, double push, bool at_goal);

/* Code that makes one of these conditions false must clear `can_move_fast` at once. */
static inline void tween_update_can_move_fast(struct tween *tween) {
    tween->can_move_fast = tween->can_write_fast && tween->has_taken_fields && !tween->playback.backward &&
                           !tween->ease_function && !tween->on_update && !tween->on_loop && !tween->is_spring;
}

#endif
