/* Copying values into a message, which any thread may then decode. A value that cannot cross is refused with
 * its path, and nothing is kept of a copy that fails. */
#ifndef CORORT_LUA_SHARE_ENCODE_H
#define CORORT_LUA_SHARE_ENCODE_H

#include "lua/share/copier.h"

#include <corort/corort.h>

/* `count` values from stack index `first` on. An error calls them `label`, followed by a number that counts
 * up from `number` unless that is 0. */
struct values {
    int first, count;
    const char *label;
    int number;
    struct lodging *lodging; /* for their message, or NULL */
};

/* May raise. */
struct message *copy_encode_values(struct vm *vm, lua_State *L, const struct values *values);

static inline struct message *copy_encode(struct vm *vm, lua_State *L, int first, int count,
                                          const char *label, int number) {
    return copy_encode_values(vm, L, &(struct values){first, count, label, number, NULL});
}

/* For a crossing's `move`: leaves the channels that it meets in `movers`. */
struct message *copy_encode_part(struct vm *vm, lua_State *L, const struct values *values, int movers);
/* Any thread. NULL without memory. */
struct message *copy_encode_plain(struct hub *hub, const corort_value *values, size_t count);

#endif
