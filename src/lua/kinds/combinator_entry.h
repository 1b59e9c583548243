/* What happens when an entry of a combinator begins or is due, and how that decides the combinator. */
#ifndef CORORT_LUA_KINDS_COMBINATOR_ENTRY_H
#define CORORT_LUA_KINDS_COMBINATOR_ENTRY_H

#include "lua/runtime/runtime.h"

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

#endif
