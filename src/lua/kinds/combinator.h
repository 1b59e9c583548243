/* all, all_settled, race, any and timeout. A combinator owns one entry for each thing that it waits for, and
 * an entry waits just as a task does. */
#ifndef CORORT_LUA_KINDS_COMBINATOR_H
#define CORORT_LUA_KINDS_COMBINATOR_H

#include "lua/runtime/runtime.h"
#include "lua/runtime/waiting.h"
#include "lua/vm/errors.h"

/* The table of entries that a script gives to a combinator: a list, names, or both. */

/* These two may run the value's __index. */
static inline bool is_entry(const struct corort *rt, lua_State *L, int index) {
    return lua_isfunction(L, index) || rt->wait_for_type[vm_type(&rt->vm, L, index)] ||
           has_call_metamethod(L, index) || is_waitable(rt, L, index);
}

/* Whether it is to become a task. */
static inline bool entry_is_function(const struct corort *rt, lua_State *L, int index) {
    return lua_isfunction(L, index) || (has_call_metamethod(L, index) && !is_waitable(rt, L, index));
}

/* Replaces the table on top with a list of its entries, in the order in which they start. Then pushes their
 * names by place, or nil if none has one. Returns how many entries there are, or raises in the name of
 * `caller`. */
lua_Integer entries_read(const struct corort *rt, lua_State *L, const char *caller);

/* What happens when an entry of a combinator begins or is due, and how that decides the combinator. */

/* From COMBINE_RACE on, one entry can decide it. */
enum combination { COMBINE_ALL, COMBINE_SETTLED, COMBINE_RACE, COMBINE_ANY, COMBINE_TIMEOUT };

enum { TIMEOUT_SUBJECT = 1, TIMEOUT_TIME }; /* the positions of its entries */

/* The `body` of one that collects has its results. If a managed task made it, its `subject` is a ledger too:
 * for each entry that has ended, that has a table of one value under the entry's key. */
struct tally {
    uint32_t size, pending;
    uint8_t how;
    bool postponed;        /* its entries have yet to begin; see combinator_begin_postponed */
    struct handle *handle; /* which lasts while it is active */
};

/* One for a number has no body. */
struct entry {
    uint32_t position;
    uint8_t type; /* an enum type */
    bool is_number;
    union {
        double seconds;
        void *data;
    };
    uint64_t target; /* the id of a handle, or 0 */
};

DEFINE_OWN(tally, tally_of)
DEFINE_OWN(entry, entry_of)

/* Its name, or else its position. */
void push_entry_key(const struct corort *rt, lua_State *L, const struct object *entry);
/* `decisions` is the scheduler's count when none of its combinator's entries was decided. */
void entry_begin(struct corort *rt, lua_State *L, struct object *entry, uint64_t *decisions);
/* For an entry that has not begun, and had finished when its wait was first set up: pops what its combinator
 * had recorded for it, and ends it. It does nothing if that would fail an `any`. May raise. */
void entry_end_as_before(struct corort *rt, lua_State *L, struct object *entry);
/* Adds the key and the value on top, which it pops, to the results and the ledger of an `all`. May raise. */
void combinator_record(struct corort *rt, lua_State *L, const struct object *combinator);
/* Pops its results. */
void combinator_succeed(struct corort *rt, lua_State *L, struct object *combinator, int results);

/* Whether it is a combinator that one entry can decide: a race, an any or a timeout. */
bool object_is_race(const struct object *object);

/* While a managed task sets up a wait again, the entries of its combinators wait for this, so that those
 * which had finished do not begin again. */
void combinator_begin_postponed(struct corort *rt, lua_State *L, struct object *combinator);

#endif
