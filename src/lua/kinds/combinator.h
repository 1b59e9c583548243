/* The combinators: rt.all, all_settled, race, any and timeout. combinator.c starts them, and
 * combinator_entry.c runs their entries and decides the outcome.
 *
 * A combinator owns an entry, a hidden node, for each thing that it waits for. An entry waits just as a
 * task does. A function becomes a task that the combinator owns, and its entry waits for that task:
 *
 *     rt.race { signal, 2, f }        combinator
 *                                     |- entry 1   waits for the signal
 *                                     |- entry 2   waits for 2 seconds
 *                                     |- entry 3   waits for the task
 *                                     `- task      runs f
 *
 * Invariants:
 * - Every entry exists before any entry begins. They begin in order: the listed entries first, and then
 *   the named entries, sorted by name.
 * - Ending a combinator ends its entries, and an entry that ends kills the handle that it was given. So a
 *   lost race leaves nothing registered. The one exception is that a wait inside a managed task never
 *   kills another managed task. */
#ifndef CORORT_LUA_KINDS_COMBINATOR_H
#define CORORT_LUA_KINDS_COMBINATOR_H

#include "lua/runtime/birth.h"
#include "lua/runtime/runtime.h"
#include "lua/runtime/waiting.h"
#include "lua/vm/errors.h"

/* ---- The table of entries ----
 *
 * A script gives the entries in a table: as a list, by name, or both. */

/* Returns whether the value can be an entry. May run the value's __index. */
static inline bool is_entry(const struct corort *rt, lua_State *L, int index) {
    return lua_isfunction(L, index) || rt->wait_for_type[vm_type(&rt->vm, L, index)] ||
           has_call_metamethod(L, index) || is_waitable(rt, L, index);
}

/* Returns whether the value is to be started as a task. May run the value's __index. */
static inline bool entry_is_function(const struct corort *rt, lua_State *L, int index) {
    return lua_isfunction(L, index) || (has_call_metamethod(L, index) && !is_waitable(rt, L, index));
}

/* Replaces the table on top with a list of its entries, in the order in which they begin. Then pushes a
 * table of their names by position, or nil if no entry has a name. Returns the number of entries. Raises
 * if the table is invalid, with `caller` in the message. */
lua_Integer entries_read(const struct corort *rt, lua_State *L, const char *caller);

/* Raises the error for the value on top, which is_entry has refused. `names` is the index of the table of
 * names, or 0. */
_Noreturn void entry_refuse(lua_State *L, int names, lua_Integer position, const char *caller);

/* ---- Combinators and their entries ---- */

/* The order matters: from COMBINE_RACE on, the first entry to succeed decides the combinator. */
enum combination { COMBINE_ALL, COMBINE_SETTLED, COMBINE_RACE, COMBINE_ANY, COMBINE_TIMEOUT };

extern const char *const COMBINATION_NAMES[]; /* The list ends with NULL. */

/* These are the positions of a timeout's two entries. */
enum { TIMEOUT_SUBJECT = 1, TIMEOUT_TIME };

/* A combinator's own fields.
 *
 * An `all` or `all_settled` collects its results in a table in its `body`, and an `any` collects its
 * errors there. If a managed task owns such a combinator, its `subject` is a second table, the ledger,
 * which a part can save. The ledger maps the key of each entry that has ended to { value }, so that it can
 * record nil. */
struct tally {
    uint32_t size, pending; /* The number of entries, and how many of them have not ended. */
    uint8_t how;            /* An enum combination. */
    bool postponed;         /* The entries wait for combinator_begin_postponed. */
    struct handle *handle;  /* Valid while the combinator is active. */
};

/* An entry's own fields. The value that it was given starts out in its `body`, but a number or nil needs
 * no anchor. */
struct entry {
    uint32_t position; /* Counted from 1. */
    uint8_t type;      /* The enum type of the value. */
    bool is_number;
    union {
        double seconds; /* If the value is a number. */
        void *data;     /* If the value is a userdata. */
    };
    uint64_t target; /* The id of the value if that is a handle, or else 0. */
};

DEFINE_OWN(tally, tally_of)
DEFINE_OWN(entry, entry_of)

/* Where a new combinator finds its entries. A timeout has its seconds at index 1, and its subject at index 2.
 */
enum entries_form {
    ENTRIES_ON_STACK, /* From index 1 on. */
    ENTRIES_LISTED,   /* In a list at index 1. */
    ENTRIES_NAMED,    /* In a list at index 1, with their names at index 2. */
};

/* Starts a combinator whose entries have been checked, and leaves its handle on top. May raise. */
void combinator_start(struct corort *rt, lua_State *L, const struct origin *origin, enum combination how,
                      uint32_t size, enum entries_form form);

/* Returns whether the object is a combinator that a single entry can decide: a race, an any or a timeout. */
bool object_is_race(const struct object *object);

/* Pushes the entry's key, which is its name if it has one, or else its position. */
void push_entry_key(const struct corort *rt, lua_State *L, const struct object *entry);
/* Begins the entry's wait in a turn of the combinator, which may run scripts. *decisions is a value that
 * the scheduler's `decisions` had while no entry of this combinator was decided, and the function may
 * advance it. */
void entry_begin(struct corort *rt, lua_State *L, struct object *entry, uint64_t *decisions);
/* Pops a value and the key under it, and adds them to the results and the ledger of an `all` or
 * `all_settled`. May raise. */
void combinator_record(struct corort *rt, lua_State *L, const struct object *combinator);
/* Pops that many results, and ends the combinator with them. May raise. */
void combinator_succeed(struct corort *rt, lua_State *L, struct object *combinator, int results);

/* These are the `persist` operations of the two kinds, in combinator_saving.c. */
void combinator_persist(struct archive *archive, struct object *combinator);
void entry_persist(struct archive *archive, struct object *entry);

/* ---- Setting up a wait again ----
 *
 * When a managed task sets up a wait that it has begun before, as it does after a save is loaded, the
 * entries of its new combinators are postponed. A part then ends the entries that had finished, so that
 * they do not run twice, and begins the rest. */

/* Ends a postponed entry that had finished earlier, and pops the value that the ledger had for it. The
 * entry stays if the combinator is a race or a timeout, or if ending it would fail an `any`. May raise. */
void entry_restore_ended(struct corort *rt, lua_State *L, struct object *entry);
/* Begins the entries that are left. Does nothing unless the combinator is active and postponed. */
void combinator_begin_postponed(struct corort *rt, lua_State *L, struct object *combinator);

#endif
